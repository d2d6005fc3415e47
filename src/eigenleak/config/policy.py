"""A risk policy: which attack, at which false-positive rate, may find how many members."""

from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from eigenleak.config.loading import Number, Section, lower_case
from eigenleak.leakage.attacks import all_attacks
from eigenleak.leakage.roc import FPRS
from eigenleak.leakage.scoring import tpr_name


def _attack(name: str) -> str:
    if name not in all_attacks():
        raise ValueError(f"choose one of {', '.join(all_attacks())}")
    return name


def _fpr(fpr: float) -> float:
    if fpr not in FPRS:
        raise ValueError(f"choose {' or '.join(map(str, FPRS))}")
    return fpr


class Policy(Section):
    attack: Annotated[str, BeforeValidator(lower_case), AfterValidator(_attack)] = "robust"
    fpr: Annotated[Number, AfterValidator(_fpr)]
    limit: Annotated[Number, Field(gt=0, lt=1)]
    illustration: bool = False

    @property
    def figure(self) -> str:
        return tpr_name(self.fpr)

    def __str__(self) -> str:
        rule = f"The limit is a TPR of {self.limit:g} at FPR {self.fpr:g}."
        return rule + " It is an illustration, not advice: set your own with a policy file." * self.illustration


DEFAULT_POLICY = Policy(fpr=0.001, limit=0.015, illustration=True)
"""The paper's threshold for a vulnerable model."""
