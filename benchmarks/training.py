"""Time per step of one model, in steady state. Needs only torch, Lightning, NumPy, SciPy and scikit-learn."""

import argparse
import time
import timeit
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from itertools import pairwise

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
from torch.utils.flop_counter import FlopCounterMode

from benchmarks import peers
from benchmarks.output import print_header, print_machine, print_row
from eigenleak.config.recipe.compound import Privacy
from eigenleak.core.devices import worker_pool
from eigenleak.core.hardware import Hardware
from eigenleak.core.learner import Examples, Member
from eigenleak.families.networks.architectures.built_in import small_cnn, small_resnet, small_transformer
from eigenleak.families.networks.engines.batched.learner import WIDE, TorchLearner
from eigenleak.families.networks.engines.blueprint import Blueprint, Network
from eigenleak.families.networks.engines.choice import learner_for
from eigenleak.families.networks.engines.kernel.learner import KernelLearner
from eigenleak.families.networks.engines.member.objective import Objective
from eigenleak.families.networks.engines.network import new_module
from eigenleak.families.networks.engines.plain import PlainModule
from eigenleak.families.networks.engines.trainer import fit
from eigenleak.families.networks.engines.vmapped.learner import VmapLearner

SHAPES = [(180, 2, 128), (180, 3, 512), (180, 2, 1024), (3072, 3, 512), (3072, 2, 2048)]
PAPER = [
    (1, 4096),
    (2, 1024),
    (2, 2048),
    (3, 512),
    (3, 1024),
    (3, 2048),
    (4, 1024),
    (4, 2048),
    (4, 4096),
    (8, 512),
    (8, 1024),
]
ROWS, COHORT, MOST_PARAMETERS = 4096, 65, 3 * 10**8
HARDWARE = Hardware.local()
DEVICES = [torch.device(name) for name in HARDWARE.devices]
ON_GPU = DEVICES[0].type == "cuda"


class TimeIsUp(BaseException):
    """No `Exception`, which an engine would report as a failure of the model."""


class Stopwatch:
    """Counts model-steps from the end of a warm-up, and stops its caller by raising itself out of the loop."""

    def __init__(self, seconds: float):
        self._seconds, self._first, self._started, self._steps = seconds, 0.0, 0.0, 0.0

    def tick(self, steps: float) -> None:
        now = time.perf_counter()
        self._first = self._first or now
        if self._started:
            self._steps += steps
        warm = not self._started and now - self._first >= self._seconds / 5
        if warm or (self._started and now - self._started >= self._seconds):
            if ON_GPU:
                torch.cuda.synchronize()
            if not warm:
                self.per_step = (time.perf_counter() - self._started) / self._steps
                raise TimeIsUp
            self._started = time.perf_counter()


def per_step(run: Callable[[Stopwatch], object], seconds: float) -> float:
    stopwatch = Stopwatch(seconds)
    with suppress(TimeIsUp):
        run(stopwatch)
    return stopwatch.per_step


def loop(steps: Iterator[int]) -> Callable[[Stopwatch], object]:
    return lambda stopwatch: [stopwatch.tick(models) for models in steps]


def problem(inputs: int, depth: int, width: int, precision: str) -> tuple[Blueprint, np.ndarray, np.ndarray]:
    random = np.random.default_rng(0)
    blueprint = Blueprint(
        (inputs, *[width] * depth, 10), learning_rate=0.001, weight_decay=5e-4, epochs=10_000, precision=precision
    )
    return blueprint, random.standard_normal((ROWS, inputs), np.float32), random.integers(10, size=ROWS)


def ours(
    blueprint: Blueprint, x: np.ndarray, y: np.ndarray, engine: type | None = None
) -> Callable[[Stopwatch], object]:
    """By the engine that a sweep would choose, unless one is named. The widest shapes have fewer members."""
    learner = engine(blueprint) if engine else learner_for(blueprint, HARDWARE)
    members = [Member(seed, np.arange(len(y)), seed) for seed in range(models_of(blueprint, MOST_PARAMETERS))]
    steps = blueprint.epochs * len(y) / peers.BATCH
    return lambda watch: next(learner.train(members, Examples(x, y), HARDWARE, lambda done: watch.tick(done * steps)))


def models_of(blueprint: Blueprint, parameters: int) -> int:
    return max(2, min(COHORT, parameters // blueprint.parameters))


class DirectLearner(TorchLearner):
    def windowed_from(self, hardware: Hardware) -> int | None:
        return None


class DelayedLearner(TorchLearner):
    def windowed_from(self, hardware: Hardware) -> int | None:
        return WIDE


class DirectKernel(KernelLearner):
    def delays(self) -> bool:
        return False


class DelayedKernel(KernelLearner):
    def delays(self) -> bool:
        return True


def lightning(blueprint: Blueprint, x: torch.Tensor, y: torch.Tensor) -> Callable[[Stopwatch], object]:
    def run(stopwatch: Stopwatch) -> None:
        module = PlainModule(new_module(blueprint, 0), blueprint, Objective.of(blueprint, y.cpu().numpy()))
        module.on_train_batch_end = lambda *_: stopwatch.tick(1)
        fit(module, DataLoader(TensorDataset(x.cpu(), y.cpu()), peers.BATCH, shuffle=True), blueprint.epochs, x.device)

    return run


def peak_flops(precision: str) -> float:
    """Each worker's fastest large matrix product, by torch or NumPy, with all workers busy; summed over them."""
    size, dtype = (8192 if ON_GPU else 1536), (torch.bfloat16 if precision == "bf16" else torch.float32)

    def best(device: torch.device) -> float:
        matrix = torch.randn(size, size, device=device, dtype=dtype)
        operands = [matrix] + ([matrix.numpy()] if not ON_GPU and precision == "float32" else [])
        times = [timeit.repeat(lambda a=a: float((a @ a)[0, 0]), number=1, repeat=15) for a in operands]
        return 2 * size**3 / np.min(times)

    with worker_pool(len(DEVICES)) as pool:
        return sum(pool.map(best, DEVICES))


def compare(shape: tuple[int, int, int], precision: str, peak: float, seconds: float, rounds: int) -> None:
    blueprint, features, labels = problem(*shape, precision)
    x, y, widths = torch.from_numpy(features).to(DEVICES[0]), torch.from_numpy(labels).to(DEVICES[0]), blueprint.widths
    models = models_of(blueprint, MOST_PARAMETERS if ON_GPU else 2 * 10**6)
    ways = [
        lambda: loop(peers.plain(widths, x, y)),
        lambda: lightning(blueprint, x, y),
        lambda: loop(peers.fused(widths, x, y, autocast=precision == "bf16")),
        lambda: loop(peers.vmapped(widths, x, y, models)),
        lambda: ours(blueprint, features, labels),
    ]
    times = np.median([[per_step(way(), seconds) for way in ways] for _ in range(rounds)], axis=0)
    share = blueprint.flops_per_record * peers.BATCH / times[-1] / peak
    name = "`mlp-{1}x{2}`, {0:,} inputs".format(*shape)
    ratios = (f"{other / times[-1]:.1f}x" for other in (times[0], times[:-1].min()))
    print_row(name, *(f"{1e3 * each:.3g}" for each in times), *ratios, f"{share:.0%}")


def dense(*widths: int, dropout: float = 0, batch_norm: bool = False) -> nn.Module:
    """As a user would write it."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths[:-1]):
        layers += [nn.Linear(inputs, outputs), *([nn.BatchNorm1d(outputs)] if batch_norm else []), nn.ReLU()]
        layers += [nn.Dropout(dropout)] if dropout else []
    return nn.Sequential(*layers, nn.Linear(*widths[-2:]))


def users_mlp() -> nn.Module:
    return dense(180, 64, 64, 10, dropout=0.2, batch_norm=True)


def usual_cnn() -> nn.Module:
    """`cnn-2x32` for 16 x 16 images, in torch's default layout."""
    return our_cnn().to(memory_format=torch.contiguous_format)


def our_cnn() -> nn.Module:
    return small_cnn((32, 32), (3, 16, 16), 10, dropout=0, batch_norm=False)


def on_images(build: Callable[[], nn.Module]) -> Network:
    module = build()
    with FlopCounterMode(display=False) as flops:
        module(torch.zeros(1, 3, 16, 16)).sum().backward()
    return Network(build, "", (3, 16, 16), sum(map(torch.numel, module.parameters())), flops.get_total_flops(), ())


def everyday(precision: str, seconds: float, rounds: int) -> None:
    """Recipes other than the paper's, each beside the plain loop that trains the same model."""
    adamw = Blueprint((), optimizer="adamw", learning_rate=0.001, weight_decay=0.01, epochs=10_000, precision=precision)
    small, large = (180, 128, 128, 10), (180, 512, 512, 512, 10)
    users = Network(users_mlp, "", (180,), 16_650, 75_000, (64, 64), has_batch_norm=True)
    resnet, transformer = (
        partial(build, sizes, (3, 16, 16), 10, 0, False)
        for build, sizes in ((small_resnet, (16,) * 3), (small_transformer, (64,) * 2))
    )
    works = {
        "`mlp-2x128`, AdamW and dropout": (
            replace(adamw, widths=small, dropout=0.2),
            lambda: dense(*small, dropout=0.2),
        ),
        "`mlp-3x512`, AdamW": (replace(adamw, widths=large), lambda: dense(*large)),
        "A user's 2 x 64 MLP with BatchNorm and dropout, AdamW": (
            replace(adamw, widths=(180, 10), network=users),
            users_mlp,
        ),
        "`cnn-2x32` on 16 x 16 images, AdamW": (
            replace(adamw, widths=(768, 10), network=on_images(our_cnn)),
            usual_cnn,
        ),
        "`resnet-3x16` on the same": (replace(adamw, widths=(768, 10), network=on_images(resnet)), resnet),
        "`transformer-2x64` on the same": (
            replace(adamw, widths=(768, 10), network=on_images(transformer)),
            transformer,
        ),
    }
    if find_spec("opacus"):
        private = replace(problem(180, 2, 128, "float32")[0], dp=Privacy(noise_multiplier=1))
        works["`mlp-2x128`, DP-SGD, beside Opacus's loop"] = private, lambda: dense(*small)
    print_header("Work", "Engine", "Plain loop", "Fused AdamW", "eigenleak", "Over plain", "Over best peer")
    for name, (blueprint, build) in works.items():
        random, rows = np.random.default_rng(0), 1024 if blueprint.network else ROWS
        features, labels = (
            random.standard_normal((rows, blueprint.widths[0]), np.float32),
            random.integers(10, size=rows),
        )
        x, y = torch.from_numpy(features).to(DEVICES[0]).view(-1, *blueprint.input_shape), torch.from_numpy(labels)
        loops = [peers.with_opacus] * 2 if blueprint.dp else [peers.adamw, peers.fused_adamw]
        timings = [
            [
                per_step(way, seconds)
                for way in (*(loop(peer(build(), x, y)) for peer in loops), ours(blueprint, features, labels))
            ]
            for _ in range(rounds)
        ]
        plain, fused, own = np.median(timings, axis=0)
        times = f"{1e3 * plain:.3g}", "" if blueprint.dp else f"{1e3 * fused:.3g}", f"{1e3 * own:.3g}"
        ratios = f"{plain / own:.1f}x", f"{min(plain, fused) / own:.1f}x"
        print_row(name, learner_for(blueprint, HARDWARE).engine, *times, *ratios)


def engines(precision: str, seconds: float, rounds: int) -> None:
    """Each way in which the paper's widest MLPs could be trained here, beside the peers."""
    kinds = {"`vmap`": VmapLearner, "`torch`": DirectLearner, "`torch`, delayed": DelayedLearner}
    if not ON_GPU:
        kinds |= {"`kernel`": DirectKernel, "`kernel`, delayed": DelayedKernel}
    print_header("Work", "Plain loop", "Fused SGD", *kinds)
    for shape in SHAPES[3:]:
        blueprint, features, labels = problem(*shape, precision)
        x, y = (torch.from_numpy(each).to(DEVICES[0]) for each in (features, labels))
        timings = []
        for _ in range(rounds):
            loops = peers.plain(blueprint.widths, x, y), peers.fused(blueprint.widths, x, y, precision == "bf16")
            ways = *map(loop, loops), *(ours(blueprint, features, labels, each) for each in kinds.values())
            timings.append([per_step(way, seconds) for way in ways])
        times = (f"{1e3 * each:.3g}" for each in np.median(timings, axis=0))
        print_row("`mlp-{1}x{2}`, {0:,} inputs".format(*shape), *times)


def project(precision: str, seconds: float) -> None:
    print_header("Sweep", "Projected hours of training")
    for name, inputs, rows in (("paper-cifar10", 3072, 50_000), ("paper-volkert", 180, 46_648)):
        step = sum(per_step(ours(*problem(inputs, *shape, precision)), seconds) for shape in PAPER)
        print_row(name, f"{step * rows / peers.BATCH * 100 * COHORT * 4 / 3600:,.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=0.6, help="for each timing")
    parser.add_argument("--rounds", type=int, default=3, help="timings of each kind; the median is shown")
    parser.add_argument("--project", action="store_true", help="also project both of the paper's sweeps")
    parser.add_argument("--everyday", action="store_true", help="time only the recipes other than the paper's")
    options, precision = parser.parse_args(), HARDWARE.precision
    print_machine()
    everyday(precision, options.seconds, options.rounds)
    if options.everyday:
        return
    peak = peak_flops(precision)
    print(f"\nMatrix-product peak: {peak / 1e9:,.0f} GFLOP/s. Times are milliseconds for one step of one model.")
    fused = "Fused SGD, autocast" if precision == "bf16" else "Fused SGD"
    print_header(
        "Work", "Plain loop", "Lightning", fused, "vmap", "eigenleak", "Over plain", "Over best peer", "Of peak"
    )
    for shape in SHAPES + [(3072, 4, 4096)] * ON_GPU:
        compare(shape, precision, peak, options.seconds, options.rounds)
    if precision != "bf16":
        blueprint, x, y = problem(*SHAPES[1], precision)
        steps = peers.fused(
            blueprint.widths, torch.from_numpy(x).to(DEVICES[0]), torch.from_numpy(y).to(DEVICES[0]), True
        )
        print(f"\nAutocast is emulated here: {1e3 * per_step(loop(steps), options.seconds):.3g} ms on the second row.")
    engines(precision, 4 * options.seconds, options.rounds)  # long enough for several windows
    if options.project:
        project(precision, options.seconds)


if __name__ == "__main__":
    main()
