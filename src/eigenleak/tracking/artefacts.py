"""The files of a model's run. None is a pickle, and none holds a record's features."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import safetensors.torch
import torch
from mlflow.models import ModelSignature
from mlflow.types import Schema, TensorSpec

from eigenleak.containment import contained
from eigenleak.leakage.signals import Signals
from eigenleak.tracking import FORMAT_VERSION
from eigenleak.tracking.run import StoredRun
from eigenleak.training.network import build_mlp

SIGNALS, WEIGHTS = "signals.safetensors", "weights.safetensors"
_METADATA = {"format_version": str(FORMAT_VERSION)}


def write_json(file: Path, content: dict[str, Any]) -> None:
    file.write_text(json.dumps({"format_version": FORMAT_VERSION} | content, allow_nan=False))


def write_signals(folder: Path, signals: Signals) -> None:
    (folder / SIGNALS).write_bytes(safetensors.numpy.save(vars(signals), _METADATA))


def read_signals(run: StoredRun) -> Signals:
    return Signals(**safetensors.numpy.load(run.read(SIGNALS)))


def write_weights(folder: Path, state: dict[str, torch.Tensor]) -> None:
    (folder / WEIGHTS).write_bytes(safetensors.torch.save(state, _METADATA))


def read_weight_matrices(run: StoredRun) -> dict[str, torch.Tensor]:
    """From the first layer to the last."""
    state = safetensors.torch.load(run.read(WEIGHTS))
    return {str(at): state[f"{at}.weight"] for at in range(0, len(state), 2)}


def write_model(folder: Path, state: dict[str, torch.Tensor], widths: tuple[int, ...]) -> None:
    """For `mlflow.pytorch.load_model`. MLflow stores the example input, so it is zeros."""
    network = build_mlp(widths).eval()
    network.load_state_dict(state)
    inputs, outputs = (Schema([TensorSpec(np.dtype("float32"), (-1, size))]) for size in (widths[0], widths[-1]))
    with contained():
        from mlflow.pytorch import save_model  # importing it configures the root logger

        save_model(
            network,
            folder / "model",
            signature=ModelSignature(inputs, outputs),
            input_example=np.zeros((2, widths[0]), np.float32),
            pip_requirements=[f"torch=={torch.__version__.split('+')[0]}"],  # inferring them takes many seconds
            serialization_format="pt2",
            metadata=_METADATA,
        )
