"""Choose the engine that trains a recipe."""

from eigenleak.errors import InputError
from eigenleak.training.hardware import Hardware
from eigenleak.training.network_learner import NetworkLearner
from eigenleak.training.plain import PlainLearner
from eigenleak.training.recipe import Recipe
from eigenleak.training.stacked import KernelLearner, StackLearner


def learner_for(recipe: Recipe, hardware: Hardware) -> NetworkLearner:
    """The fastest learner on `hardware` that supports every setting of `recipe`.

    Raises:
        InputError: If none does. A setting is never ignored.
    """
    engines: list[type[NetworkLearner]] = [StackLearner if hardware.gpu else KernelLearner, PlainLearner]
    for engine in engines:
        if not engine.unsupported(recipe):
            return engine(recipe)
    names = ", ".join(f"`{name}`" for name in PlainLearner.unsupported(recipe))
    raise InputError(f"No engine can train with {names}. Leave it out of `train` and `grid`.")
