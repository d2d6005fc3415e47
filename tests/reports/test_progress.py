import logging
import re

from eigenleak.reports.progress import Tracker


def test_time_left_is_given_only_once_enough_is_done_to_tell(caplog):
    with caplog.at_level(logging.INFO, "eigenleak"), Tracker(1000) as tracker:
        for work in (0, 1, 499):
            tracker.advance(work)
            tracker.say("cohort", "scored")
    assert caplog.messages[:2] == ["cohort: scored; time left not yet known"] * 2
    assert re.fullmatch(r"cohort: scored; about \d+ s left", caplog.messages[2])
