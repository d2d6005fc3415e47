"""The audit file: a submitted model, its recipe, and the data that it was trained and tested on."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from eigenleak.config.dataset import TableSettings
from eigenleak.config.evidence import Accuracy
from eigenleak.config.loading import Names, RelativePath, Section, includable
from eigenleak.config.policy import DEFAULT_POLICY, Policy
from eigenleak.config.sweep import ExperimentName, Seed, Settings
from eigenleak.config.train import TrainConfig


class AuditData(TableSettings):
    name: str | None = None
    train: RelativePath
    test: RelativePath | None = None
    train_labels: RelativePath | None = None
    test_labels: RelativePath | None = None
    validation_rows: RelativePath | None = None
    standardise: bool = False
    refit: bool = False
    """The submitted model was finally trained on the test rows too."""


class Declared(Section):
    train_accuracy: Accuracy
    test_accuracy: Accuracy | None = None


class AuditConfig(Section):
    name: ExperimentName
    weights: RelativePath
    classes: Annotated[Names, Field(min_length=2)]
    dataset: Annotated[AuditData, includable(AuditData)]
    train: Annotated[TrainConfig, includable(TrainConfig)]
    declared: Declared
    policy: Annotated[Policy, includable(Policy)] = DEFAULT_POLICY
    shadows: Annotated[int, Field(ge=3, le=1024)] = 64
    seed: Seed = 0
    crosscheck: bool = True

    @property
    def settings(self) -> Settings:
        return Settings(**self.train.stated(), seed=self.seed)

    @model_validator(mode="after")
    def _nothing_is_assumed(self) -> Self:
        """A sweep may lean on the paper's recipe. Shadows of someone else's model may not."""
        needed = [f"train.{key}" for key in self.train.unstated()]
        if not self.dataset.refit:
            needed += ["dataset.test"] * (self.dataset.test is None)
            needed += ["declared.test_accuracy"] * (self.declared.test_accuracy is None)
        if needed:
            raise ValueError(f"an audit must also state {', '.join(needed)}")
        return self
