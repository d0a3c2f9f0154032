"""Steady speeds, modelled deviations, intervals and verdicts."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tables import made_up

from loaderbench.analysis.statistics.drift import corrected_speeds
from loaderbench.analysis.statistics.estimates import Estimate
from loaderbench.analysis.statistics.noise import modelled_deviations
from loaderbench.analysis.tables.summary import comparisons, summary

SLICED = {"method": 2, "sliced": True, "passes": 3, "pass_deviation": 0.035}
OPPOSITE = {"faster": "slower", "slower": "faster", "equivalent": "equivalent", "undecided": "undecided"}


def ratio(top, bottom, deviation):
    return Estimate.of(top, [deviation]).over(Estimate.of(bottom, [deviation]))


@pytest.mark.parametrize(
    ("top", "bottom", "deviation", "verdict"),
    [
        ([80], [100], 0.036, "slower"),
        ([80], [100], 0.12, "undecided"),
        ([97], [100], 0.036, "undecided"),
        ([99] * 5, [100] * 5, 0.036, "equivalent"),
        ([96] * 50, [100] * 50, 0.036, "equivalent"),
        ([94] * 50, [100] * 50, 0.036, "slower"),
        ([50, 80, 130], [100] * 3, 0.036, "undecided"),
    ],
    ids=["one job", "one noisy job", "close", "alike", "surely within 5%", "surely beyond", "erratic"],
)
def test_the_rule(top, bottom, deviation, verdict):
    assert ratio(top, bottom, deviation).verdict == verdict


SPEEDS = st.lists(st.floats(80, 125), min_size=1, max_size=6)


@given(SPEEDS, SPEEDS, st.floats(0.001, 0.2))
def test_both_orders_agree_and_the_promised_repetitions_decide(first, second, deviation):
    forward = ratio(first, second, deviation)
    assert forward.low <= forward.value <= forward.high
    assert ratio(second, first, deviation).verdict == OPPOSITE[forward.verdict]
    assert forward.repeated(forward.repetitions_to_decide() or 1).verdict != "undecided"


@pytest.mark.parametrize("repetitions", [1, 2, 3, 5, 9])
@pytest.mark.parametrize("modelled", [0.04, 0.03])
def test_the_interval_holds_the_truth_about_19_times_in_20(repetitions, modelled):
    trials = np.exp(np.random.default_rng(0).normal(0, 0.04, (1000, 2, repetitions)))
    ratios = [ratio(*trial, modelled) for trial in trials]
    least = 0.93 if modelled == 0.04 else 0.83 + 0.07 * (repetitions > 1)  # repeats make up for a wrong model
    assert least < np.mean([found.low < 1 < found.high for found in ratios]) < 0.99


def test_an_interval_rests_on_the_mean_of_the_logarithms_and_holds_the_median():
    low, high = Estimate.of([100, 100, 106.1208], [0.1]).interval
    assert ((low * high) ** 0.5, high / 102) == pytest.approx((102, np.exp(1.96 * 0.1 / 3**0.5)), rel=1e-4)
    assert Estimate.of([100] * 60 + [50] * 40).interval[1] == 100


def test_a_steady_speed_is_at_the_median_yardstick_of_its_own_machine():
    rows = made_up(
        {"library": "hub", "cpu": "X", "yardstick": "ours", "yardstick_per_s": [500, 1000, 2000, None]},
        {"library": "hub", "cpu": "Y", "yardstick": "ours", "yardstick_per_s": 9},
        noise=(1,),
    )
    assert corrected_speeds(rows).tolist() == [2000, 1000, 500, 1000, 1000]


def test_cold_remote_and_disturbed_jobs_are_taken_to_vary_more():
    whole = {"method": 2, "passes": 3, "pass_deviation": 0.035}
    kinds = [SLICED, whole, {"start": "cold"}, {"emulated": "link"}, SLICED | {"disturbed": True}]
    grids = [kind | {"library": "hub", "workers": number} for number, kind in enumerate(kinds)]
    deviations = modelled_deviations(made_up(*grids, noise=(1,)))
    assert deviations.tolist() == pytest.approx([0.036, 0.089, 0.12, 0.12, 0.15], abs=0.002)


@pytest.mark.parametrize(("noise", "lowest", "highest"), [((1, 1), 0.036, 0.037), ((0.93, 1.07), 0.08, 0.1)])
def test_repeated_cells_raise_the_deviation_of_the_others_but_never_lower_it_past_its_floor(
    noise, lowest, highest
):
    rows = made_up(SLICED, noise=noise).iloc[:-1]  # the last library has one repetition
    assert lowest < modelled_deviations(rows).iloc[-1] < highest


def test_without_repeated_jobs_restless_passes_widen_the_interval_beyond_their_own_share():
    rows = made_up(SLICED | {"passes": 100, "pass_deviation": 0.06}, noise=(1,))
    assert modelled_deviations(rows).tolist() == pytest.approx([0.06] * len(rows), abs=0.001)


def test_best_is_what_no_other_is_faster_than():
    speeds = {"pytorch": 1000, "hub": 940, "ffcv": 930, "deeplake": 500}
    deviations = {"ffcv": 0.2}
    rows = made_up(
        {
            "library": list(speeds),
            "samples_per_s": lambda row: speeds[row["library"]],
            "deviation": lambda row: deviations.get(row["library"], 0.001),
        },
        {"library": "squirrel", "samples_per_s": 9000, "status": "invalid"},
        {"library": "ffcv", "workers": 2, "samples_per_s": 100},
    )
    cells = summary(rows, "sustained")
    assert cells["best"].tolist() == [True, False, True, False, False, True]
    assert cells["standing"].tolist() == ["undecided", "slower", "undecided", "slower", "", ""]
    assert cells.loc[0, ["low", "median", "high"]].tolist() == pytest.approx([999, 1000, 1001])
    pairs = comparisons(cells).set_index(["library", "against"])
    assert len(pairs) == 4 * 3
    assert pairs.loc[("deeplake", "pytorch"), ["ratio", "verdict"]].tolist() == [0.5, "slower"]
    assert pairs["repetitions_to_decide"].notna().tolist() == (pairs["verdict"] == "undecided").tolist()
