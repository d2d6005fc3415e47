"""Train the target of the full-size `mlp-3x512` with a scaling of the pixels, and add its losses to rising-loss.csv.

python -m results.rising_loss float32 "0 to 1"
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from eigenleak.config.loading import load
from eigenleak.config.sweep import SweepFile
from eigenleak.core.hardware import Hardware
from eigenleak.core.learner import Examples
from eigenleak.families.networks.engines.choice import learner_for
from eigenleak.runtime.cohorts.chunks import member_of
from eigenleak.runtime.cohorts.from_settings import plan_grid, read_pools

FOLDER = Path(__file__).parent
SWEEP, TABLE = FOLDER.parent / "sweeps/full-size-cohort.yaml", FOLDER / "rising-loss.csv"


def standardised(pixels: np.ndarray) -> np.ndarray:
    channels = pixels.reshape(len(pixels), 3, -1)
    mean, deviation = (
        each(channels, (0, 2), np.float64, keepdims=True).astype(np.float32) for each in (np.mean, np.std)
    )
    return ((channels - mean) / deviation).reshape(pixels.shape)


SCALINGS = {"-1 to 1": lambda pixels: pixels, "0 to 1": lambda pixels: (pixels + 1) / 2, "standardised": standardised}


def main(precision: str, pixels: str) -> None:
    (sweep,), hardware = load(SWEEP, SweepFile).sweeps(), Hardware.local()
    (cohort,) = plan_grid(sweep, pools := read_pools(sweep), hardware)
    data, member = pools[cohort.draw], member_of(cohort, 0)
    learner = learner_for(replace(cohort.learner.blueprint, precision=precision), hardware)
    (model,) = learner.train([member], Examples(SCALINGS[pixels](data.features), data.labels), hardware, lambda _: None)
    right = model.outputs.values.argmax(1) == data.labels
    row = (
        {"precision": precision, "pixels": pixels, "member": member.index, "device": model.notes["device"]}
        | {"train_accuracy": right[member.rows].mean(), "test_accuracy": np.delete(right, member.rows).mean()}
        | {f"loss_{epoch}": loss for epoch, loss in enumerate(model.losses, 1)}
    )
    pd.concat([pd.read_csv(TABLE), pd.DataFrame([row])]).to_csv(TABLE, index=False, float_format="%.4g")


if __name__ == "__main__":
    main(*sys.argv[1:])
