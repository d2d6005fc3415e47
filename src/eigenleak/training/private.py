"""DP-SGD: the plain learner with Opacus's batches, per-record gradients, noise and accounting."""

import functools
import math
import warnings
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch
from opacus import GradSampleModule
from opacus.accountants import RDPAccountant
from opacus.accountants.utils import get_noise_multiplier
from opacus.optimizers import DPOptimizer
from opacus.utils.uniform_sampler import UniformWithReplacementSampler
from opacus.validators import ModuleValidator
from torch import Tensor, nn

from eigenleak.errors import InputError
from eigenleak.training.course import Course
from eigenleak.training.draws import privacy_seeds
from eigenleak.training.groups import Privacy
from eigenleak.training.hardware import Hardware
from eigenleak.training.learner import Examples, Member, Progress, Trained
from eigenleak.training.network import new_module, seeded
from eigenleak.training.plain import Batch, PlainLearner, PlainModule
from eigenleak.training.recipe import Recipe


@functools.cache
def noise_and_epsilon(privacy: Privacy, batches: int, epochs: int) -> tuple[float, float]:
    """The noise multiplier, and the epsilon that it gives by Renyi accounting, for `batches` steps an epoch."""
    sampling = {"sample_rate": 1 / batches, "steps": batches * epochs}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Optimal order is the")  # the bound is then loose, but it holds
        if (noise := privacy.noise_multiplier) is None:
            try:
                noise = get_noise_multiplier(target_epsilon=privacy.epsilon, target_delta=privacy.delta, **sampling)
            except ValueError as error:
                raise InputError(f"No noise reaches `dp.epsilon` {privacy.epsilon}. Raise it, or `delta`.") from error
        accountant = RDPAccountant()
        accountant.history = [(noise, *sampling.values())]
        return noise, accountant.get_epsilon(privacy.delta) if noise else math.inf


class PrivateModule(PlainModule):
    """Its loss is a sum over records, since a batch's own size or weights must not scale a record's gradient."""

    def __init__(self, network: nn.Module, recipe: Recipe, course: Course, noise: float, batches: int):
        super().__init__(GradSampleModule(network, loss_reduction="sum"), recipe, course.objective)
        self._noise, self._noise_seed = noise, privacy_seeds(course.seed)[1]
        self._expected_batch_size = max(course.rows // batches, 1)

    def training_step(self, batch: Batch) -> dict[str, Tensor]:
        features, labels = batch
        if not len(labels):  # a Poisson sample may be empty, and its step is then pure noise
            return {"loss": 0 * self(features.new_zeros(1, features.shape[1])).sum(), "loss_sum": torch.zeros(())}
        loss = self.objective.loss(self(features), labels, reduction="sum")
        return {"loss": loss, "loss_sum": loss.detach()}

    def make_optimiser(self) -> torch.optim.Optimizer:
        assert self.recipe.dp
        return DPOptimizer(
            super().make_optimiser(),
            noise_multiplier=self._noise,
            max_grad_norm=self.recipe.dp.max_grad_norm,
            expected_batch_size=self._expected_batch_size,
            generator=torch.Generator(self.device).manual_seed(self._noise_seed),
        )


class PoissonBatches:
    """Each row enters each batch by its own chance, which the accounting relies on."""

    def __init__(self, course: Course, examples: Examples, batches: int):
        generator = torch.Generator().manual_seed(privacy_seeds(course.seed)[0])
        self._sampler = UniformWithReplacementSampler(
            num_samples=course.rows, sample_rate=1 / batches, generator=generator, steps=batches
        )
        self._rows, self._examples = course.member.rows, examples

    def __len__(self) -> int:
        return len(self._sampler)

    def __iter__(self) -> Iterator[Batch]:
        for chosen in self._sampler:
            rows = self._rows[np.array(chosen, int)]
            yield torch.from_numpy(self._examples.features[rows]), torch.from_numpy(self._examples.labels[rows])


class PrivateLearner(PlainLearner):
    """Each member's metrics gain `dp_noise_multiplier`, and `dp_epsilon` where that is finite."""

    engine = "opacus"
    supports = PlainLearner.supports | {"dp"}

    def check_model(self) -> None:
        """Raise an `InputError` if Opacus cannot take one of the model's layers."""
        with seeded(0, torch.device("cpu")):
            if errors := ModuleValidator.validate(new_module(self.recipe, 0)):
                raise InputError(f"`dp` cannot train `model`: {errors[0]}")

    def train(
        self, members: Sequence[Member], examples: Examples, hardware: Hardware, progress: Progress
    ) -> Iterator[Trained]:
        for member in members:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Full backward hook is firing")  # for the inputs, which need none
                (trained,) = super().train([member], examples, hardware, progress)
            yield trained

    def prepare(self, network: nn.Module, course: Course, examples: Examples) -> tuple[PlainModule, Iterable]:
        assert self.recipe.dp
        batches = math.ceil(course.rows / self.recipe.batch_size)
        noise, epsilon = noise_and_epsilon(self.recipe.dp, batches, self.recipe.epochs)
        course.metrics |= {"dp_noise_multiplier": noise} | ({"dp_epsilon": epsilon} if math.isfinite(epsilon) else {})
        return PrivateModule(network, self.recipe, course, noise, batches), PoissonBatches(course, examples, batches)
