import shutil

import pandas as pd

from results import ladder
from results.correlations import AXES, cohort_means


def test_the_rungs_have_the_same_configurations_at_their_own_widths(root):
    rungs = {title: cohort_means(runs) for title, runs in ladder.read(root).items()}
    assert [len(rungs[title]) for title in ("1/16", "1/8", "1/4")] == [44, 44, 44]
    assert all(means[AXES].equals(rungs["1/16"][AXES]) for means in rungs.values())
    # Twice the width gives four times the weights, and eight in the first layer, which has four times the pixels too.
    assert (rungs["1/4"]["parameters"] / rungs["1/8"]["parameters"]).between(4, 8).all()


def test_an_unfinished_rung_is_left_out(root, tmp_path):
    (folder := tmp_path / "results").mkdir()
    shutil.copy(root / "results/ladder-sixteenth.csv.xz", folder)
    runs = pd.read_csv(root / "results/ladder-eighth.csv.xz")
    runs[runs["cohort"] != runs["cohort"][0]].to_csv(folder / "ladder-eighth.csv.xz", index=False)
    assert list(ladder.read(tmp_path)) == ["1/16"]
