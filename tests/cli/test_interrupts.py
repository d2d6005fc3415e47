import signal
import time

import pytest

from eigenleak.cli.interrupts import insistent_interrupts


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_an_interrupt_that_a_finaliser_swallows_comes_again():
    class Swallows:
        def __del__(self):
            signal.raise_signal(signal.SIGTERM)

    steps = []
    with pytest.raises(KeyboardInterrupt), insistent_interrupts():
        Swallows()
        steps.append("went on")
        time.sleep(30)
    assert steps == ["went on"]


def test_a_slow_clean_up_is_left_to_finish_and_no_timer_outlives_it():
    steps = []
    with pytest.raises(KeyboardInterrupt), insistent_interrupts():
        try:
            signal.raise_signal(signal.SIGTERM)
        finally:
            time.sleep(0.6)
            steps.append("cleaned")
    assert (steps, signal.getitimer(signal.ITIMER_REAL)) == (["cleaned"], (0, 0))
