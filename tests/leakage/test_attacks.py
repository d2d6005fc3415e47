import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from eigenleak.leakage.attacks import all_attacks, offline, rmia, rmia_offline, robust, scaled
from eigenleak.leakage.crosscheck import run_sacroml
from eigenleak.leakage.moments import Evidence, leave_one_out
from eigenleak.leakage.roc import Roc, chance_tpr
from eigenleak.leakage.scoring import score_cohort
from eigenleak.leakage.signals import Signals

every_attack = pytest.mark.parametrize("attack", all_attacks().values(), ids=list(all_attacks()))


def test_leave_one_out_equals_the_direct_statistics(simulate):
    signals = simulate(0, models=6, records=40, members=0.5)
    found = leave_one_out(signals.margin + 1e6, signals.member)
    for model, record in np.ndindex(6, 40):
        others = np.delete(signals.margin[:, record], model)[np.delete(signals.member[:, record], model)]
        expected = (len(others), others.mean() + 1e6, others.var() * len(others)) if len(others) else (0, 0, 0)
        at = model, record
        assert (found.count[at], found.mean[at], found.squares[at]) == pytest.approx(expected, rel=1e-12, abs=1e-7)


def test_the_robust_offline_and_rmia_scores_follow_their_formulas(simulate):
    signals = simulate(0, records=60, members=0.5)
    x, shadows, member = signals.margin[4], np.delete(signals.margin, 4, 0), np.delete(signals.member, 4, 0)

    def fitted(side):
        values = np.ma.array(shadows, mask=~side)
        n, squares = side.sum(0), values.var(0) * side.sum(0)
        df = n - 1 + 8
        return df, values.mean(0), np.sqrt((squares + 8 * squares.sum() / (n - 1).sum()) / df * (1 + 1 / n))

    inside, outside, evidence = fitted(member), fitted(~member), Evidence(signals)
    np.testing.assert_allclose(robust.score(evidence)[4], stats.t.logpdf(x, *inside) - stats.t.logpdf(x, *outside))
    np.testing.assert_allclose(offline.score(evidence)[4], (x - outside[1]) / outside[2])
    p_in, p_out = (np.ma.array(expit(shadows), mask=~side).mean(0) for side in (member, ~member))
    np.testing.assert_allclose(np.exp(rmia.score(evidence)[4]), expit(x) / ((p_in + p_out) / 2))
    np.testing.assert_allclose(np.exp(rmia_offline.score(evidence)[4]), expit(x) / ((1.3 * p_out + 0.7) / 2))


@pytest.mark.parametrize(("attack", "scale", "model"), [("lira", 1, 0), ("lira", 8, 5), ("lira_fixed", 8, 0)])
def test_lira_equals_sacro_ml_also_where_probabilities_saturate(simulate, tmp_path, attack, scale, model):
    signals = simulate(1, models=13, records=2200, scale=scale, members=0.5)
    ours = score_cohort(signals)[0][model].metrics
    first = Signals.stack([signals[index] for index in np.roll(range(13), -model)])
    theirs = run_sacroml(first, tmp_path / "out", fix_variance=attack == "lira_fixed")
    assert {name: ours[f"{attack}_{name}"] for name in theirs} == pytest.approx(theirs, abs=1e-4)
    assert "LiRA Attack" in next(iter(json.loads((tmp_path / "out/report.json").read_text())))
    assert (tmp_path / "out/report.pdf").read_bytes().startswith(b"%PDF")
    assert not list(tmp_path.rglob("*.pkl"))


@every_attack
def test_the_attacked_models_own_membership_never_enters_its_scores(simulate, attack):
    signals = simulate(2, records=300, scale=6)
    flipped = signals.member.copy()
    flipped[7] ^= True
    before, after = (attack.score(Evidence(each)) for each in (signals, replace(signals, member=flipped)))
    np.testing.assert_array_equal(before[7], after[7])


@pytest.mark.parametrize("scale", [1, 0], ids=["random outputs", "constant outputs"])
def test_models_that_learnt_nothing_read_as_chance_in_every_attack(simulate, scale):
    _, cohort = score_cohort(simulate(3, models=33, records=5000, gain=0, scale=scale))
    for name in all_attacks():
        assert cohort[f"cohort_{name}_auc"] == pytest.approx(0.5, abs=0.01)
        for fpr in (0.001, 0.01):
            found = cohort[f"cohort_{name}_tpr_at_fpr_{fpr}"]
            # Tied scores can only read lower.
            assert scale * 0.5 * chance_tpr(1000, fpr) <= found <= 1.5 * chance_tpr(1000, fpr)


def test_leaky_models_are_found_by_every_attack_and_more_shadows_find_more(simulate):
    _, cohort = score_cohort(simulate(3, gain=2))
    assert all(cohort[f"cohort_{name}_auc_low"] > 0.6 for name in all_attacks())
    growth = [cohort[f"cohort_robust_auc_with_{shadows}_shadows"] for shadows in (2, 4, 8)]
    assert growth == sorted(growth)
    assert growth[-1] < cohort["cohort_robust_auc"]


def test_a_record_with_no_out_shadow_is_counted_and_scores_moderately(simulate):
    signals = simulate(4, models=33, members=0.5)
    signals.member[:, 0] = True
    assert abs(robust.score(Evidence(signals))[0, 0]) < 3
    assert score_cohort(signals)[0][0].records_without_out_shadow == 1


@every_attack
def test_two_shadows_give_finite_scores(simulate, attack):
    assert np.isfinite(attack.score(Evidence(simulate(5, models=3, records=10, scale=500)))).all()


def test_the_scaled_attack_is_blind_to_doubled_logits(simulate):
    signals = simulate(6, gain=2)
    doubled = replace(signals, margin=signals.margin * np.array([2] + [1] * 16)[:, None])

    def auc(attack, cohort):
        return Roc(attack.score(Evidence(cohort))[0], cohort.member[0]).auc_with_variance()[0]

    assert auc(scaled, doubled) == pytest.approx(auc(scaled, signals))
    assert auc(robust, doubled) < auc(scaled, doubled) - 0.03
