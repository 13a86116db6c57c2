import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import trapezoid
from scipy.stats import binomtest

from core.surveys.statistics import (
    compute_difference_interval,
    compute_wilson_interval,
    count_needed_trials,
)
from core.surveys.visits import list_visits
from tests.support.surveys import BLIGHT, fill_visit


@given(st.integers(1, 30_000), st.floats(0, 1))
def test_the_wilson_interval_equals_scipys(total, share):
    count = round(share * total)
    expected = binomtest(count, total).proportion_ci(method="wilson")
    assert compute_wilson_interval(count / total, total) == pytest.approx(expected, abs=1e-12)


def test_the_difference_interval_equals_newcombes_example():
    later, earlier = compute_wilson_interval(56 / 70, 70), compute_wilson_interval(48 / 80, 80)
    interval = compute_difference_interval(56 / 70, later, 48 / 80, earlier)
    assert interval == pytest.approx((0.0524, 0.3339), abs=1e-4)


@pytest.mark.parametrize(("share", "total", "expected"), [(0.5, 20, 73), (0, 5, 11), (0.5, 200, 0)])
def test_the_needed_count_is_the_least_that_narrows_the_interval(share, total, expected):
    assert count_needed_trials(share, total) == expected
    assert np.ptp(compute_wilson_interval(share, total + expected)) <= 0.2


def test_an_affected_leaf_counts_without_its_disease_and_a_cat_not_at_all(survey):
    fill_visit(survey, severity=10, blight=3, affected=2, healthy=5, cat=1)
    fields = list_visits(survey)[0].to_dict()
    assert (fields["photo_count"], fields["assessed_count"], fields["affected_count"]) == (
        11,
        10,
        5,
    )
    assert (fields["incidence"], fields["severity"], fields["trend"]) == (0.5, 5, None)
    assert [(f["finding"], f["incidence"]) for f in fields["findings"]] == [
        (BLIGHT, 0.3),
        ("affected", 0.2),
    ]


def test_trend_and_area_follow_each_plots_own_visits(survey):
    for day, sick in ((10, 18), (0, 2), (7, 3)):
        fill_visit(survey, "B", day, severity=20, blight=sick, healthy=20 - sick)
    fill_visit(survey, "A", 3, cat=1)
    empty, *visits = list_visits(survey)
    assert (empty.incidence, empty.severity, empty.audpc, empty.needed_count) == (
        None,
        None,
        None,
        93,
    )
    assert [visit.trend for visit in visits] == [None, "unclear", "rising"]
    assert visits[-1].audpc == pytest.approx(trapezoid([2, 3, 18], [0, 7, 10]))
    assert visits[-1].incidence_audpc == pytest.approx(trapezoid([10, 15, 90], [0, 7, 10]))
