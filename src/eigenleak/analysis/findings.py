"""A group's results in plain words. Every sentence is built from the tables."""

from collections.abc import Mapping

import pandas as pd

from eigenleak.analysis.classifiers import MAIN_THRESHOLD
from eigenleak.analysis.metrics import AUC, GAP, LOG_ALPHA_NORM, PAPER_ATTACK, STABLE_RANK, STRICT_TPR, label
from eigenleak.reports.formats import known, number

Tables = Mapping[str, pd.DataFrame]


def paper_findings(tables: Tables) -> list[str]:
    """What the paper's own analysis shows here, beside what it showed in the paper."""
    correlations = tables["correlations"].set_index(["x", "y"])
    sentences = []
    for metric, figure in ((STABLE_RANK, AUC), (LOG_ALPHA_NORM, STRICT_TPR)):
        score = f"{PAPER_ATTACK}_{figure}"
        ours, gap = correlations.loc[(metric, score)], correlations.loc[(GAP, score)]
        if not known(ours["rho"]):
            sentences.append(f"The link between {label(metric)} and {label(figure)} is {ours['note']}.")
            continue
        if ours["p_holm"] < 0.05:
            link = f"{label(figure)} {'rises' if ours['rho'] > 0 else 'falls'} with {label(metric)}"
        else:
            link = f"No link between {label(figure)} and {label(metric)} stands out from chance"
        sentences.append(
            f"{link}: Spearman {number(ours['rho'])} over {ours['n']} targets ({_paper(ours, 'rho')}). "
            f"For the generalisation gap it is {number(gap['rho'])}."
        )
    fits = tables["regressions"].drop_duplicates(["outcome", "predictors"]).set_index(["outcome", "predictors"])
    both, gap = (fits.loc[(f"{PAPER_ATTACK}_{AUC}", name)] for name in (f"{GAP} + ln_{STABLE_RANK}", GAP))
    if known(both["r_squared"]):
        sentences.append(
            f"The gap and log stable rank together fit the AUC with R² {number(both['r_squared'])} "
            f"({_paper(both, 'r_squared')}), and the gap alone with {number(gap['r_squared'])}."
        )
    table = tables["classifiers"]
    flag = table[(table["threshold"] == MAIN_THRESHOLD) & (table["predictors"] == LOG_ALPHA_NORM)].iloc[0]
    if known(flag["roc_auc"]):
        result = f"has ROC-AUC {number(flag['roc_auc'])}, where 0.5 is chance ({_paper(flag, 'roc_auc')})"
    else:
        result = f"is {flag['note']}"
    sentences.append(f"Low log alpha-norm as a flag for a TPR@0.001 above {MAIN_THRESHOLD} {result}.")
    return sentences


def _paper(row: pd.Series, statistic: str) -> str:
    cifar10, volkert = (number(row[f"paper_{dataset}_{statistic}"]) for dataset in ("cifar10", "volkert"))
    return f"paper: {cifar10} on CIFAR-10, {volkert} on Volkert"
