"""A recipe's optimiser and schedule, from `torch.optim`."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.optim import SGD, Adam, AdamW, Optimizer, lr_scheduler

from eigenleak.training.recipe import Recipe

BETA_2, EPSILON = 0.999, 1e-8
"""Adam's, as torch has them."""


def optimiser_for(recipe: Recipe, weights: Iterable[Tensor], **options: Any) -> Optimizer:
    """The optimiser of those `weights` that are not frozen. The `options` go to its constructor."""
    trainable = [weight for weight in weights if weight.requires_grad]
    options |= {"lr": recipe.learning_rate, "weight_decay": recipe.weight_decay} | recipe.keywords_for("optimizer")
    if recipe.optimizer == "sgd":
        return SGD(trainable, momentum=recipe.momentum, **options)
    kind = AdamW if recipe.optimizer == "adamw" else Adam
    usual: dict[str, Any] = {"betas": (recipe.momentum, BETA_2), "eps": EPSILON}
    return kind(trainable, **usual | options)


def scheduler_for(recipe: Recipe, optimiser: Optimizer) -> lr_scheduler.LRScheduler | None:
    """The scheduler to step after each epoch, or None for a constant rate."""
    if (schedule := recipe.schedule) is None:
        return None
    match schedule.kind:
        case "cosine":
            return lr_scheduler.CosineAnnealingLR(optimiser, schedule.period or recipe.epochs, schedule.final_rate)
        case "linear":
            end = min(schedule.final_rate / recipe.learning_rate, 1)
            return lr_scheduler.LinearLR(optimiser, 1, end, schedule.period or recipe.epochs)
        case "step":
            period = schedule.period or math.ceil(recipe.epochs / 3)
            return lr_scheduler.StepLR(optimiser, period, schedule.gamma or 0.1)
        case "exponential":
            return lr_scheduler.ExponentialLR(optimiser, schedule.gamma or 0.95)


def epoch_rates(recipe: Recipe) -> Iterator[float]:
    """The learning rate of one epoch after another, for the engines that take their own steps."""
    while recipe.schedule is None:
        yield recipe.learning_rate
    idle = SGD([torch.zeros(1)], recipe.learning_rate)
    scheduler = scheduler_for(recipe, idle)
    assert scheduler
    while True:
        yield idle.param_groups[0]["lr"]
        idle.step()
        scheduler.step()
