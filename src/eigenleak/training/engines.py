"""Choose the engine that trains a recipe."""

from eigenleak.errors import InputError
from eigenleak.training.hardware import Hardware
from eigenleak.training.network_learner import NetworkLearner
from eigenleak.training.plain import PlainLearner
from eigenleak.training.recipe import Recipe
from eigenleak.training.stacked import KernelLearner, StackLearner
from eigenleak.training.vmapped import VmapLearner


def learner_for(recipe: Recipe, hardware: Hardware) -> NetworkLearner:
    """The fastest learner on `hardware` that supports every setting of `recipe`.

    Raises:
        InputError: If none does, or if settings conflict. A setting is never ignored.
    """
    conflicts = recipe.conflicts()
    if recipe.precision == "fp16" and not hardware.gpu:
        conflicts.append("`precision: fp16` needs a GPU, so choose `float32` or `bf16`")
    if conflicts:
        raise InputError(f"`train` cannot be used: {'; '.join(conflicts)}.")
    if recipe.dp:
        return _private(recipe, hardware)
    fastest = StackLearner if hardware.gpu else KernelLearner
    if recipe.precision != "fp16":  # only Lightning scales the loss, as fp16 needs
        if not fastest.unsupported(recipe):
            return fastest(recipe)
        if not VmapLearner.unsupported(recipe) and VmapLearner(recipe).is_worthwhile(hardware):
            return VmapLearner(recipe)
    _refuse_unsupported(PlainLearner, recipe)
    return PlainLearner(recipe)


def _private(recipe: Recipe, hardware: Hardware) -> NetworkLearner:
    try:
        from eigenleak.training.private import PrivateKernelLearner, PrivateLearner
    except ImportError as error:
        raise InputError('`dp` needs Opacus. Run `pip install "eigenleak[dp]"`.') from error
    if not hardware.gpu and not PrivateKernelLearner.unsupported(recipe):
        return PrivateKernelLearner(recipe)
    _refuse_unsupported(PrivateLearner, recipe)
    learner = PrivateLearner(recipe)
    learner.check_model()
    return learner


def _refuse_unsupported(engine: type[NetworkLearner], recipe: Recipe) -> None:
    if names := ", ".join(f"`{name}`" for name in engine.unsupported(recipe)):
        raise InputError(f"No engine can train with {names}. Leave it out of `train` and `grid`.")
