"""Speeds from raw timings, warnings and CSV."""

import csv

import numpy as np
import pandas as pd
import pytest
from tables import made_up, made_up_record

from loaderbench.analysis.claims.rules import correlation
from loaderbench.analysis.run_warnings import run_warnings
from loaderbench.analysis.statistics.speeds import by_epoch, by_pass, statistics_of, utilisation
from loaderbench.analysis.tables.csv_files import write_csv
from loaderbench.analysis.tables.machines import name_machines
from loaderbench.analysis.tables.summary import speed_table, summary
from loaderbench.config.datasets import RandomSettings
from loaderbench.report.panels import split_into_panels


def timings(start, arrivals, step_s=0.25, size=10):
    ended = [when + step_s for when in arrivals]
    return {
        **{"start": start, "epoch": [1] * len(arrivals), "size": [size] * len(arrivals)},
        **{"requested": [start, *ended[:-1]], "arrived": arrivals, "ended": ended},
    }


def statistics(*passes, warmup=None, **costs):
    ranks = [{"setup_s": 0.5, "warmup": warmup, "timed": timed} for timed in passes]
    return statistics_of(made_up_record(ranks, costs={"cpu_s": None, "other_cpu_s": 0, **costs}))


def test_the_sustained_speed_pays_for_the_first_batch_and_the_papers_does_not():
    found = statistics(timings(1, [3, 4, 4.5, 5.75]), cpu_s=2)
    assert found["samples_per_s"] == 40 / 5
    assert found["paper_samples_per_s"] == (10 / 0.5 + 10 / 1.25) / 2
    assert (found["first_batch_s"], found["total_s"], found["cpu_s_per_1k"]) == (2, 5.5, 50)
    assert found["wait_share"] == 4 / 5


def test_ranks_add_their_samples_over_the_slowest_ones_time():
    found = statistics(timings(0, [1, 2, 3.75]), timings(0, [1]))
    assert (found["samples"], found["samples_per_s"]) == (40, 10)
    assert found["paper_samples_per_s"] is found["cpu_s_per_1k"] is None


def test_the_papers_estimator_takes_the_runs_first_eleven_batches():
    assert statistics(timings(0, [*range(11), 99]))["paper_samples_per_s"] == 10
    assert statistics(timings(9, [10, 20, 30]), warmup=timings(0, [1, 3, 5]))["paper_samples_per_s"] == 5


def test_a_repetition_is_its_mean_pass_and_leaves_out_those_that_do_not_count():
    def made(seconds, yardstick, **more):
        costs = {"cpu_s": seconds, "other_cpu_s": 0}
        usual = {"counted": True, "disturbance": "", "other_cores": 0, "costs": costs, "traffic": None}
        return usual | {"ranks": [timings(0, [seconds - 0.25])], "yardstick_per_s": yardstick, **more}

    passes = [made(1, 900), made(30, 10, counted=False, disturbance="suspended"), made(3, 300)]
    rank = {"setup_s": 0.5, "warmup": None, "timed": passes[0]["ranks"][0]}
    record = made_up_record([rank], passes=passes)
    found = statistics_of(record)
    assert [found[name] for name in ("samples", "timed_s", "total_s", "samples_per_s")] == [10, 2, 2.5, 5]
    assert (found["yardstick_per_s"], found["pass_deviation"]) == pytest.approx((450, 0))
    assert (found["passes"], found["disturbed_passes"], found["disturbed"]) == (2, 1, False)
    assert [(row["pass"], row["disturbed"]) for row in by_pass(record)] == [(1, False), (2, True), (3, False)]
    assert by_epoch(record) == [{"epoch": 1, "samples": 10, "seconds": 2, "samples_per_s": 5}]


def test_one_invalid_repetition_takes_the_cells_speed_away():
    rows = made_up({"library": "hub"})
    rows.loc[0, "status"] = "invalid"
    [cell] = summary(rows, "sustained").to_dict("records")
    assert (cell["status"], pd.isna(cell["median"]), cell["best"]) == ("invalid", True, False)


@pytest.mark.parametrize(
    ("grid", "noise", "text"),
    [
        ({}, (0.8, 1, 1.2), "repetitions vary by 20%"),
        ({"other_cores": 0.9}, (1,), "other load on the machine took 0.9 cores"),
        ({"workers": 6, "ranks": 2}, (1,), "more workers than cores, 12 on 8"),
        ({"workers": 4, "idle_workers": 3}, (1,), "3 of 4 workers stayed idle"),
        ({"timed_s": 0.2}, (1,), "too short to mean much, 0.20 s"),
        ({"disturbed": True, "disturbed_passes": 4}, (1,), "every pass was disturbed"),
        ({"evicted": False}, (1,), "stayed in the page cache"),
    ],
)
def test_a_warning_gives_its_value_and_its_cell(grid, noise, text):
    [warning] = run_warnings(made_up(grid | {"library": "hub"}, noise=noise), {})
    assert text in warning
    assert "(random, hub, batch 64" in warning


def test_sound_measurements_get_no_warning():
    assert run_warnings(made_up({}), {}) == []


def test_only_a_data_set_with_its_own_transform_is_said_to_be_unchecked():
    own, usual = RandomSettings(kind="random", transform="mine.py:augment"), RandomSettings(kind="random")
    [warning] = run_warnings(made_up({}), {"random": own})
    assert "under your own transform the pixels, shape and type could not be checked" in warning
    assert run_warnings(made_up({}), {"random": usual, "other": own}) == []


def test_csv_keeps_text_as_text_and_the_unmeasured_empty(tmp_path):
    frame = pd.DataFrame({"text": ["=1+1", 'a,"b"'], "flag": [True, False], "cost": [None, -0.5]})
    write_csv(frame, tmp_path / "table.csv")
    rows = list(csv.reader((tmp_path / "table.csv").read_text().splitlines()))
    assert rows[1:] == [["'=1+1", "true", ""], ['a,"b"', "false", "-0.5"]]


def test_records_of_different_hardware_are_neither_pooled_nor_ranked_together():
    host = {"cpu": "X", "cores": 8, "memory_bytes": 32 * 2**30}
    hardware = [
        host | {"gpu": "A100"},
        host | {"gpu": "A100", "memory_bytes": 32 * 2**30 + 4096},
        host,  # it crashed before it named its GPU
        {},  # it is unsupported
        *(host | {"gpu": "A100"} | other for other in ({"gpu": "H100"}, {"cores": 4}, {"cpu": "Y"})),
    ]
    name_machines(hardware)
    names = [row["machine"] for row in hardware]
    assert (names[:4], len(set(names))) == (["8 cores of X, 32 GiB, A100"] * 4, 4)

    rows = made_up(
        {"library": "hub", "machine": names[0], "samples_per_s": 100},
        {"library": "hub", "machine": names[-1], "samples_per_s": 900},
    )
    assert summary(rows, "sustained")[["repetitions", "median", "best"]].values.tolist() == [
        [3, 100, True],
        [3, 900, True],
    ]
    assert len(split_into_panels(rows, {"library"})) == 2
    assert "2 kinds of machine" in run_warnings(rows, {})[0]


def test_utilisation_leaves_out_each_epochs_first_wait():
    timed = {"epoch": [1, 1, 2, 2], "arrived": [5, 7, 20, 21], "ended": [6, 8, 21, 22]}
    assert utilisation(timed) == 4 / 5


def test_a_constant_side_has_no_correlation_and_raises_no_warning(recwarn):
    first, second = np.array([[1.0, 1], [2, 2], [3, 3]]), np.array([[1.0, 5], [3, 5], [2, 5]])
    assert correlation(first, second) == pytest.approx([0.5, np.nan], nan_ok=True)
    assert [str(warning.message) for warning in recwarn if warning.category is not DeprecationWarning] == []


def test_the_speed_table_has_a_column_for_each_library_and_a_row_for_each_setting():
    rows = made_up(
        {"library": "hub", "workers": [2, 0]}, {"library": "ffcv", "workers": 2, "status": "failed"}
    )
    assert speed_table(summary(rows, "sustained")).splitlines() == [
        "             hub    ffcv",
        "0 workers  1,000",
        "2 workers  1,000  failed",
    ]
