"""Every fast engine against the plain learner, which is an ordinary Lightning module."""

import gc
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import torch

from eigenleak.config.recipe.compound import EarlyStopping, Schedule
from eigenleak.core.devices import local_gpus
from eigenleak.core.errors import EigenleakError
from eigenleak.core.hardware import Hardware
from eigenleak.core.learner import Examples, Member
from eigenleak.families.networks.engines.batched import learner as batched
from eigenleak.families.networks.engines.batched.learner import TorchLearner
from eigenleak.families.networks.engines.batched.stack import TorchStack
from eigenleak.families.networks.engines.batched.windows import suits_windows
from eigenleak.families.networks.engines.blueprint import Blueprint
from eigenleak.families.networks.engines.choice import learner_for
from eigenleak.families.networks.engines.kernel import build
from eigenleak.families.networks.engines.kernel import learner as compiled
from eigenleak.families.networks.engines.kernel import stack as kernel_stack
from eigenleak.families.networks.engines.kernel.learner import KernelLearner
from eigenleak.families.networks.engines.member.course import Course
from eigenleak.families.networks.engines.member.draws import starting_layers
from eigenleak.families.networks.engines.plain import PlainLearner
from eigenleak.families.networks.engines.vmapped.learner import VmapLearner
from eigenleak.maths.spectra.arrays import weight_matrices

ONE_CORE, TWO_CORES = Hardware(("cpu",)), Hardware(("cpu", "cpu"))
RECIPE = Blueprint((37, 70, 13, 3), learning_rate=0.02, weight_decay=5e-3, epochs=2)
ONE_OUTPUT = (37, 70, 13, 1)
CHANGES = {
    "sgd": {},
    "odd batches": dict(batch_size=7, momentum=0.0, init="pytorch", epochs=1),
    "large batches": dict(batch_size=100, weight_decay=0.0),
    "one batch": dict(batch_size=1000, widths=(64, 1, 33, 32, 40)),
    "no hidden layer": dict(widths=(1, 2)),
    "adam": dict(optimizer="adam", learning_rate=0.002),
    "adamw": dict(optimizer="adamw", learning_rate=0.002, weight_decay=0.3, momentum=0.8),
    "dropout": dict(dropout=0.3, batch_size=50),
    "schedule": dict(schedule=Schedule(kind="cosine"), epochs=3),
    "class weights": dict(class_weight=(1.0, 4.0, 0.5), batch_size=50),
    "balanced and smoothed": dict(class_weight="balanced", label_smoothing=0.2),
    "positive weight": dict(widths=ONE_OUTPUT, positive_weight=3.0, label_smoothing=0.1),
    "regression": dict(widths=ONE_OUTPUT, loss="squared error", learning_rate=0.002),
    "early stopping": dict(early_stopping=EarlyStopping(patience=2, min_delta=0.05), epochs=12),
}


def problem(blueprint, members=3, rows=301):
    random = np.random.default_rng(0)
    features = random.normal(size=(rows + 50, blueprint.widths[0])).astype(np.float32)
    scores = features @ random.normal(size=(blueprint.widths[0], blueprint.classes))
    labels = scores[:, 0] / 3 if blueprint.is_regression else scores.argmax(1)
    return Examples(features, labels), [Member(seed, random.permutation(len(labels))[:rows]) for seed in range(members)]


def train(learner, examples, members, hardware=TWO_CORES):
    shares = []
    trained = list(learner.train(members, examples, hardware, shares.append))
    assert sum(shares) == pytest.approx(len(members))
    assert {each.notes["engine"] for each in trained} == {learner.engine}
    return trained


def assert_equal_members(found, wanted, tolerance=2e-5):
    torch.testing.assert_close(dict(found.model.tensors), dict(wanted.model.tensors), atol=tolerance, rtol=0)
    np.testing.assert_allclose(found.losses, wanted.losses, atol=tolerance)
    np.testing.assert_allclose(found.outputs.values, wanted.outputs.values, atol=30 * tolerance)
    assert found.outputs.kind == wanted.outputs.kind
    assert found.metrics == wanted.metrics


class DelayedKernel(KernelLearner):
    def delays(self):
        return True


@pytest.fixture(params=[KernelLearner, DelayedKernel, TorchLearner, VmapLearner], ids=lambda learner: learner.__name__)
def engine(request):
    if issubclass(request.param, KernelLearner) and build.load_kernel("float32") is None:
        pytest.skip("no C compiler")
    return request.param


@pytest.fixture(scope="module", params=CHANGES)
def plainly_trained(request):
    blueprint = replace(RECIPE, **CHANGES[request.param])
    examples, members = problem(blueprint)
    return blueprint, examples, members, train(PlainLearner(blueprint), examples, members[1:2])[0]


def test_a_stacked_member_equals_the_plain_one(engine, plainly_trained):
    blueprint, examples, members, plain = plainly_trained
    assert_equal_members(train(engine(blueprint), examples, members)[1], plain)
    assert not plain.diverged
    moved = plain.model.tensors["0.weight"].numpy() - starting_layers(1, blueprint)[0][0]
    assert np.abs(moved).max() > 1e-3


@pytest.mark.parametrize(
    ("changes", "steps"),
    [({"batch_size": 30}, 10), ({"batch_size": 70, "optimizer": "adam", "learning_rate": 0.002, "init": "pytorch"}, 5)],
)
def test_a_batch_norm_member_equals_the_plain_one_and_skips_a_batch_of_one(changes, steps):
    blueprint = replace(RECIPE, batch_norm=True, dropout=0.2, **changes)
    examples, members = problem(blueprint)
    (plain,) = train(PlainLearner(blueprint), examples, members[1:2])
    for engine in (VmapLearner, KernelLearner, DelayedKernel):
        assert_equal_members(train(engine(blueprint), examples, members)[1], plain, 2e-5 if steps == 10 else 2e-4)
    assert plain.model.tensors["1.0.num_batches_tracked"] == 2 * steps


def test_members_may_have_different_numbers_of_rows(engine, monkeypatch):
    monkeypatch.setattr(engine, "windows_a_step", lambda *_: 1)
    examples, _ = problem(RECIPE)
    members = [Member(seed, np.arange(rows)) for seed, rows in enumerate([300, 64, 300, 256])]
    plain = train(PlainLearner(RECIPE), examples, members)
    for found, wanted in zip(train(engine(RECIPE), examples, members), plain, strict=True):
        assert_equal_members(found, wanted)


@pytest.mark.parametrize("changes", [dict(optimizer="adamw"), dict(batch_size=8)], ids=["adamw", "sgd"])
def test_an_epoch_cut_into_several_lightning_steps_gives_the_same_weights(engine, monkeypatch, changes):
    blueprint = replace(RECIPE, dropout=0.1, **changes)
    whole = train(engine(blueprint), *problem(blueprint))
    monkeypatch.setattr(engine, "windows_a_step", lambda *_: 1)
    np.testing.assert_array_equal(
        train(engine(blueprint), *problem(blueprint))[0].outputs.values, whole[0].outputs.values
    )


@pytest.mark.parametrize("precision", ["float32", "bf16"])
def test_a_member_is_the_same_alone_in_company_and_in_chunks(engine, precision):
    learner = engine(replace(RECIPE, precision=precision, epochs=1, dropout=0.2))
    examples, members = problem(learner.blueprint, members=5, rows=100)
    together = [each.outputs.values for each in train(learner, examples, members)]
    assert not any(np.allclose(a, b, atol=0.5) for a, b in pairwise(together))
    # A library may pick another product for another stack size, which changes the rounding.
    rounding = 0 if engine is not TorchLearner else 0.1 if precision == "bf16" else 1e-4
    (alone,) = train(learner, examples, members[3:4], ONE_CORE)
    np.testing.assert_allclose(alone.outputs.values, together[3], atol=rounding, rtol=0)

    small = replace(ONE_CORE, memory=2 * learner.cost(100, 150, 5, ONE_CORE).memory)
    assert learner.cost(100, 150, 5, small).chunk == (17 if engine is VmapLearner else 2)
    in_chunks = train(learner, examples, members, small)
    np.testing.assert_allclose(in_chunks[3].outputs.values, together[3], atol=rounding, rtol=0)


def test_a_seated_member_repeats_to_the_last_bit_in_any_company():
    learner = VmapLearner(replace(RECIPE, batch_norm=True, optimizer="adam", epochs=1))
    examples, members = problem(RECIPE, members=4, rows=100)
    members = [replace(member, index=index) for member, index in zip(members, [0, 1, 5, 18], strict=True)]
    together, pair = train(learner, examples, members), train(learner, examples, members[:1:-1])
    np.testing.assert_array_equal(pair[0].outputs.values, together[3].outputs.values)
    np.testing.assert_array_equal(pair[1].outputs.values, together[2].outputs.values)
    assert not np.allclose(together[1].outputs.values, together[3].outputs.values, atol=0.1)


def test_members_of_a_stack_stop_early_each_at_its_own_epoch(engine):
    blueprint = replace(RECIPE, early_stopping=EarlyStopping(patience=1, restore_best=False), epochs=30)
    examples, members = problem(blueprint, members=4)
    together = train(engine(blueprint), examples, members, ONE_CORE)
    epochs = [len(each.losses) for each in together]
    assert min(epochs) < max(epochs) < 30
    first = int(np.argmin(epochs))
    assert_equal_members(together[first], train(PlainLearner(blueprint), examples, [members[first]])[0])


def test_a_chunks_memory_is_freed_without_the_garbage_collector(engine):
    gc.collect()
    gc.disable()
    try:
        train(engine(RECIPE), *problem(RECIPE))
        assert not [
            each for each in gc.get_objects() if type(each).__name__.endswith(("chStack", "elStack", "leStack"))
        ]
    finally:
        gc.enable()


def test_a_nan_member_is_marked_and_harms_no_other(engine):
    examples, _ = problem(RECIPE)
    members = [Member(seed, np.arange(start, start + 200)) for seed, start in enumerate([1, 0, 2])]
    healthy = train(engine(RECIPE), examples, members, ONE_CORE)
    examples.features[0] = np.nan
    poisoned = train(engine(RECIPE), examples, members, ONE_CORE)
    assert np.isnan(poisoned[1].losses).all()
    assert poisoned[1].diverged
    assert not healthy[1].diverged
    for index in (0, 2):
        np.testing.assert_array_equal(poisoned[index].outputs.values[1:], healthy[index].outputs.values[1:])


def test_a_learning_rate_of_1000_diverges(engine):
    blueprint = replace(RECIPE, learning_rate=1000.0, epochs=5)
    assert all(member.diverged for member in train(engine(blueprint), *problem(blueprint)))


@pytest.mark.parametrize("optimizer", ["sgd", "adamw"])
def test_bf16_keeps_float32_master_weights_close_to_float32_training(engine, optimizer):
    blueprint = replace(RECIPE, optimizer=optimizer, learning_rate=0.02 if optimizer == "sgd" else 0.001)
    examples, members = problem(blueprint, members=1)
    exact, mixed = (train(engine(replace(blueprint, precision=p)), examples, members)[0] for p in ("float32", "bf16"))
    weight = mixed.model.tensors["0.weight"]
    assert weight.dtype == torch.float32
    assert (weight != weight.bfloat16()).float().mean() > 0.9
    # Rounding flips a few ReLUs, so compare each layer's whole movement rather than single weights.
    for (name, wanted), (start, _) in zip(
        weight_matrices(exact.model.tensors).items(), starting_layers(0, blueprint), strict=True
    ):
        assert (
            0 < (mixed.model.tensors[f"{name}.weight"] - wanted).norm() < 0.15 * np.linalg.norm(wanted.numpy() - start)
        )


@pytest.fixture(scope="module")
def bf16_kernels():
    """With single products, with AMD's paired ones, and with AMX, as far as this processor has them."""
    with pytest.MonkeyPatch.context() as patch:
        built = []
        for flags in ("-U__SSE4A__ -U__AMX_BF16__", "-D__SSE4A__ -U__AMX_BF16__"):
            patch.setenv("CC", f"cc {flags}")
            built.append(build.load_kernel.__wrapped__("bf16"))
    return [*built, build.load_kernel("bf16")]


@pytest.mark.parametrize("batch_size", [7, 32, 100])
@pytest.mark.parametrize(
    "changes",
    [{}, dict(optimizer="adamw", learning_rate=0.001, dropout=0.2), dict(widths=(64, 96, 33, 40), batch_norm=True)],
    ids=["sgd", "adamw", "batch norm"],
)
def test_each_kind_of_bf16_product_takes_the_same_steps(bf16_kernels, monkeypatch, changes, batch_size):
    blueprint, states = replace(RECIPE, precision="bf16", epochs=1, batch_size=batch_size, **changes), []
    for built in bf16_kernels:
        monkeypatch.setattr(kernel_stack, "load_kernel", lambda _, built=built: built)
        states.append(train(KernelLearner(blueprint), *problem(blueprint, members=1, rows=batch_size))[0].model.tensors)
    for state in states[1:]:
        torch.testing.assert_close(state, states[0], atol=2e-5, rtol=0)


WIDE = replace(RECIPE, widths=(170, 530, 3), learning_rate=0.005, weight_decay=0.1, epochs=1)


def test_delayed_steps_equal_the_plain_engines_over_several_groups_and_bands():
    examples, members = problem(WIDE, members=1)
    plain, direct, delayed = (
        train(engine(WIDE), examples, members)[0] for engine in (PlainLearner, KernelLearner, DelayedKernel)
    )
    assert_equal_members(delayed, plain)
    assert not np.array_equal(delayed.outputs.values, direct.outputs.values)


def test_delayed_steps_in_bf16_stray_from_float32_no_further_than_direct_ones(bf16_kernels, monkeypatch):
    examples, members = problem(WIDE, members=1)
    (exact,) = train(KernelLearner(WIDE), examples, members)
    for built in bf16_kernels:
        monkeypatch.setattr(kernel_stack, "load_kernel", lambda _, built=built: built)
        direct, delayed = (
            (
                train(engine(WIDE), examples, members)[0].model.tensors["0.weight"] - exact.model.tensors["0.weight"]
            ).norm()
            for engine in (KernelLearner, DelayedKernel)
        )
        assert 0 < delayed < 1.3 * direct


@pytest.mark.parametrize(
    ("widths", "precision", "delays"),
    [
        ((3072, 512, 10), "bf16", True),
        ((3072, 512, 10), "float32", False),
        ((784, 1024, 10), "bf16", False),
        ((20_000, 64, 10), "bf16", False),
    ],
)
def test_only_a_large_first_layer_in_bf16_is_delayed(widths, precision, delays):
    assert KernelLearner(Blueprint(widths, precision=precision)).delays() is delays


def torch_stack(blueprint, dtype, windowed_from, rows=301):
    examples, members = problem(blueprint, rows=rows)
    data = torch.from_numpy(examples.features).to(dtype), torch.from_numpy(examples.labels)
    stack = TorchStack(blueprint, [Course(blueprint, member, examples) for member in members], *data, windowed_from)
    return stack, np.stack([member.rows for member in members])


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-12), (torch.bfloat16, 0.003)])
@pytest.mark.parametrize(("decay", "momentum"), [(0.0, 0.9), (5e-3, 0.9), (0.1, 0.0)])
def test_windowed_updates_equal_direct_ones_as_the_rate_changes(dtype, tolerance, decay, momentum):
    rate = 0.02 if dtype == torch.float64 else 0.002
    blueprint = replace(RECIPE, weight_decay=decay, momentum=momentum, learning_rate=rate, batch_size=16)
    assert suits_windows(blueprint)
    (direct, orders), (windowed, _) = torch_stack(blueprint, dtype, None), torch_stack(blueprint, dtype, 1)
    for each in (rate, 0, rate / 2):
        np.testing.assert_allclose(windowed.train(orders, each), direct.train(orders, each), rtol=tolerance)
    torch.testing.assert_close(windowed.state(2), direct.state(2), atol=tolerance, rtol=0)


def test_windowed_updates_equal_the_plain_engines():
    blueprint = replace(RECIPE, epochs=1)
    examples, members = problem(blueprint, rows=1100)
    stack, _ = torch_stack(blueprint, torch.float32, 1, rows=1100)
    stack.train(np.stack([next(course.orders()) for course in stack.courses]), blueprint.learning_rate)
    (plain,) = train(PlainLearner(blueprint), examples, members[1:2])
    torch.testing.assert_close(stack.state(1), dict(plain.model.tensors), atol=2e-5, rtol=0)


def test_the_gpus_bf16_stack_takes_a_huge_batch_and_a_wild_rate():
    stack, orders = torch_stack(replace(RECIPE, batch_size=10**12), torch.bfloat16, 1)
    assert np.isfinite(stack.train(orders, RECIPE.learning_rate)).all()
    stack, orders = torch_stack(replace(RECIPE, learning_rate=1e6, weight_decay=1.0), torch.bfloat16, 1)
    assert not (stack.train(orders, 1e6) < 1e6).any()


def test_a_stack_that_runs_out_of_memory_is_halved_until_it_fits(monkeypatch, caplog):
    examples, members = problem(RECIPE, members=5)
    wanted, room = train(TorchLearner(RECIPE), examples, members, ONE_CORE), 2

    def limited(blueprint, courses, *data):
        if len(courses) > room:
            raise torch.OutOfMemoryError
        return TorchStack(blueprint, courses, *data)

    monkeypatch.setattr(batched, "TorchStack", limited)
    assert_equal_members(train(TorchLearner(RECIPE), examples, members, ONE_CORE)[4], wanted[4])
    assert "stacks of 2" in caplog.text
    room = 0
    with pytest.raises(EigenleakError, match="no room for even one model"):
        train(TorchLearner(RECIPE), examples, members, ONE_CORE)


@pytest.mark.skipif(torch.cuda.is_available(), reason="it needs a torch that can use no GPU")
def test_a_gpu_that_torch_cannot_use_is_named_in_a_warning(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    assert local_gpus() is None
    assert "Training without GPU 0" in caplog.text


def test_without_a_compiler_the_torch_engine_stands_in(monkeypatch, caplog):
    monkeypatch.setenv("CC", "no-such-compiler")
    monkeypatch.setattr(compiled, "load_kernel", build.load_kernel.__wrapped__)
    examples, members = problem(RECIPE)
    assert next(KernelLearner(RECIPE).train(members, examples, ONE_CORE, lambda _: None)).notes["engine"] == "torch"
    assert "could not be built" in caplog.text
    normalised = KernelLearner(replace(RECIPE, batch_norm=True, epochs=1))
    assert next(normalised.train(members[:1], examples, ONE_CORE, lambda _: None)).notes["engine"] == "plain"


def test_a_cut_kernel_in_the_cache_is_built_again(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    compiler = ["cc", "-shared", "-fPIC", "-O0"]
    file = build._built(compiler)
    whole = file.read_bytes()
    file.write_bytes(whole[:2000])
    assert len(build._built(compiler).read_bytes()) == len(whole)


@pytest.mark.parametrize(
    ("features", "labels", "rows", "message"),
    [
        (np.zeros((10, 36)), np.zeros(10, int), np.arange(10), "inputs do not fit"),
        (np.zeros((9, 37)), np.zeros(10, int), np.arange(10), "inputs do not fit"),
        (np.zeros((10, 37)), np.arange(10), np.arange(2), "not all class numbers"),
        (np.zeros((10, 37)), np.zeros(10, int), np.array([0, -1]), "not all positions"),
    ],
)
def test_the_kernel_checks_its_arrays(features, labels, rows, message):
    with pytest.raises(ValueError, match=message):
        train(KernelLearner(RECIPE), Examples(features.astype(np.float32), labels), [Member(0, rows)])


@pytest.mark.parametrize("precision", ["float32", "bf16"])
def test_a_batch_norm_mlp_is_stacked_in_either_precision(precision):
    blueprint = Blueprint((180, 64, 64, 10), batch_norm=True, dropout=0.2, precision=precision)
    assert learner_for(blueprint, TWO_CORES).engine == "kernel"
    assert VmapLearner(blueprint).is_worthwhile(TWO_CORES)
