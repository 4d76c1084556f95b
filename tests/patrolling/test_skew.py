from datetime import UTC, datetime, timedelta

import duckdb
import numpy as np
import pytest
from scipy import stats

from rootcase.cases.models.alarm import Alarm, Unchecked
from rootcase.patrolling.detectors.skew import columns as skew
from rootcase.patrolling.detectors.skew.divergence import by_chance, common_bins, kl, psi
from rootcase.patrolling.series import Distribution, Profiled, Series
from support.nodes import source

TRAINED = datetime(2025, 3, 1, tzinfo=UTC)
LATER = TRAINED + timedelta(days=30)


def detect(before, after, rows=5000, **options):
    profiles = (Profiled(TRAINED, rows, {"x": before}), Profiled(LATER, rows, {"x": after}))
    return list(skew.detect(Series("urn", "t", profiles=profiles), TRAINED, ["X"], **options))


def histogram(values, bins):
    heights, edges = np.histogram(values, bins)
    return Distribution(boundaries=tuple(edges.tolist()), heights=tuple(heights.tolist()))


def test_psi_and_kl_match_scipy():
    random = np.random.default_rng(1)
    for _ in range(150):
        p, q = random.integers(0, 500, (2, random.integers(2, 30))) * (random.random(1) + 0.1) + 1e-9
        p[random.integers(len(p))] *= random.integers(2)
        a, b = (np.maximum(each / each.sum(), 0.001) for each in (p, q))
        assert kl(p, q) == pytest.approx(stats.entropy(a, b), abs=1e-12)
        assert psi(p, q) == pytest.approx(stats.entropy(a, b) + stats.entropy(b, a), abs=1e-12)
        assert psi(p, q) == pytest.approx(psi(q, 7 * p))
        assert psi(p, p) == 0


@pytest.mark.parametrize("weights", [[0, 0], [-1, 2], [float("nan"), 1], [1, 2, 3]])
def test_what_is_no_distribution_over_the_same_bins_is_refused(weights):
    with pytest.raises(ValueError):
        psi(weights, [1, 1])


def test_unlike_bins_give_the_psi_of_the_true_distributions():
    random = np.random.default_rng(2)
    for _ in range(40):
        shift = random.uniform(0, 1)
        before = histogram(random.normal(0, 1, 50_000), random.integers(15, 40))
        after = histogram(random.normal(shift, 1, 50_000), random.integers(15, 40))
        bins = common_bins(before, after, (50_000, 50_000))
        p, q = (np.diff(stats.norm.cdf([-np.inf, *bins.cuts, np.inf], mean)) for mean in (0, shift))
        assert bins.kl == pytest.approx(stats.entropy(q, p), rel=0.1, abs=0.005)
        assert bins.psi == pytest.approx(stats.entropy(p, q) + stats.entropy(q, p), rel=0.1, abs=0.01)


def test_the_allowance_for_chance_is_a_far_quantile_of_chi_squared():
    for bins in (2, 5, 20):
        assert 1e-5 < stats.chi2.sf(by_chance(bins, 2, 2), bins - 1) < 5e-5


def test_an_outlier_that_moves_every_boundary_is_no_drift_but_a_new_unit_is():
    values = np.random.default_rng(3).lognormal(3, 1, 5000)
    assert detect(histogram(values, 10), histogram([*values, 1e6], 10)) == []
    assert isinstance(detect(histogram(values, 10), histogram(values * 100, 10))[0], Alarm)


def test_small_samples_do_not_alarm():
    random = np.random.default_rng(4)
    for rows in [5, 30, 100, 150] * 50:
        before, after = (histogram(random.normal(0, 1, rows), 10) for _ in range(2))
        assert [type(each) for each in detect(before, after, rows)] == [Unchecked] * (rows < 100)


def test_values_that_trade_places_at_the_end_of_a_cut_list_are_no_drift():
    before = Distribution(distinct=40, frequencies={"a": 2000, "b": 500})
    assert detect(before, Distribution(distinct=40, frequencies={"a": 2000, "c": 500})) == []


def test_a_private_column_is_never_quoted():
    before = Distribution(frequencies={"canary": 900, "b": 100})
    after = Distribution(frequencies={"canary": 100, "b": 500, "c": 400})
    (hidden,) = detect(before, after, node=source("t", "x"))
    (shown,) = detect(before, after, private=lambda _: False)
    assert "canary" not in hidden.model_dump_json()
    assert "'canary' went from 90% to 10%" in shown.summary


@pytest.mark.parametrize(
    ("before", "after", "healthy", "drifted"),
    [
        (Distribution(nulls=0), Distribution(nulls=0.5), "i", "nullif(i % 2, 0)"),
        (histogram(range(100), 10), histogram(range(60, 160), 7), "i", "i + 60"),
        (Distribution(frequencies={"o'k": 900}), Distribution(frequencies={"no": 900}), "'o''k'", "'no'"),
    ],
)
def test_the_invariant_holds_on_the_training_data_alone(before, after, healthy, drifted):
    (alarm,) = detect(before, after, private=lambda _: False, node=source("t", "x"))
    with duckdb.connect() as db:
        db.execute("attach ':memory:' as db; create schema db.raw")
        for value, broken in ((healthy, 0), (drifted, 1)):
            db.execute(f"create or replace table db.raw.t as select {value} as x from range(100) r(i)")
            assert len(db.execute(alarm.invariant.sql).fetchall()) == broken


@pytest.mark.parametrize(
    ("times", "trained", "why"),
    [
        ([], TRAINED, "it has no profile."),
        ([TRAINED, LATER], None, "when the model was trained"),
        ([LATER, LATER], TRAINED, "from the time of training"),
        ([TRAINED], TRAINED, "since training"),
        ([TRAINED, LATER], TRAINED, "no histogram"),
    ],
)
def test_what_cannot_be_checked_says_why(times, trained, why):
    profiles = tuple(Profiled(at, 5000, {"x": Distribution()}) for at in times)
    (found,) = skew.detect(Series("urn", "t", profiles=profiles), trained)
    assert "could not be checked" in found.reason and why in found.reason
