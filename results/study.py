"""The study on 21 datasets: its report, the default calibration, and the tables of docs/results.md."""

from pathlib import Path

import pandas as pd

import eigenleak
from eigenleak.config.policy import DEFAULT_POLICY, Policy
from eigenleak.reports.formats import number
from eigenleak.runtime.store.sources import load_sources
from eigenleak.study.calibration.fit_general import held_out_figures, held_out_targets, models_of, teaching_models
from eigenleak.study.calibration.general import CLEARING, TIERS
from results.markdown import markdown

LOOSE_POLICY = Policy(fpr=0.01, limit=0.05)


def pooled_tables(report: Path) -> dict[str, str]:
    overall = pd.read_csv(report / "across_datasets.csv")

    def table(kind: str, title: str, judged: bool) -> str:
        rows = [
            [
                row.question + ("" if row.scoring == "combined" else f" (`{row.scoring}`)"),
                *[row.verdict] * judged,
                f"{number(row.estimate)} [{number(row.estimate_low)}, {number(row.estimate_high)}]",
                f"{number(row.new_low)} to {number(row.new_high)}",
                row.datasets,
            ]
            for row in overall[overall["kind"] == kind].itertuples()
        ]
        return markdown([title, *["Verdict"] * judged, "Mean", "On a new dataset", "Datasets"], rows)

    return {
        "rankings": table("ranking", "Inputs", judged=False),
        "claims": table("claim", "Claim", judged=True),
    }


def screen_tables(models: pd.DataFrame) -> dict[str, str]:
    """The method was shaped on every other dataset, from the second on."""
    a_side, unshaped = models["a_side"].min(), sorted(models["dataset"].unique())[::2]
    targets = {tier: held_out_targets(models_of(tier, models), tier, a_side) for tier in TIERS}

    def row(name: str, tier: str, policy: Policy, datasets: list[str] | None = None) -> list[str]:
        chosen = targets[tier][targets[tier]["dataset"].isin(datasets or models["dataset"])]
        found = held_out_figures(chosen, policy.figure, with_models=True)
        record = found.record(policy.limits)
        decided = [
            f"{record.missed} of {record.leaky}",
            f"{record.saved} of {record.models:,} ({record.saved / record.models:.0%})",
        ]
        scores = [number(found.spearman), number(found.spearman_within_datasets), f"{found.coverage:.0%}"]
        return [name, *scores, *(decided if tier in CLEARING else [f"({cell})" for cell in decided])]

    header = ["Spearman", "Within a dataset", "Range held", "Leaky models missed", "Audits saved"]
    others = [row(f"{tier}: 11 datasets only", tier, DEFAULT_POLICY, unshaped) for tier in CLEARING]
    others += [row(f"{tier}: 5% at FPR 1%", tier, LOOSE_POLICY) for tier in CLEARING]
    return {
        "screen": markdown(["Tier", *header], (row(tier, tier, DEFAULT_POLICY) for tier in TIERS)),
        "screen-others": markdown(["Tier", *header], others),
    }


def rebuild(root: Path) -> dict[str, str]:
    table, report = str(root / "results/study.csv.xz"), root / "reports/study"
    eigenleak.build_calibration(table, root / "src/eigenleak/study/calibration/default_calibration.json", general=True)
    eigenleak.analyze_experiments(table, report, across_only=True)
    return pooled_tables(report) | screen_tables(teaching_models(load_sources([table], None)))
