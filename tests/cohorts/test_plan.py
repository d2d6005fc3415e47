import numpy as np

from eigenleak.cohorts.chunks import member_of
from eigenleak.cohorts.plan import plan_cohorts
from eigenleak.config.sweep import SweepConfig
from eigenleak.data.pools import Draw, Pools
from eigenleak.data.records import Records
from eigenleak.training.draws import epoch_orders
from eigenleak.training.hardware import Hardware


def test_identities_and_draws_stay_as_stored_cohorts_know_them():
    """If this fails, users' finished cohorts would be retrained, or joined by shadows of another kind."""
    records = Records("r", np.arange(40, dtype=np.uint8).reshape(10, 4), np.arange(10) % 2, ("a", "b"))
    config = SweepConfig(name="n", dataset={"source": "digits"}, train={"model": "mlp-1x8", "precision": "float32"})
    (cohort,) = plan_cohorts(config, pools := Pools(records), Hardware.cpu())
    member = member_of(pools[Draw(0, 1, 0)], 0, 1)
    found = cohort.identity, cohort.tags["series"], next(epoch_orders(member)).tolist()
    assert found == ("a1f07a159ff18f57", "151be362bb7f1f71", [3, 1, 0, 7, 8, 9, 4, 2])
