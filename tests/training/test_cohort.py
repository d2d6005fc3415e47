"""The stacked engines against the plain module."""

import gc
from dataclasses import replace

import numpy as np
import pytest
import torch

from eigenleak.training import kernel
from eigenleak.training import stacked as engines
from eigenleak.training.draws import starting_layers
from eigenleak.training.engines import learner_for
from eigenleak.training.hardware import Hardware
from eigenleak.training.learner import Examples, Member
from eigenleak.training.network import weight_matrices
from eigenleak.training.plain import PlainLearner
from eigenleak.training.recipe import Recipe
from eigenleak.training.stack import TorchStack

ONE_CORE, TWO_CORES = Hardware(("cpu",)), Hardware(("cpu", "cpu"))
RECIPE = Recipe((37, 70, 13, 3), learning_rate=0.02, weight_decay=5e-3, epochs=2)


def problem(recipe, members=3, rows=301):
    random = np.random.default_rng(0)
    features = random.normal(size=(rows + 50, recipe.widths[0])).astype(np.float32)
    labels = (features @ random.normal(size=(recipe.widths[0], recipe.widths[-1]))).argmax(1)
    return features, labels, [Member(seed, random.permutation(len(labels))[:rows]) for seed in range(members)]


def train(recipe, features, labels, members, hardware=TWO_CORES):
    return list(learner_for(recipe, hardware).train(members, Examples(features, labels), hardware, lambda _: None))


def assert_equals_plain(trained, recipe, member, features, labels, tolerance=2e-5):
    (plain,) = PlainLearner(recipe).train([member], Examples(features, labels), ONE_CORE, lambda _: None)
    torch.testing.assert_close(trained.state, dict(plain.state), atol=tolerance, rtol=0)
    np.testing.assert_allclose(trained.losses, plain.losses, atol=tolerance)
    np.testing.assert_allclose(trained.outputs.values, plain.outputs.values, atol=30 * tolerance)


def assert_moves_like_float32(trained, recipe, member, features, labels):
    """Rounding flips a few ReLUs, so compare each layer's whole movement rather than single weights."""
    (exact,) = train(replace(recipe, precision="float32"), features, labels, [member])
    for found, wanted, (start, _) in zip(
        weight_matrices(trained.state).values(),
        weight_matrices(exact.state).values(),
        starting_layers(member.seed, recipe),
        strict=True,
    ):
        assert 0 < (found.cpu() - wanted).norm() < 0.15 * np.linalg.norm(wanted.numpy() - start)


@pytest.fixture(params=["kernel", "torch"])
def engine(request, monkeypatch):
    if request.param == "torch":
        monkeypatch.setattr(engines, "load_kernel", lambda _: None)
    elif kernel.load_kernel("float32") is None:
        pytest.skip("no C compiler")


@pytest.mark.parametrize(
    "recipe",
    [
        RECIPE,
        replace(RECIPE, batch_size=7, momentum=0.0, init="pytorch"),
        replace(RECIPE, batch_size=100, weight_decay=0.0),
        replace(RECIPE, batch_size=1000, widths=(64, 1, 33, 32, 40)),
        replace(RECIPE, widths=(1, 2)),
    ],
)
def test_a_stacked_member_equals_torch_sgd(engine, recipe):
    features, labels, members = problem(recipe)
    assert_equals_plain(train(recipe, features, labels, members)[1], recipe, members[1], features, labels)


def test_an_epoch_cut_into_several_lightning_steps_gives_the_same_weights(engine, monkeypatch):
    features, labels, members = problem(RECIPE)
    whole = train(RECIPE, features, labels, members)
    monkeypatch.setattr("eigenleak.training.stacked._FLOPS_PER_STEP", 1)
    np.testing.assert_array_equal(train(RECIPE, features, labels, members)[0].outputs.values, whole[0].outputs.values)


@pytest.mark.parametrize("precision", ["float32", "bf16"])
def test_a_member_is_the_same_alone_in_company_and_in_chunks(engine, precision, monkeypatch):
    recipe = replace(RECIPE, precision=precision, epochs=1)
    features, labels, members = problem(recipe, members=5)
    together = train(recipe, features, labels, members)
    (alone,) = train(recipe, features, labels, members[3:4], ONE_CORE)
    # A library may pick another product for another stack size, which changes the rounding.
    rounding = 0 if engines.load_kernel(precision) else 0.1 if precision == "bf16" else 1e-4
    np.testing.assert_allclose(alone.outputs.values, together[3].outputs.values, atol=rounding, rtol=0)

    learner = learner_for(recipe, ONE_CORE)
    small = replace(ONE_CORE, memory=2 * learner.cost(301, len(labels), 5, ONE_CORE).memory)
    assert learner.cost(301, len(labels), 5, small).chunk == 2
    in_chunks = train(recipe, features, labels, members, small)
    np.testing.assert_allclose(in_chunks[3].outputs.values, together[3].outputs.values, atol=rounding, rtol=0)


def test_members_may_have_different_numbers_of_rows(engine):
    features, labels, _ = problem(RECIPE)
    members = [Member(seed, np.arange(rows)) for seed, rows in enumerate([300, 64, 300, 257])]
    for member, trained in zip(members, train(RECIPE, features, labels, members), strict=True):
        assert_equals_plain(trained, RECIPE, member, features, labels)


def test_a_chunks_memory_is_freed_without_the_garbage_collector(engine):
    features, labels, members = problem(RECIPE)
    gc.collect()
    gc.disable()
    try:
        train(RECIPE, features, labels, members)
        assert not [each for each in gc.get_objects() if type(each) in (TorchStack, kernel.KernelStack)]
    finally:
        gc.enable()


def test_a_nan_member_is_marked_and_harms_no_other(engine):
    features, labels, _ = problem(RECIPE)
    members = [Member(seed, np.arange(start, start + 200)) for seed, start in enumerate([1, 0, 2])]
    healthy = train(RECIPE, features, labels, members)
    features[0] = np.nan
    poisoned = train(RECIPE, features, labels, members)
    assert np.isnan(poisoned[1].losses).all()
    for index in (0, 2):
        np.testing.assert_array_equal(poisoned[index].outputs.values[1:], healthy[index].outputs.values[1:])
    assert poisoned[1].diverged
    assert not healthy[1].diverged


def test_a_learning_rate_of_1000_diverges(engine):
    recipe = replace(RECIPE, learning_rate=1000.0, epochs=5)
    assert all(member.diverged for member in train(recipe, *problem(recipe)))


def test_bf16_keeps_float32_master_weights_close_to_float32_training(engine):
    recipe = replace(RECIPE, precision="bf16")
    features, labels, members = problem(recipe)
    trained = train(recipe, features, labels, members)[0]
    weight = weight_matrices(trained.state)["0"]
    assert weight.dtype == torch.float32
    assert (weight != weight.bfloat16()).float().mean() > 0.9
    assert_moves_like_float32(trained, recipe, members[0], features, labels)


@pytest.mark.parametrize("batch_size", [7, 32, 100])
def test_paired_and_single_bf16_products_take_the_same_step(monkeypatch, batch_size):
    recipe, steps = replace(RECIPE, precision="bf16", epochs=1, batch_size=batch_size), []
    features, labels, (member,) = problem(recipe, members=1, rows=batch_size)
    monkeypatch.setattr(engines, "load_kernel", kernel.load_kernel.__wrapped__)
    for flag in ("-U__SSE4A__", "-D__SSE4A__"):
        monkeypatch.setenv("CC", f"cc {flag}")
        steps.append(train(recipe, features, labels, [member])[0].state)
    torch.testing.assert_close(*steps, atol=2e-5, rtol=0)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-12), (torch.bfloat16, 0.003)])
@pytest.mark.parametrize("decay", [0.0, 5e-3])
def test_windowed_updates_equal_direct_ones(dtype, tolerance, decay):
    recipe = replace(RECIPE, weight_decay=decay, learning_rate=0.02 if dtype == torch.float64 else 0.002)
    features, labels, members = problem(recipe)
    data = torch.from_numpy(features).to(dtype), torch.from_numpy(labels)
    direct, windowed = TorchStack(recipe, members, *data), TorchStack(recipe, members, *data, windowed_from=1)
    orders = np.stack([member.rows for member in members])
    for _ in range(2):
        np.testing.assert_allclose(windowed.train(orders), direct.train(orders), rtol=tolerance)
    torch.testing.assert_close(windowed.layers(2), direct.layers(2), atol=tolerance, rtol=0)


def test_the_start_is_kaiming_uniform_with_zero_biases():
    ((weight, bias),) = starting_layers(0, Recipe((600, 400)))
    assert np.abs(weight).max() == pytest.approx(0.1, rel=1e-3)
    assert weight.var() == pytest.approx(2 / 600, rel=0.01)
    assert not bias.any()


def test_the_pytorch_start_has_the_bounds_of_a_new_linear_layer():
    ((weight, bias),) = starting_layers(0, Recipe((600, 400), init="pytorch"))
    theirs = torch.nn.Linear(600, 400).weight.abs().max().item()
    assert [np.abs(weight).max(), np.abs(bias).max()] == pytest.approx([theirs] * 2, rel=0.02)


def test_without_a_compiler_the_torch_engine_is_chosen(monkeypatch, caplog):
    monkeypatch.setenv("CC", "no-such-compiler")
    monkeypatch.setattr(engines, "load_kernel", kernel.load_kernel.__wrapped__)
    assert train(RECIPE, *problem(RECIPE))[0].notes["engine"] == "torch"
    assert "could not be built" in caplog.text
