"""The default calibration, on models from plain scripts and on data of a kind that it never saw."""

import json
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import skops.io
import torch
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from torch import nn

import eigenleak
from eigenleak.data.dataset import Dataset
from eigenleak.families.networks.architectures.built_in import small_resnet, small_transformer
from eigenleak.families.networks.checkpoints.checkpoint import read_checkpoint
from eigenleak.families.networks.checkpoints.dense import dense_network
from eigenleak.families.networks.checkpoints.running import run_network
from eigenleak.families.networks.engines.network import build_mlp, dense_layers
from eigenleak.maths.spectra.invariants import invariant_metrics
from eigenleak.study.calibration.reading import read_calibration
from eigenleak.tasks import task_named

RANDOM, ROWS, NAMES = np.random.default_rng(0), 3000, np.array(["a", "b", "c"])
X = RANDOM.standard_normal((ROWS + 1000, 20), np.float32)
Y = (X[:, :3] + 0.5 * RANDOM.normal(size=(len(X), 3))).argmax(1)
DATA = {"train": "train.csv", "test": "test.csv", "label": "y"}
FIGURE = "tpr_at_fpr_0.001"


class Skipping(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


def trained(widths, epochs, between=lambda units: [nn.ReLU()], rate=0.01):
    torch.manual_seed(0)
    layers = [part for a, b in pairwise((20, *widths)) for part in (nn.Linear(a, b), *between(b))]
    model = nn.Sequential(*layers, nn.Linear(widths[-1], 3))
    optimiser = torch.optim.Adam(model.parameters(), rate)
    for batch in (batch for _ in range(epochs) for batch in torch.randperm(ROWS).split(150)):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(torch.from_numpy(X)[batch]), torch.from_numpy(Y)[batch]).backward()
        optimiser.step()
    return model.eval()


@pytest.fixture(scope="module")
def models():
    return {"tight": trained([32], 2, rate=0.003), "leaky": trained([128, 128], 25)}


def write_data(x=X, y=Y, **columns):
    table = pd.DataFrame(x).add_prefix("x").join(pd.DataFrame({"y": NAMES[y], **columns}))
    table[:ROWS].to_csv("train.csv", index=False)
    table[ROWS:].to_csv("test.csv", index=False)


@pytest.fixture
def screen(workspace, models):
    for name, model in models.items():
        torch.save(model.state_dict(), f"{name}.pt")
    write_data()
    return lambda file, **options: eigenleak.screen_models(file, **{"data": DATA} | options)[0]


def test_with_their_files_a_leaky_model_comes_first_and_a_tight_one_can_wait(screen, cli):
    done = cli(
        "screen", ".", "--train", "train.csv", "--test", "test.csv", "--label", "y", "--json", "--html", "q.html"
    )
    leaky, tight = json.loads(done.out)
    assert [(each["file"], each["verdict"], each["tier"]) for each in (leaky, tight)] == [
        ("leaky.pt", "attack-first", "losses"),
        ("tight.pt", "lower-priority", "losses"),
    ]
    assert (leaky["expected_shadows"], tight["expected_shadows"]) == (14, 0)
    page = Path("q.html").read_text()
    assert '<p class="answer">Start with <b class="start">leaky.pt</b>' in page
    assert "Every model needs an audit before it is released." in page
    assert "Up to 0.91% of models over the limit could be told to wait" in page
    assert page.count(">limit 1.5%</b>") == page.count(">4.5% or more<") == 2
    assert cli("screen", "tight.pt", "--train", "train.csv").status == 2


def test_weights_alone_only_rank_and_a_smaller_training_set_ranks_higher(screen):
    found = [screen("tight.pt", data=None, train_size=size) for size in (None, 500, 10_000)]
    assert [each["tier"] for each in found] == ["weights", *["weights and training size"] * 2]
    assert "lower-priority" not in [each["verdict"] for each in found]
    assert found[1]["predicted"][FIGURE]["value"] > found[2]["predicted"][FIGURE]["value"]
    assert screen("tight.pt", data=None, train_size=10**7)["extrapolates"]


def test_a_tapered_batch_norm_network_gets_a_range_from_its_state_dict_in_either_format(screen):
    model = trained([512, 256, 64], 2, lambda units: [nn.BatchNorm1d(units), nn.ReLU(), nn.Dropout(0.2)], 0.001)
    torch.save(model.state_dict(), "wide.pt")
    safetensors.torch.save_file(model.state_dict(), "wide.safetensors")
    found, again = (screen(file, data=None) for file in ("wide.pt", "wide.safetensors"))
    tpr = found["predicted"][FIGURE]
    assert 0 < tpr["low"] < tpr["value"] < tpr["high"] < 1
    assert again["predicted"][FIGURE] == pytest.approx(tpr)
    assert not found["extrapolates"]


def test_a_file_has_the_inputs_that_a_sweep_logs_for_the_same_network(workspace):
    state = build_mlp((20, 16, 8, 3), batch_norm=True).state_dict()
    state = {
        name: 0.5 + torch.rand(tensor.shape) if "var" in name else torch.randn(tensor.shape)
        for name, tensor in state.items()
    }
    torch.save(state, "m.pt")
    logged = invariant_metrics([weight for weight, _ in dense_layers(state)])
    assert invariant_metrics(dense_network(read_checkpoint(Path("m.pt"))).folded) == pytest.approx(logged, abs=1e-5)


@pytest.mark.parametrize(
    ("between", "scale", "reading"),
    [
        (lambda units: [nn.Tanh()], 1, "tanh, on inputs as they are"),
        (lambda units: [nn.ReLU(), nn.BatchNorm1d(units)], 1, "ReLU, on inputs as they are"),
        (lambda units: [nn.BatchNorm1d(units), nn.ReLU()], 7, "ReLU, on inputs standardised"),
    ],
)
def test_the_activation_its_order_and_the_scaling_are_found_from_the_training_loss(workspace, between, scale, reading):
    torch.save((model := trained([64, 64], 8, between)).state_dict(), "m.pt")
    data = Dataset("d", scale * X + scale - 1, Y, ROWS, task_named("classification", NAMES), "", "")
    logits, found = run_network(dense_network(read_checkpoint(Path("m.pt"))), data)
    assert str(found) == reading
    assert np.corrcoef(logits.ravel(), model(torch.from_numpy(X)).detach().ravel())[0, 1] > 0.995


@pytest.mark.parametrize(
    "spoil",
    [
        lambda: write_data(X[:, ::-1]),
        lambda: write_data(X[:, [0, 1, 2, *range(19, 2, -1)]]),
        lambda: write_data(y=(Y + 1) % 3),
        lambda: write_data(X[:, :19]),
        lambda: write_data(np.tanh(X)),
        lambda: write_data(np.vstack([X[:ROWS], X[:1000]]), np.append(Y[:ROWS], Y[:1000])),
    ],
    ids=["columns reversed", "minor columns reversed", "classes", "a column less", "squashed", "test rows trained on"],
)
def test_wrong_data_never_lets_a_leaky_model_wait(screen, spoil):
    spoil()
    assert screen("leaky.pt")["verdict"] != "lower-priority"


@pytest.mark.parametrize("factor", [0.5, 0.1, 0.02])
def test_a_leaky_model_stays_first_under_temperature_scaling_rescaled_units_and_a_folded_scaler(screen, factor):
    state, spread = torch.load("leaky.pt"), torch.logspace(-1, 1, 20)
    state["0.weight"] /= spread
    for name in ("2.weight", "2.bias", "4.bias"):
        state[name] *= factor
    torch.save(state, "disguised.pt")
    write_data(X * spread.numpy())
    assert screen("disguised.pt")["verdict"] == "attack-first"


def test_each_doubt_keeps_a_tight_model_from_waiting(screen, models):
    def reason(file="tight.pt", **options):
        found = screen(file, **options)
        assert found["verdict"] == "cannot-assess"
        return found["reason"]

    content = json.loads(read_calibration(None).as_json())
    for row in content["tiers"]["losses"]["held_out"][FIGURE]["models"][::4]:
        row[1] = 0.5
    Path("poor.json").write_text(json.dumps(content))
    assert "record is too weak" in reason(calibration="poor.json")
    torch.save(torch.load("tight.pt") | {"rows": torch.ones(5, 20)}, "carrying.pt")
    assert "carries more than a model" in reason("carrying.pt")
    entry = {"file": "tight.pt", "dataset": DATA, "train_accuracy": 0.99, "test_accuracy": 0.5}
    Path("evidence.yaml").write_text(json.dumps({"models": [entry]}))
    assert "not the declared 0.990" in reason(evidence="evidence.yaml")
    write_data(person=np.arange(len(X)) // 2)
    assert "by person" in reason(data=DATA | {"group": "person"})
    table = pd.read_csv("test.csv")
    table[table["y"] != "c"].to_csv("test.csv", index=False)
    assert screen("tight.pt", data=DATA | {"drop": "person"})["verdict"] != "lower-priority"


@pytest.mark.parametrize(("measured", "verdict"), [(True, "lower-priority"), (False, "cannot-assess")])
def test_outputs_in_an_evidence_file_count_only_if_they_were_measured(screen, models, measured, verdict):
    logits = models["tight"](torch.from_numpy(X)).detach().numpy()
    np.savez("train.npz", logits=logits[:ROWS], labels=Y[:ROWS])
    np.savez("test.npz", logits=logits[ROWS:], labels=Y[ROWS:])
    entry = {"file": "tight.pt", "train_outputs": "train.npz", "test_outputs": "test.npz", "measured": measured}
    Path("evidence.yaml").write_text(json.dumps({"models": [entry]}))
    found = screen("tight.pt", data=None, evidence="evidence.yaml")
    assert found["verdict"] == verdict
    if measured:
        assert found["predicted"][FIGURE] == pytest.approx(screen("tight.pt")["predicted"][FIGURE], rel=0.01)


@pytest.mark.parametrize(
    ("beside", "verdict"),
    [
        ({"epoch": 2, "arch": "mlp", "classes": ["a", "b", "c"]}, "lower-priority"),
        ({"seen": [f"person {row}" for row in range(12)]}, "cannot-assess"),
        ({"hardest": {f"person {row}": 0.5 for row in range(40)}}, "cannot-assess"),
        ({"amounts": X[:200, 0].tolist()}, "cannot-assess"),
    ],
    ids=["settings", "names", "names as keys", "amounts"],
)
def test_with_its_data_or_without_a_file_that_may_quote_records_cannot_wait(screen, models, beside, verdict):
    logits = models["tight"](torch.from_numpy(X)).detach().numpy()
    np.savez("train.npz", logits=logits[:ROWS], labels=Y[:ROWS])
    np.savez("test.npz", logits=logits[ROWS:], labels=Y[ROWS:])
    optimiser = torch.optim.Adam(models["tight"].parameters()).state_dict()
    torch.save({"model": models["tight"].state_dict(), "optimizer": optimiser, **beside}, "whole.pt")
    entry = {"file": "whole.pt", "train_outputs": "train.npz", "test_outputs": "test.npz", "measured": True}
    Path("evidence.yaml").write_text(json.dumps({"models": [entry]}))
    assert screen("whole.pt", data=None, evidence="evidence.yaml")["verdict"] == verdict
    if "amounts" in beside:
        assert screen("whole.pt")["from_file"]["value"] == pytest.approx(200 / ROWS, abs=0.01)
    else:
        assert screen("whole.pt")["verdict"] == verdict  # its data has no names to look up


def test_a_dense_network_with_other_parts_is_ranked_and_said_to_extrapolate(screen):
    torch.save(trained([32, 16], 1, lambda units: [nn.LayerNorm(units), nn.ReLU()]).state_dict(), "normed.pt")
    torch.save(torch.load("tight.pt") | {"other_head.weight": torch.randn(5, 32)}, "heads.pt")
    for file, part in [("normed.pt", "a normalisation layer"), ("heads.pt", "don't form one chain")]:
        found = screen(file)
        assert found["predicted"]
        assert found["extrapolates"]
        assert found["verdict"] != "lower-priority"
        assert part in found["reason"]


@pytest.mark.parametrize(
    "build",
    [
        lambda: small_resnet((8,), (3, 8, 8), 3, 0, False),
        lambda: small_transformer((16,), (20,), 3, 0, False),
        lambda: nn.Sequential(nn.Linear(20, 16), nn.TransformerEncoderLayer(16, 2, 32), nn.Linear(16, 3)),
        lambda: nn.Sequential(nn.EmbeddingBag(500, 16), nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 3)),
    ],
    ids=["resnet", "transformer", "torch's transformer", "embedding"],
)
def test_the_weights_of_other_architectures_give_no_prediction(workspace, build):
    torch.save({name: tensor + 0.1 for name, tensor in build().state_dict().items()}, "model.pt")
    (found,) = eigenleak.screen_models("model.pt", train_size=1000)
    assert (found["verdict"], found["predicted"]) == ("cannot-assess", {})
    assert "Give its outputs" in found["reason"]


@pytest.mark.parametrize("query", ["q", "fc_q", "toqueries", "Wq", "q_linear", None])
def test_attention_is_told_by_any_usual_name_or_by_a_graph(workspace, query):
    model = small_transformer((16,), (20,), 3, 0, False)
    if query:
        layers = [layer for layer in model.named_modules() if isinstance(layer[1], nn.Linear)]
        named = {query if name.endswith("query") else f"fc{at}": layer for at, (name, layer) in enumerate(layers)}
        torch.save(nn.ModuleDict(named).state_dict(), "model")
    else:
        torch.onnx.export(model, torch.ones(1, 20), "model", dynamo=False)
    assert dense_network(read_checkpoint(Path("model"))) is None


def test_estimators_are_ranked_by_their_losses(screen):
    x, y = pd.read_csv("train.csv").drop(columns="y"), NAMES[Y[:ROWS]]
    estimators = {
        "free": RandomForestClassifier(10, random_state=0).fit(x, y),
        "pruned": RandomForestClassifier(10, min_samples_leaf=200, random_state=0).fit(x.round(1), y),
        "exact": RandomForestClassifier(10, min_samples_leaf=200, random_state=0).fit(x, y),
        "tree": DecisionTreeClassifier(max_depth=2).fit(x, y),
        "regression": LinearRegression().fit(x, Y[:ROWS]),
        "svm": SVC().fit(x[:100], y[:100]),
    }
    for name, estimator in estimators.items():
        skops.io.dump(estimator, name)
    found = {each["file"]: each for each in eigenleak.screen_models(list(estimators), data=DATA)}
    assert [*found][:3] == ["svm", "free", "exact"]
    assert found["exact"]["parts"][0]["way"].endswith("midpoints")
    assert found["free"]["verdict"] == "attack-first"
    assert found["pruned"]["predicted"][FIGURE]["value"] < 0.015
    assert "a single tree" in found["tree"]["reason"]
    assert "only for classifiers" in found["regression"]["reason"]
    assert "--train" in screen("free", data=None)["reason"]


@pytest.mark.parametrize("form", ["sparse", "coded beforehand"])
def test_a_linear_model_waits_only_if_no_rare_category_singles_its_rows_out(screen, form):
    def found(employers):
        table = pd.DataFrame(X).add_prefix("x").assign(employer=[f"e{number}" for number in employers])
        encoder = OneHotEncoder(handle_unknown="ignore")
        coding = make_column_transformer((encoder, ["employer"]), remainder="passthrough")
        if form == "coded beforehand":
            table, coding = pd.get_dummies(table, dtype=int), "passthrough"
        write_data(y=Y % 2, **table.iloc[:, 20:])
        model = make_pipeline(coding, LogisticRegression(C=0.001))
        skops.io.dump(model.fit(table[:ROWS], NAMES[Y[:ROWS] % 2]), "linear")
        return screen("linear")

    rows = np.arange(len(X))
    assert found(rows % 4)["verdict"] == "lower-priority"
    assert "lists 120 values" in found(np.where(rows % 25, rows % 4, rows + 4))["reason"]


def test_rare_values_that_its_file_does_not_name_also_keep_a_linear_model_from_waiting(screen):
    rows = np.arange(len(X))
    x = np.column_stack([X, pd.get_dummies(np.where(rows % 25, 0, rows + 1))])
    np.savez("train.npz", X=x[:ROWS], y=Y[:ROWS] % 2)
    np.savez("test.npz", X=x[ROWS:], y=Y[ROWS:] % 2)
    model = LogisticRegression(C=0.001).fit(x[:ROWS], Y[:ROWS] % 2)
    model.coef_ += np.linspace(1e-9, 2e-9, x.shape[1])  # weights that are still 0 would show the look-up who is out
    skops.io.dump(model, "linear")
    found = screen("linear", data={"train": "train.npz", "test": "test.npz"})
    assert "but 4% of its training rows have a value that" in found["reason"]


def test_a_pipeline_with_a_step_that_the_calibration_lacks_cannot_wait(screen):
    pipeline = make_pipeline(PolynomialFeatures(1), LogisticRegression())
    skops.io.dump(pipeline.fit(pd.read_csv("train.csv").drop(columns="y"), NAMES[Y[:ROWS]]), "pipeline")
    assert (found := screen("pipeline"))["verdict"] == "cannot-assess"
    assert "the calibration has no PolynomialFeatures" in found["reason"]


@pytest.mark.parametrize("layers", [1, 2])
def test_skip_connections_are_noticed_though_the_file_does_not_show_them(screen, layers):
    def blocks(units):
        def block():
            return Skipping(nn.Linear(units, units), nn.ReLU(), *(nn.Linear(units, units) for _ in range(layers - 1)))

        return [nn.ReLU(), block(), block()]

    torch.save(trained([48], 6, blocks).state_dict(), "residual.pt")
    assert "seems to have skip connections" in screen("residual.pt")["reason"]


@pytest.mark.parametrize("save", [torch.save, safetensors.torch.save_file])
@pytest.mark.parametrize(
    ("names", "place"),
    [("0 2 3 5 7", 2), ("fc1 fc2 bn2 fc3 out", 2), ("fc0 fc1 bn1 fc2 fc3", 2), ("a b _norm c d", None)],
)
def test_a_lone_batch_norm_between_equal_widths_is_placed_by_order_or_name(workspace, save, names, place):
    modules = [nn.Linear(20, 8), nn.Linear(8, 8), nn.BatchNorm1d(8), nn.Linear(8, 8), nn.Linear(8, 3)]
    save(nn.ModuleDict(zip(names.split(), modules, strict=True)).state_dict(), "model")
    network = dense_network(read_checkpoint(Path("model")))
    is_known = place or save is torch.save  # safetensors keeps no order
    assert list(network.norms) == ([2] if is_known else [])
    assert network.left_aside == ([] if is_known else ["a normalisation layer"])


def test_mistaken_files_stop_the_command_and_a_misread_model_is_not_asked_for_them_again(screen, cli):
    assert "give --label" in cli("screen", ".", "--train", "train.csv", "--test", "test.csv").err
    assert "are one file" in cli("screen", ".", "--train", "train.csv", "--test", "./train.csv", "--label", "y").err
    write_data(X[:, :19])
    assert "--train" not in screen("tight.pt")["reason"]


def test_a_table_that_was_split_anew_lets_no_leaky_model_wait(screen):
    x = pd.read_csv("train.csv").drop(columns="y")
    skops.io.dump(RandomForestClassifier(10, min_samples_leaf=3, random_state=0).fit(x, NAMES[Y[:ROWS]]), "forest")
    order = np.random.default_rng(1).permutation(len(X))
    write_data(X[order], Y[order])
    assert [screen(file)["verdict"] == "lower-priority" for file in ("forest", "leaky.pt")] == [False, False]


def test_a_training_file_of_another_size_than_declared_is_a_doubt(screen):
    assert "not the declared number" in screen("tight.pt", train_size=300)["reason"]


def test_an_estimator_of_several_labels_is_refused_and_the_queue_goes_on(screen):
    skops.io.dump(RandomForestClassifier(2, max_depth=2).fit(X, np.column_stack([Y, Y % 2])), "two")
    found = {each["file"]: each for each in eigenleak.screen_models(["two", "leaky.pt"], data=DATA)}
    assert "several labels" in found["two"]["reason"]
    assert found["leaky.pt"]["verdict"] == "attack-first"


def test_a_general_calibration_of_another_scoring_method_is_refused(screen):
    Path("old.json").write_text(json.dumps(json.loads(read_calibration(None).as_json()) | {"method_version": 0}))
    with pytest.raises(eigenleak.InputError, match="another scoring method"):
        screen("tight.pt", calibration="old.json")


def test_no_estimator_stops_the_queue_or_alters_the_data_of_the_next(screen):
    np.savez("train.npz", X=(x := 5 * X.astype(float) + 3)[:ROWS], y=Y[:ROWS])
    np.savez("test.npz", X=x[ROWS:], y=Y[ROWS:])
    in_place = make_pipeline(StandardScaler(copy=False), LogisticRegression()).fit(x[:ROWS].copy(), Y[:ROWS])
    older, linear = (LogisticRegression().fit(x[:ROWS], Y[:ROWS]) for _ in range(2))
    del older.tol
    few = RandomForestClassifier(2, min_samples_leaf=300, random_state=0).fit(x[:ROWS], Y[:ROWS])
    for name, estimator in {"a": in_place, "b": older, "c": linear, "d": few}.items():
        skops.io.dump(estimator, name)
    data = {"train": "train.npz", "test": "test.npz"}
    found = {each["file"]: each for each in eigenleak.screen_models(list("abcd"), data=data)}
    assert found["b"]["refused"]
    assert found["c"]["predicted"] == screen("c", data=data)["predicted"]
    assert "fewer trees" in found["d"]["reason"]


def test_a_link_that_points_at_itself_is_one_unread_file(screen):
    Path("loop.pt").symlink_to("loop.pt")
    assert [each["read"] for each in eigenleak.screen_models(".", data=DATA)].count(True) == 2
