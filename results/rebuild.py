"""Rebuild the tables and figures of docs/results.md, and the default calibration, from the runs tables here."""

import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

import eigenleak
from eigenleak.calibration.features import TIERS
from eigenleak.calibration.fitting import usable_models
from eigenleak.config.policy import Policy
from eigenleak.reports import png_bytes
from eigenleak.reports.formats import number, rate
from eigenleak.tracking.sources import load_sources
from results.validation import held_out_verdicts, score_verdicts

ROOT = Path(__file__).parent.parent
REPORT = ROOT / "reports/scaled"
DATASETS = {"gesture": "gesture", "student": "student", "location": "location", "cifar10-jpeg": "CIFAR-10 (JPEG copy)"}
SCALED, TIGHT = ([str(ROOT / f"results/{kind}-{name}.csv.xz") for name in DATASETS] for kind in ("scaled", "tight"))
TPR = "robust_tpr_at_fpr_0.001"
POLICIES = (Policy(attack="robust", fpr=0.001, limit=0.015), Policy(attack="robust", fpr=0.01, limit=0.05))
"""The default limit first. The runs tables have no figures for `combined`."""


def markdown(header: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    header = list(header)
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in (header, ["---"] * len(header), *rows))


def by_dataset(file: str, title: str, rows: dict[str, tuple[str, str]], show=number) -> str:
    """Each row is a query on one of the report's tables, and the column to show with its interval."""
    table = pd.read_csv(REPORT / f"{file}.csv")

    def cell(name: str, query: str, column: str) -> str:
        (found,) = table[table["experiment"] == f"scaled-{name}"].query(query).to_dict("records")
        if pd.isna(found[column]):
            return "not estimable"
        ends = [show(found[key]) for key in (f"{column}_low", f"{column}_high") if key in found]
        return (
            (f"{found['verdict']}: " if "verdict" in found else "")
            + show(found[column])
            + (f" [{', '.join(ends)}]" if ends else "")
        )

    return markdown(
        [title, *DATASETS.values()], ([label, *(cell(name, *row) for name in DATASETS)] for label, row in rows.items())
    )


def study_tables() -> dict[str, str]:
    def attacks(figure: str, column: str, names: Iterable[str] = ("lira", "lira_fixed", "robust", "rmia")) -> dict:
        return {f"`{name}`": (f"attack == '{name}' and figure == '{figure}'", column) for name in names}

    def correlations(condition: str) -> dict:
        pairs = [
            (x, y) for y in ("robust_auc", TPR) for x in ("ww_stable_rank", "ww_log_alpha_norm", "generalisation_gap")
        ]
        return {
            f"`{x}`, {'AUC' if 'auc' in y else 'TPR'}": (f"x == '{x}' and y == '{y}'{condition}", "rho")
            for x, y in pairs
        }

    predictors = ("size alone", "gap alone", "loss signals", "all spectral metrics", "spectral and per-layer")
    predictors += ("spectral and per-layer, non-linear", "spectral and gap")
    held_out = {
        name: (f"predictor == '{name}' and outcome == 'ln_robust_tpr_at_fpr_0.01'", "skill") for name in predictors
    }
    claims = {
        f"{claim} (`{scoring}`)": (f"claim == '{claim}' and scoring == '{scoring}' and primary", "difference")
        for claim in pd.read_csv(REPORT / "claims.csv")["claim"].unique()
        for scoring in ("lira", "robust")
    }
    strict, loose = "tpr_at_fpr_0.001", "tpr_at_fpr_0.01"
    growth = {f"{k} shadows": (f"figure == '{strict}' and shadows == {k}", "share") for k in (4, 8, 16)}
    return {
        "loose": by_dataset("attacks", "Mean TPR at FPR 0.01", attacks(loose, "mean"), rate),
        "strict": by_dataset("attacks", "Mean TPR at FPR 0.001", attacks(strict, "mean"), rate),
        "ratio": by_dataset(
            "attacks",
            "Times `lira`, FPR 0.001",
            attacks(strict, "ratio_to_lira", ("lira_fixed", "robust", "rmia")),
            lambda v: number(v, 1),
        ),
        "repeatability": by_dataset("attacks", "Repeatability, FPR 0.001", attacks(strict, "repeatability")),
        "growth": by_dataset("shadow_growth", "Share of the TPR with 32", growth),
        "correlations": by_dataset("associations", "Spearman", correlations(" and level != 'targets'")),
        "partial": by_dataset("partial_correlations", "Partial Spearman", correlations("")),
        "claims": by_dataset("claims", "Claim", claims),
        "architectures": by_dataset("held_out_architectures", "Skill, held-out architectures", held_out),
        "datasets": by_dataset("held_out_datasets", "Skill, held-out dataset", held_out),
    }


def screening_tables(models: pd.DataFrame) -> dict[str, str]:
    def rows(verdicts: pd.DataFrame, first: str) -> Iterable[list[str]]:
        for tier in TIERS:
            s = score_verdicts(verdicts[verdicts["tier"] == tier])
            missed = f"{s['missed']:,} of {s['vulnerable']:,}"
            bound = f"{s['missed_cohorts']} of {s['vulnerable_cohorts']} (under {s['cohort_bound']:.1%})"
            caught = f"{s['vulnerable_attack_first'] / s['vulnerable']:.0%}"
            yield [
                first,
                tier,
                f"{s['coverage']:.0%}",
                missed,
                bound,
                caught,
                f"{s['saved']:.1%}" if s["saved"] else "nothing",
            ]

    columns = ["Tier", "Coverage", "Vulnerable models called `lower-priority`", "Cohorts with such a miss"]
    columns += ["Vulnerable called `attack-first`", "Attacks saved"]
    local, foreign, each = [], [], []
    for policy in POLICIES:
        name = f"{policy.limit} at FPR {policy.fpr}"
        verdicts = pd.concat(held_out_verdicts(part, policy, "model") for _, part in models.groupby("dataset"))
        local += rows(verdicts, name)
        elsewhere = held_out_verdicts(models, policy, "dataset")
        foreign += rows(elsewhere, name)
        if policy is POLICIES[0]:
            for dataset in DATASETS.values():
                own, other = (
                    [
                        score_verdicts(
                            v.query(
                                "dataset == @dataset and tier == @tier", local_dict={"dataset": dataset, "tier": tier}
                            )
                        )
                        for tier in TIERS
                    ]
                    for v in (verdicts, elsewhere)
                )
                shares = (
                    [f"{s[key]:.0%}" for s in scores]
                    for scores, key in ((own, "coverage"), (own, "saved"), (other, "coverage"))
                )
                each.append([dataset, *map(" / ".join, shares)])
    return {
        "screen-local": markdown(["Limit", *columns], local),
        "screen-foreign": markdown(["Limit", *columns], foreign),
        "screen-each": markdown(
            ["Dataset", "Coverage, own calibration", "Attacks saved", "Coverage, others' calibration"], each
        ),
    }


def overview(runs: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(11, 6), layout="constrained")
    inputs = {
        "ww_stable_rank": "Stable rank",
        "ww_log_alpha_norm": "Log alpha-norm",
        "generalisation_gap": "Generalisation gap",
    }
    outcomes = {"robust_auc": "Robust AUC", TPR: "Robust TPR at FPR 0.001"}
    means = runs.groupby(["dataset", "cohort"])[[*inputs, *outcomes]].mean()
    for row, (y, y_label) in zip(figure.subplots(2, 3, sharex="col", sharey="row"), outcomes.items(), strict=True):
        for axes, (x, x_label) in zip(row, inputs.items(), strict=True):
            for dataset, marker in zip(DATASETS.values(), "os^D", strict=True):
                axes.scatter(
                    means.loc[dataset, x], means.loc[dataset, y], s=16, marker=marker, alpha=0.75, label=dataset
                )
            axes.set(xlabel=x_label, ylabel=y_label, yscale="log" if y == TPR else "linear")
            axes.label_outer()
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    return figure


def main() -> None:
    eigenleak.analyze_experiments(SCALED, REPORT)
    eigenleak.build_calibration(SCALED + TIGHT, ROOT / "src/eigenleak/calibration/default_calibration.json")
    (ROOT / "docs/images/study.png").write_bytes(png_bytes(overview(load_sources(SCALED, None)), dpi=100))
    tables = study_tables() | screening_tables(usable_models(load_sources(SCALED + TIGHT, None), "robust"))
    page = ROOT / "docs/results.md"
    blocks = re.compile(r"<!-- ([\w-]+) -->.*?<!-- end -->", re.DOTALL)
    page.write_text(
        blocks.sub(lambda block: f"<!-- {block[1]} -->\n\n{tables[block[1]]}\n\n<!-- end -->", page.read_text())
    )


if __name__ == "__main__":
    main()
