import pytest

from eigenleak.calibration.fitting import fit_calibration, usable_models
from eigenleak.errors import InputError
from eigenleak.tracking.sources import load_sources


@pytest.fixture(scope="module")
def models(root):
    return usable_models(load_sources([str(root / "results/tight-gesture.csv.xz")], None), "robust")


def test_seeds_of_one_configuration_count_once(models):
    seeds = models.assign(cohort=models["cohort"] + (models["member"] % 11).astype(str), seed=models["member"] % 11)
    assert fit_calibration(seeds, "robust") == fit_calibration(models, "robust")
    with pytest.raises(InputError, match="these runs have 1"):
        fit_calibration(seeds[:33], "robust")


def test_a_calibration_on_doubtful_data_only_ranks(models):
    assert fit_calibration(models, "robust").ranks_only is None
    assert "rows repeat" in fit_calibration(models.assign(doubt="9% of the rows repeat"), "robust").ranks_only
