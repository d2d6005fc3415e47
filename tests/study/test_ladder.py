from results import ladder
from results.correlations import cohort_means


def test_the_rungs_are_compared_on_the_same_configurations_at_their_own_widths(root):
    begun = ladder.read(root)
    rungs = {title: cohort_means(runs) for title, runs in ladder.shared(begun).items()}
    assert {len(means) for means in rungs.values()} == {min(runs["cohort"].nunique() for runs in begun.values())}
    # Twice the width gives four times the weights, and eight in the first layer, which has four times the pixels too.
    assert (rungs["1/4"]["parameters"] / rungs["1/8"]["parameters"]).between(4, 8).all()
