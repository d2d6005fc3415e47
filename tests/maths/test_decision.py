from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit

from eigenleak.maths.attacks import all_attacks
from eigenleak.maths.deciding.adequacy import Look, grown, looks
from eigenleak.maths.deciding.decision import Decision, Limits, Weakness
from eigenleak.maths.deciding.groups import groups_of
from eigenleak.maths.deciding.pooled import PooledThreshold
from eigenleak.maths.deciding.rule import INCONCLUSIVE, NOT_SHOWN, OVER
from eigenleak.maths.deciding.staging import goes_on, passes_over, shadows_needed
from eigenleak.maths.membership import Design
from eigenleak.maths.moments import Observations
from eigenleak.maths.scoring import score_cohort
from eigenleak.maths.signals import Signals

RECORDS = 2000
DESIGN = Design("folds", 0, 1600, RECORDS)
LIMITS = Limits(fpr=0.001, limit=0.015, subgroup_limit=0.045)
TIGHT, NEAR, LEAKY = 0.1, 0.8, 2.0


@pytest.fixture(scope="module")
def cohort(simulate):
    return lambda gain, models=65: simulate(0, models, RECORDS, gain, design=DESIGN)


def look_at(signals, look, limits=LIMITS, design=DESIGN, **more):
    models = look.shadows + 1
    return Decision(Observations(signals[:models], design.blocks(range(models))), limits, look, **more)


def audit(signals, design=DESIGN, **more):
    decision = None
    for look in looks(design):
        if decision and passes_over(decision, look):
            continue
        if not goes_on(decision := look_at(signals, look, design=design, **more)):
            return decision


def with_margins(signals, margin):
    return replace(signals, margin=margin, probability=expit(margin).astype(np.float32), correct=margin > 0)


def with_own_margins(signals, own):
    return with_margins(signals, np.vstack([own, signals.margin[1:]]))


def test_the_pooled_threshold_by_hand():
    # Nine non-members score 1 to 9, so an FPR of 0.25 is rank 2.5: half-way between the thresholds 8 and 7.
    scores, member = np.array([[*range(1, 10), 0, 7.5, 8.5, 10]]), np.array([[False] * 9 + [True] * 4])
    assert PooledThreshold(scores, member, 0.25).share() == pytest.approx(2.5 / 4)
    # At 0.02 it is rank 0.2: a fifth of the guesses above the highest non-member are kept.
    assert PooledThreshold(scores, member, 0.02).share() == pytest.approx(0.2 / 4)


@given(st.integers(2, 400), st.sampled_from([0.001, 0.01, 0.2]))
def test_scores_that_are_all_tied_read_the_fpr_exactly(units, fpr):
    member = np.tile(np.arange(units) % 2 == 0, (3, 1))
    found = PooledThreshold(np.zeros(member.shape), member, fpr).tpr(0.025)
    assert found.value == pytest.approx(fpr)
    assert found.low <= fpr <= found.high


@pytest.mark.parametrize("units", [100, 1000, 4000])
def test_the_pooled_interval_covers_a_known_tpr(units):
    random, member = np.random.default_rng(0), np.tile(np.arange(units) >= units // 5, (9, 1))
    truth = stats.norm.sf(stats.norm.isf(0.001) - 1.5)
    draws = (random.normal(size=member.shape) + 1.5 * member for _ in range(100))
    found = [PooledThreshold(scores, member, 0.001).tpr(0.025) for scores in draws]
    assert np.mean([each.low <= truth <= each.high for each in found]) >= 0.93
    assert np.median([each.high for each in found]) < (10 if units == 100 else 2.5) * truth


@pytest.mark.parametrize("attack", all_attacks())
def test_models_that_learnt_nothing_read_the_fpr_under_folds(cohort, attack):
    signals = cohort(0, 40)
    scores = all_attacks()[attack].score(Observations(signals, DESIGN.blocks(range(40))))
    assert PooledThreshold(scores, signals.member, 0.01).share() == pytest.approx(0.01, rel=0.25)


@pytest.mark.parametrize(("gain", "outcome"), [(TIGHT, NOT_SHOWN), (LEAKY, OVER)])
def test_a_clear_case_is_decided_within_25_shadows(cohort, gain, outcome):
    decision = audit(cohort(gain))
    assert decision.outcome == outcome
    assert decision.shadows < 25


def test_a_model_at_the_limit_stops_at_64_shadows_undecided(cohort):
    signals = cohort(NEAR)
    at_limit = replace(LIMITS, limit=look_at(signals, Look(64)).recipe.value)
    decision = audit(signals, limits=at_limit)
    assert decision.outcome == INCONCLUSIVE
    assert decision.shadows == 64
    assert shadows_needed(decision) is None


def test_a_leak_that_only_ample_shadows_find_is_not_cleared_by_few(cohort):
    limits = replace(LIMITS, limit=look_at(cohort(NEAR), Look(64)).recipe.low)
    early = look_at(cohort(NEAR), Look(14), limits)
    assert grown(early.recipe, a_side=2) < limits.limit < early.overall.high


def test_the_shadows_that_it_asks_for_do_decide(cohort):
    signals = cohort(0.2)
    early = look_at(signals, Look(9))
    assert early.outcome == INCONCLUSIVE
    assert look_at(signals, Look(DESIGN.whole_blocks(2 * shadows_needed(early)))).outcome == NOT_SHOWN


@pytest.mark.parametrize("change", [lambda m: m + 3, lambda m: m - 3, lambda m: 2 * m, lambda m: m / 2])
@pytest.mark.parametrize(("gain", "wrong"), [(TIGHT, OVER), (LEAKY, NOT_SHOWN)])
def test_a_shifted_or_rescaled_model_is_flagged_and_never_judged_wrongly(cohort, change, gain, wrong):
    signals = cohort(gain, 40)
    decision = audit(with_own_margins(signals, change(signals.margin[0])))
    assert decision.outcome != wrong
    assert Weakness.MISMATCH in decision.doubts


def test_a_model_whose_non_members_pass_the_threshold_is_read_at_its_own(cohort):
    signals = cohort(0.35)
    own = signals.margin[0] + 4 * (np.arange(RECORDS) % 10 == 0)
    decision = look_at(with_own_margins(signals, own), Look(39))
    assert decision.shifted
    assert decision.basis == "own"
    assert decision.outcome != OVER


def test_a_leaky_model_is_not_cleared_by_tight_shadows(cohort):
    decision = audit(with_own_margins(cohort(TIGHT), cohort(LEAKY).margin[0]))
    assert decision.outcome != NOT_SHOWN


def test_a_confounded_split_is_judged_by_the_shadows_alone(cohort):
    assert audit(cohort(LEAKY), confounded=True).outcome == OVER
    assert look_at(cohort(TIGHT), Look(39), confounded=True).outcome == INCONCLUSIVE


def test_tied_scores_never_clear_a_model_early(cohort):
    signals = cohort(0)
    # As an unpruned tree: right on every member, and on a non-member as often as that record is easy.
    right = signals.member | (signals.margin > 0)
    tree = replace(with_margins(signals, np.where(right, 4.6, -4.6)), resolution=np.ones((65, 1)))
    generous = replace(LIMITS, limit=0.5, subgroup_limit=1)
    assert look_at(tree, Look(19), generous).doubts == [Weakness.TIED]
    assert audit(tree, limits=generous).shadows == 64


def test_too_few_shadows_clear_nothing(cohort):
    decision = look_at(cohort(0), Look(6), replace(LIMITS, limit=0.9))
    assert Weakness.FEW_SHADOWS in decision.doubts
    assert decision.overall.high == 1


def test_naming_a_weak_attack_hides_nothing(cohort):
    decision = audit(cohort(LEAKY), limits=replace(LIMITS, attack="loss"))
    assert decision.outcome == OVER
    assert decision.attack == "combined"


def test_by_person_a_little_from_each_row_adds_up(simulate):
    people = np.arange(8000) // 8
    design = Design("folds", 0, 6400, 8000, people)
    signals = simulate(0, 40, 8000, 0.45, design=design)
    by_row = look_at(signals, Look(39), design=design)
    by_person = look_at(replace(signals, person=np.tile(people, (40, 1))), Look(39), design=design)
    assert by_person.members == 800
    assert by_person.outcome == OVER
    assert by_row.overall.value < by_person.overall.value / 3


@pytest.fixture(scope="module")
def memorised(cohort):
    """A tight cohort, but for the 1% of records that every model gets wrong unless it trained on them."""
    rare, signals = np.arange(RECORDS) % 100 == 0, cohort(0, 260)
    labelled = replace(signals, label=np.tile(rare.astype(int), (260, 1)))
    return with_margins(labelled, signals.margin - np.where(rare & ~signals.member, 12, 0))


def test_a_memorised_rare_class_is_over_the_limit_though_the_whole_is_under(memorised):
    limits = replace(LIMITS, limit=0.03, subgroup_limit=0.09)
    decision = audit(memorised, limits=limits, groups=groups_of("class", memorised.label[0], ["common", "rare"]))
    later = look_at(memorised, Look(39), limits)
    assert later.overall.high < limits.limit
    assert decision.outcome == OVER
    assert [group.name for group in decision.groups_over] == ["rare"]
    assert later.exposure.count == 16


@pytest.mark.parametrize(("limit", "outcome"), [(0.3, OVER), (0.95, INCONCLUSIVE)])
def test_few_shadows_show_the_rare_class_over_a_low_limit_and_leave_a_high_one_in_doubt(memorised, limit, outcome):
    groups = groups_of("class", memorised.label[0], ["common", "rare"])
    decision = look_at(memorised, Look(19), replace(LIMITS, limit=0.1, subgroup_limit=limit), groups=groups)
    assert (Weakness.GROUP in decision.doubts, decision.outcome) == (outcome == INCONCLUSIVE, outcome)


def test_many_harmless_groups_are_cleared_on_their_bounds_and_so_is_a_tiny_one(cohort):
    codes = np.arange(RECORDS) % 40
    codes[:2] = 40
    decision = audit(cohort(TIGHT, 260), groups=groups_of("site", codes, list(map(str, range(41)))))
    assert decision.outcome == NOT_SHOWN
    assert all(group.tpr.low <= group.tpr.value <= group.tpr.high < LIMITS.subgroup_limit for group in decision.groups)
    assert decision.exposure.count == 0


def test_a_sweep_logs_the_worst_class_and_the_audits_figure(memorised):
    _, figures = score_cohort(memorised[:30], DESIGN.blocks(range(30)))
    assert figures["cohort_worst_class_tpr_at_fpr_0.01"] > 0.95
    assert figures["cohort_worst_class_tpr_at_fpr_0.001_projected"] == 1
    assert figures["cohort_pooled_tpr_at_fpr_0.01"] == pytest.approx(0.02, abs=0.004)


def test_a_regression_is_decided_from_its_residuals():
    random, targets = np.random.default_rng(0), np.random.default_rng(1).normal(size=RECORDS)

    def model(index, pull):
        pulled = pull * np.isin(np.arange(RECORDS), DESIGN.rows(index))
        return Signals.from_values(pulled * targets + random.normal(0, 0.2, RECORDS), targets, DESIGN.rows(index))

    for pull, outcome in ((0.6, OVER), (0.01, NOT_SHOWN)):
        assert audit(Signals.stack([model(index, pull) for index in range(65)])).outcome == outcome


@pytest.mark.parametrize(("rows", "first", "last"), [(500, 9, 259), (900, 19, 259), (990, 199, 299), (999, 259, 259)])
def test_the_stages_fill_whole_blocks_and_share_the_risk(rows, first, last):
    stages = looks(Design("folds", 0, rows, 1000))
    assert stages[0].shadows == first
    assert stages[-1].shadows == last
    assert stages[-1].most_shadows == 0
    assert not (stages[0].is_optional or stages[-1].is_optional)
    counts = np.array([stage.shadows for stage in stages])
    steps = np.random.default_rng(0).normal(size=(50_000, len(counts))) * np.sqrt(np.diff(counts, prepend=0))
    errs = steps.cumsum(1) / np.sqrt(counts) > stats.norm.isf([stage.risk for stage in stages])
    assert errs.any(1).mean() < 0.052


def test_an_early_stage_is_taken_only_where_it_is_likely_to_decide(cohort):
    first, second, *_ = looks(DESIGN)
    assert not passes_over(look_at(cohort(0), first), second)
    assert passes_over(look_at(cohort(NEAR), first), second)
    assert audit(cohort(0)).shadows == 14


@pytest.mark.parametrize("gap", [0, 1.5, 3])
def test_the_extrapolated_lower_end_holds_for_normal_scores_and_beats_dropping_guesses(gap):
    random, member = np.random.default_rng(0), np.tile(np.arange(20) >= 4, (24, 1))
    found = [PooledThreshold(random.normal(size=member.shape) + gap * member, member, 0.001) for _ in range(60)]
    lows = np.array([each.extrapolated_low(0.025) for each in found])
    assert (lows > stats.norm.sf(stats.norm.isf(0.001) - gap)).mean() <= 0.1
    assert not gap or np.median(lows) > 2 * np.median([each.tpr(0.025).low for each in found])


def test_an_audit_stops_at_39_where_only_a_tiny_group_is_in_doubt_and_no_number_would_tell(cohort):
    signals, groups = cohort(0), groups_of("class", (np.arange(RECORDS) < 1).astype(int), ["common", "rare"])
    nudged = with_margins(signals, signals.margin - 1.5 * ((np.arange(RECORDS) < 1) & ~signals.member))
    decision = audit(nudged, groups=groups)
    assert (decision.outcome, decision.doubts, decision.shadows) == (INCONCLUSIVE, [Weakness.GROUP], 39)


def with_memorised(signals, records):
    return with_margins(signals, signals.margin - 10 * ((np.arange(RECORDS) < records) & ~signals.member))


@pytest.mark.parametrize(("limit", "outcome"), [(None, NOT_SHOWN), (3, NOT_SHOWN), (2, OVER)])
def test_the_count_of_exposed_members_decides_only_against_its_own_limit(cohort, limit, outcome):
    decision = audit(with_memorised(cohort(0), 3), limits=replace(LIMITS, exposed_limit=limit))
    assert np.flatnonzero(decision.exposure.exposed).tolist() == [0, 1, 2]
    assert (decision.outcome, decision.is_under_limit) == (outcome, outcome == NOT_SHOWN)


@pytest.mark.parametrize("size", [1, 2, 5, 12])
@pytest.mark.parametrize("limits", [Limits(0.001, 0.1, 0.3), Limits(0.01, 0.1, 0.3)])
def test_a_memorised_class_of_any_size_is_measured_and_never_cleared(simulate, size, limits):
    groups = groups_of("class", (np.arange(RECORDS) < size).astype(int), ["common", "rare"])
    signals = with_memorised(simulate(1, 20, RECORDS, TIGHT, design=DESIGN), size)
    decision = look_at(signals, Look(19), limits, groups=groups)
    assert not decision.mismatched
    assert decision.overall.high < limits.limit
    assert not decision.is_under_limit
    assert [group.name for group in decision.groups_over + decision.groups_in_doubt] == ["rare"]
    assert decision.groups[1].tpr.value > 0.8


def test_a_group_whose_estimate_is_under_its_limit_is_not_cleared_while_its_bound_is_over(cohort):
    groups = groups_of("site", np.arange(RECORDS) % 2, ["even", "odd"])
    first = look_at(cohort(NEAR), Look(64), Limits(0.001, 0.5, 1), groups=groups)
    limit = 1.2 * max(group.tpr.value for group in first.groups)
    assert look_at(cohort(NEAR), Look(64), Limits(0.001, 0.5, limit), groups=groups).doubts == [Weakness.GROUP]


def test_the_estimate_is_not_dragged_down_by_one_models_drift_and_is_the_mean_of_its_groups(cohort):
    signals, groups = cohort(0.35, 20), groups_of("site", np.arange(RECORDS) % 2, ["even", "odd"])
    plain = look_at(signals, Look(19), Limits(0.01, 0.05, 0.15), groups=groups)
    drifted = plain.by("drifted", plain.scores - (np.arange(20) == 0)[:, None])
    assert drifted.found < drifted.recipe.low
    assert drifted.overall.low < drifted.overall.value == drifted.recipe.value
    assert np.mean([group.tpr.value for group in drifted.groups]) == pytest.approx(drifted.overall.value, rel=0.1)


def test_a_model_that_gives_away_more_than_any_shadow_has_its_own_figure_in_its_groups_too(cohort):
    signals, groups = cohort(0.35, 20), groups_of("site", np.arange(RECORDS) % 2, ["even", "odd"])
    plain = look_at(signals, Look(19), Limits(0.01, 0.5, 1), groups=groups)
    worse = plain.by(
        "worse", plain.scores + 9 * (signals.member & (np.arange(RECORDS) < 320) & (np.arange(20) == 0)[:, None])
    )
    assert worse.overall.value == worse.found > 0.2
    assert np.mean([group.tpr.value for group in worse.groups]) == pytest.approx(worse.found, rel=0.1)


def test_members_that_only_another_attack_picks_are_exposed_to_that_attacker_alone(cohort):
    signals = cohort(0, 20)
    predictions, quoted = look_at(signals, Look(19)), signals.member & (np.arange(RECORDS) < 15)
    assert predictions.exposure.count == 0
    assert predictions.by("joint", predictions.log_ratio + 9 * quoted).exposure.count == 15


def test_a_regression_exposes_the_people_whose_residuals_vanish_from_either_side():
    random, people = np.random.default_rng(0), np.arange(RECORDS) // 2
    design, targets = replace(DESIGN, people=people), np.where(people < 3, 5.0, 0) * (-1) ** np.arange(RECORDS)

    def model(rows):
        predictions = targets * np.isin(np.arange(RECORDS), rows) + random.normal(0, 0.2, RECORDS)
        return Signals.from_values(predictions, targets, rows, people)

    decision = look_at(Signals.stack([model(design.rows(index)) for index in range(20)]), Look(19), design=design)
    assert np.flatnonzero(decision.exposure.exposed).tolist() == [0, 1, 2]
