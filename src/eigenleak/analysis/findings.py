"""A group's results in plain words. Every sentence is built from the tables."""

from collections.abc import Callable, Mapping

import pandas as pd

from eigenleak.analysis.classifiers import MAIN_THRESHOLD
from eigenleak.analysis.leakage import GROWTH_ATTACK
from eigenleak.analysis.metrics import (
    AUC,
    GAP,
    LOG_ALPHA_NORM,
    PAPER_ATTACK,
    SPECTRAL,
    STABLE_RANK,
    STRICT_TPR,
    label,
    regressand,
)
from eigenleak.analysis.predictors import ALL_SPECTRAL, BASELINES
from eigenleak.reports.formats import known, number, p_value, rate

Tables = Mapping[str, pd.DataFrame]


def leakage_findings(tables: Tables, attack: str, tpr: str) -> list[str]:
    """How much leaks, how the attacks compare, and whether more shadows would find more."""
    return [
        *(_range(tables["configurations"], attack, figure) for figure in (tpr, AUC)),
        *_attacks(tables["attacks"], attack, tpr),
        *_growth(tables["shadow_growth"], tpr),
    ]


def prediction_findings(tables: Tables, attack: str, tpr: str) -> list[str]:
    """Whether the spectra tell more than size and recipe do, and whether that holds on unseen models."""
    sentences = [_partials(tables["partial_correlations"])]
    for unseen in ("architectures", "datasets"):
        if (table := tables.get(f"held_out_{unseen}")) is not None:
            both = (_held_out(table, regressand(attack, figure), unseen) for figure in (tpr, AUC))
            sentences += list(dict.fromkeys(both))
    return sentences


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
            link = f"A link between {label(figure)} and {label(metric)} is not established"
        sentences.append(
            f"{link}: Spearman {number(ours['rho'])} over {ours['n']} targets, corrected p {p_value(ours['p_holm'])} "
            f"({_paper(ours, 'rho')}). The generalisation gap's Spearman is {number(gap['rho'])}."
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


def _interval(row: pd.Series, name: str, show: Callable[[float], str] = number) -> str:
    low, high = row[f"{name}_low"], row[f"{name}_high"]
    return f"{show(row[name])} [{show(low)}, {show(high)}]" if known(low) else show(row[name])


def _range(table: pd.DataFrame, attack: str, figure: str) -> str:
    rows = table[(table["attack"] == attack) & (table["figure"] == figure)].dropna(subset="mean")
    if rows.empty:
        return f"The {attack} {label(figure)} was not measured, so nothing is known about it."
    top = rows.loc[rows["mean"].idxmax()]
    extent = f"runs from {rate(rows['mean'].min())} up to" if len(rows) > 1 else "is"
    sentence = (
        f"A cohort's mean {attack} {label(figure)} {extent} {_interval(top, 'mean', rate)} ({top['configuration']})."
    )
    bounded = rows.dropna(subset=["mean_low", "chance"])
    if bounded.empty:
        return sentence
    above = (bounded["mean_low"] > bounded["chance"]).sum()
    chance = rate(rows["chance"].mean())
    return f"{sentence} Chance is {chance}, and {above} of {len(bounded)} cohorts are clearly above it."


def _attacks(table: pd.DataFrame, attack: str, tpr: str) -> list[str]:
    rows = table[table["figure"] == tpr].dropna(subset="mean").set_index("attack")
    if rows["mean"].nunique() < 2:
        return []
    best = rows["mean"].idxmax()
    sentence = f"Of {len(rows)} attacks, {best} has the highest mean {label(tpr)}, {rate(rows['mean'][best])}."
    if attack != PAPER_ATTACK and attack in rows.index and known(rows["ratio_to_lira"][attack]):
        ours, paper = rows.loc[attack], rows.loc[PAPER_ATTACK]
        sentence += (
            f" The {attack} attack finds {_interval(ours, 'ratio_to_lira')} times what the paper's scoring does."
        )
        if known(ours["repeatability"]) and known(paper["repeatability"]):
            sentence += (
                f" Two repeats of the grid rank the configurations alike with Spearman {number(ours['repeatability'])}"
                f" under it, and {number(paper['repeatability'])} under the paper's."
            )
    return [sentence]


def _growth(table: pd.DataFrame, tpr: str) -> list[str]:
    fewer = table[(table["figure"] == tpr) & (table["shadows"] < table["of_shadows"])].dropna(subset="share")
    if fewer.empty:
        return []
    # The largest count that is at most half, since 16 against 17 shadows would show no growth.
    halved = fewer[2 * fewer["shadows"] <= fewer["of_shadows"]]
    last = (fewer if halved.empty else halved).iloc[-1]
    if last["share_high"] < 1:
        reading = "It is still rising, so more shadows would probably find more."
    elif last["share_low"] >= 0.9:
        reading = "It has nearly levelled off."
    else:
        reading = "These cohorts can't tell whether it has levelled off."
    return [
        f"With {last['shadows']} shadows, the {GROWTH_ATTACK} {label(tpr)} is {_interval(last, 'share')} of its value "
        f"with all {last['of_shadows']}. {reading}"
    ]


def _partials(table: pd.DataFrame) -> str:
    spectral = table[table["x"].isin(SPECTRAL)]
    if spectral["rho"].isna().all():
        return f"Whether the spectra tell more than size and recipe is {spectral['note'].iloc[0]}."
    opening = "With parameter count, learning rate and weight decay held fixed"
    links = spectral[spectral["p_holm"] < 0.05]
    if links.empty:
        return f"{opening}, no link between a spectral metric and leakage is established."
    listed = "; ".join(f"{label(row.x)} with {label(row.y)} ({number(row.rho)})" for row in links.itertuples())
    return f"{opening}, these links remain (partial Spearman, corrected p under 0.05): {listed}."


def _held_out(table: pd.DataFrame, outcome: str, unseen: str) -> str:
    rows = table[table["outcome"] == outcome].set_index("predictor")
    spectral = rows.loc[ALL_SPECTRAL.name]
    if not known(spectral["skill"]):
        return f"Prediction from the spectra on held-out {unseen} is {spectral['note']}."
    if spectral["skill_low"] > 0:
        reading = "better than a constant"
    else:
        reading = "worse than a constant" if spectral["skill_high"] < 0 else "not clearly better than a constant"
    baselines = ", ".join(f"{each.name} {number(rows['skill'][each.name])}" for each in BASELINES.values())
    return (
        f"On held-out {unseen}, the four spectral metrics predict {label(outcome)} {reading}: "
        f"skill {_interval(spectral, 'skill')}, against {baselines}."
    )
