"""What a network's weights show without its class."""

from collections.abc import Iterator
from functools import cached_property

from torch import Tensor

from eigenleak.config.audit import FILL_IN
from eigenleak.config.recipe.table import SETTINGS
from eigenleak.config.train import TrainConfig
from eigenleak.core.learner import Outputs
from eigenleak.core.model import Part
from eigenleak.data.dataset import Dataset
from eigenleak.families.networks.checkpoints.checkpoint import Checkpoint
from eigenleak.families.networks.checkpoints.dense import DenseNetwork, dense_network
from eigenleak.families.networks.checkpoints.running import run_network
from eigenleak.families.parts import saved_parts
from eigenleak.families.profile import AUDIT, NoPredictionError, Outline, Profile, Traits, those_that_hold
from eigenleak.maths.spectra.arrays import fits_float32
from eigenleak.maths.spectra.invariants import invariant_metrics
from eigenleak.maths.spectra.metrics import Spectra
from eigenleak.maths.spectra.norms import weight_metrics
from eigenleak.maths.spectra.power_law import MIN_EIGENVALUES
from eigenleak.maths.spectra.untrained import biases_are_zero, looks_untrained

_MOST_SETTINGS, _MOST_TEXTS, _MOST_CHARACTERS = 32, 8, 200
"""In any one list or mapping beside the weights. More may be a list of people."""
_TENSOR_NAMES = (".weight", ".bias", ".running_mean", ".running_var", ".num_batches_tracked")
_ALWAYS_ASKED = ("optimizer", "dropout")
"""An audit would take their defaults, which few submitters' models have."""


def _shape(network: DenseNetwork) -> dict[str, float]:
    *hidden, outputs = (len(weight) for weight in network.weights)
    sizes = {"depth": len(hidden), "width": max(hidden), "parameters": network.parameters}
    return sizes | {"features": network.weights[0].shape[1], "classes": max(2, outputs)}


def _check_trained(network: DenseNetwork) -> None:
    if not all(map(fits_float32, (*network.folded, *network.biases))):
        fault = "It holds NaN or infinity."
    elif not all(map(Tensor.any, network.folded)):
        fault = "One of its layers is all zeros."
    elif looks_untrained(network.weights, network.biases):
        fault = "Its weights are those of an untrained network."
    else:
        return
    raise NoPredictionError(f"{fault} Check that this is the final file.")


def _texts(part: Part) -> list[str]:
    """Its strings, but for the names of tensors."""
    values = part.values if isinstance(part.values, list) else ()
    return [value for value in values if isinstance(value, str) and not value.endswith(_TENSOR_NAMES)]


def _is_more_than_settings(part: Part) -> bool:
    """Arrays are left to the checkpoint's flags."""
    if not isinstance(part.values, list):
        return isinstance(part.values, bytes | bytearray) and len(part.values) > _MOST_CHARACTERS
    texts, numbers = _texts(part), sum(not isinstance(value, str) for value in part.values)
    is_wordy = len(texts) > _MOST_TEXTS or sum(map(len, texts)) > _MOST_CHARACTERS
    return len(texts) + numbers > _MOST_SETTINGS or (is_wordy and not part.path.endswith(".keys()"))


def _help(setting: str) -> str:
    row = SETTINGS[setting]
    choices = [choice for choice in getattr(row.type, "__args__", ()) if isinstance(choice, str)]
    return f"{row.rules.help} One of {', '.join(choices)}" if choices else row.rules.help


def _recipe_lines(model: str | None, batch_norm: bool = False) -> list[str]:
    """The settings that must be stated, then the others as comments."""
    if model:
        lines = [f"model: {model}   # read from the layers' sizes. With an activation other than ReLU, name its class"]
    else:
        lines = [f"model: {FILL_IN}   # its class, as nets.py:Net or nets.py:Net(hidden=64)"]
    lines.append("# script: train.py:fit   # your own fit(X, y, seed), in place of all the settings below")
    lines += ["batch_norm: true"] if batch_norm else []
    needed = TrainConfig(**{"model": model} if model else {}).unstated()
    asked = [name for name in SETTINGS if name in needed or (name in _ALWAYS_ASKED and (model or name != "dropout"))]
    lines += [f"{name}: {FILL_IN}   # {_help(name)}" for name in asked]
    lines.append("# Remove any line above that your optimiser has no setting for. Add any of these that you used:")
    optional = [name for name in SETTINGS if name not in (*asked, "batch_norm", "dropout", "init")]
    return lines + [f"# {name}:   # {_help(name)}" for name in optional]


class NetworkProfile(Profile):
    raw = False
    needs = (
        "From its weights the screen predicts only for a dense network, and this one has a convolution, attention, a "
        "large embedding or no hidden layer. Give its outputs in an evidence file, or run `eigenleak audit`."
    )

    def __init__(self, checkpoint: Checkpoint):
        self._checkpoint, self.flags = checkpoint, checkpoint.flags

    @cached_property
    def _network(self) -> DenseNetwork | None:
        return dense_network(self._checkpoint)

    def outline(self) -> Outline:
        network = self._network
        *hidden, outputs = [len(weight) for weight in network.weights] if network else [0]
        every_layer = list(range(1, len(hidden) + 1))
        if not (network and hidden) or network.left_aside or sorted(network.norms) not in ([], every_layer):
            return Outline("A network whose class must be named, as it is not a plain MLP", _recipe_lines(None), None)
        name = f"mlp-{len(hidden)}x{hidden[0]}" if len(set(hidden)) == 1 else f"mlp-{'-'.join(map(str, hidden))}"
        lines = _recipe_lines(name, batch_norm=bool(network.norms))
        return Outline("An MLP", lines, max(outputs, 2), inputs=network.weights[0].shape[1])

    def parts(self) -> Iterator[Part]:
        yield from saved_parts(self._checkpoint.state)
        yield from saved_parts(self._checkpoint.beside, "file")

    def may_quote(self, looked_up: bool) -> str | None:
        """Its inputs are numbers, so no look-up can tell whether text is people's. An exporter's notes are not."""
        parts = [part for part in saved_parts(self._checkpoint.beside) if part.role != "settings"]
        if looked_up:
            parts = [part for part in parts if _texts(part) and part.holder != "notes"]
        return "text or lists beside the weights" if any(map(_is_more_than_settings, parts)) else None

    def spectra(self) -> Spectra:
        return self._checkpoint.spectra()

    def invariants(self) -> Traits:
        if network := self._network:
            _check_trained(network)
        if not network or len(network.weights) < 2:
            return Traits(unlike=("the calibration's networks are MLPs",))
        unlike = {
            f"it holds {', '.join(network.left_aside)}": network.left_aside,
            "its biases are all zero": biases_are_zero(network.biases),
        }
        return Traits(invariant_metrics(network.folded) | _shape(network), those_that_hold(unlike))

    def spectral_metrics(self) -> Traits:
        network, covers = self._network, "The calibration covers plain MLPs whose hidden layers are equally wide"
        if not network or network.norms or len({len(weight) for weight in network.weights[:-1]}) != 1:
            raise NoPredictionError(f"{covers}, and this is not one. {AUDIT}")
        if network.left_aside:
            raise NoPredictionError(f"{covers}, and this holds {', '.join(network.left_aside)}. {AUDIT}")
        _check_trained(network)
        spectra = Spectra.of({str(at): weight for at, weight in enumerate(network.weights, start=1)})
        for layer in spectra.layers:
            if layer.left_out and (min(layer.shape) >= MIN_EIGENVALUES or not spectra.analysed):
                raise NoPredictionError(f"Layer {layer.name} can't be analysed ({layer.left_out}). {AUDIT}")
        unlike = {"its biases are all zero, unlike those of the calibration's models": biases_are_zero(network.biases)}
        return Traits(weight_metrics(network.weights, spectra) | _shape(network), those_that_hold(unlike))

    def run(self, data: Dataset) -> tuple[Outputs, Traits]:
        if not self._network or self._network.left_aside:
            raise NoPredictionError("Only a plain MLP can be run without its code. Give its outputs as evidence.")
        logits, wiring = run_network(self._network, data)
        unlike = {
            f"it seems to use {wiring.activation}": wiring.activation != "ReLU",
            "it seems to have skip connections": wiring.skipped,
        }
        return Outputs(logits), Traits(unlike=those_that_hold(unlike), remark=f"It was run with {wiring}.")
