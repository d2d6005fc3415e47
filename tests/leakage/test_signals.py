import numpy as np
import pytest

from eigenleak.leakage.membership import member_rows
from eigenleak.leakage.signals import Signals, loss_metrics, own_metrics


def test_margins_of_20_and_30_differ_though_their_probabilities_do_not():
    signals = Signals.from_logits(np.array([[20, 0], [30, 0]], np.float32), np.zeros(2, int), np.arange(1))
    assert signals.margin.tolist() == [20, 30]
    assert signals.probability.tolist() == [1, 1]


def test_accuracies_and_losses_are_on_the_models_own_split():
    logits = np.log(np.array([[0.5, 0.25, 0.25], [0.1, 0.8, 0.1], [0.6, 0.2, 0.2], [0.1, 0.1, 0.8]], np.float32))
    found = own_metrics(Signals.from_logits(logits, np.array([0, 1, 1, 2]), np.array([1, 3])))
    assert (found["train_accuracy"], found["test_accuracy"], found["generalisation_gap"]) == (1, 0.5, 0.5)
    assert found["train_loss"] == pytest.approx(-np.log(0.8))
    assert found["test_loss"] == pytest.approx(-np.log(0.5 * 0.2) / 2)


def test_shadow_free_signals_by_hand():
    found = loss_metrics(np.arange(20.0), np.array([0.0] * 8 + [19, 40]))
    assert found["loss_gap"] == pytest.approx(5.9 - 9.5)
    assert found["loss_tail_separation"] == 40 - 18.5
    assert found["loss_tnr"] == 0.1


def test_the_target_trains_on_the_split_and_each_shadow_on_as_many_from_the_pool():
    assert member_rows(0, 0, 80, 100).tolist() == list(range(80))
    draws = [member_rows(0, index, 80, 100) for index in range(1, 201)]
    assert {len(set(rows)) for rows in draws} == {80}
    assert np.bincount(np.concatenate(draws))[80:].mean() / 200 == pytest.approx(0.8, abs=0.02)
    assert not np.array_equal(member_rows(1, 1, 80, 100), draws[0])
