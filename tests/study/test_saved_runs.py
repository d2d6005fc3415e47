import pandas as pd

from results.save import RECIPE, joined


def cohorts(*rows):
    table = pd.DataFrame(rows, columns=["cohort", "model", "precision"])
    return table.reindex(columns=["cohort", "experiment", "dataset", *RECIPE.split()]).astype("string")


def test_a_recipe_that_is_trained_again_in_another_precision_is_saved_once():
    saved = cohorts(("a", "mlp-1x8", "float32"), ("b", "mlp-2x8", "float32"), ("c", "mlp-3x8", "float32")).fillna("")
    new = cohorts(("a", "mlp-1x8", "float32"), ("d", "mlp-2x8", "bf16"))
    assert sorted(joined(saved, new)["cohort"]) == ["a", "c", "d"]


def test_estimators_that_differ_only_in_unsaved_settings_are_all_kept():
    saved, new = cohorts(("a", "random-forest", None)).fillna(""), cohorts(("b", "random-forest", None))
    assert list(joined(saved, new)["cohort"]) == ["a", "b"]
