"""`loaderbench compare`, on stored results and on made-up changes to them."""

import pytest
from stored import command, copy_of_version1, read_table, rewrite_measurements, steady

from loaderbench.analysis.compare.comparison import Comparison
from loaderbench.analysis.compare.slowdown import rule_on
from loaderbench.analysis.tables.folder import ResultsFolder
from loaderbench.errors import UserError


def compared(*folders):
    return Comparison(*map(ResultsFolder, folders))


def gate(a, b, percent):
    return rule_on(compared(a, b), percent)


def test_a_slowdown_by_a_third_is_found_and_fails_the_gate(tmp_path):
    a, b = steady(tmp_path, "a"), steady(tmp_path, "b", 2 / 3, version="2.0")
    output = command("compare", a, b, "--fail-slower", "30", "--csv", tmp_path / "cells.csv", status=1)
    assert (output.count("is 33% slower"), "3 slower" in output) == (3, True)
    assert "Library webdataset\n    A: 1.0.2" in output
    assert "B: 2.0" in output
    cells = read_table(tmp_path / "cells.csv")
    assert {row["verdict"] for row in cells if row["library"] == "webdataset"} == {"slower"}
    low, ratio, high = (float(cells[1][column]) for column in ("ratio_low", "ratio", "ratio_high"))
    assert 0.55 < low < ratio == pytest.approx(2 / 3)
    assert ratio < high < 0.8
    assert [gate(a, b, percent).status for percent in (30, 35, 50)] == [1, 2, 0]
    assert "faster" in set(compared(b, a).cells["verdict"])


def test_the_gate_passes_only_what_the_intervals_rule_out(tmp_path):
    a, b = (steady(tmp_path, name, repetitions=1) for name in "ab")
    output = command("compare", a, b, "--fail-slower", "10", status=2)
    assert ("Passed" in output, "Run both with about --config repetitions=" in output) == (False, True)
    assert set(compared(a, b).cells["verdict"]) == {"undecided"}


def test_a_cell_that_broke_fails_the_gate(tmp_path):
    a, b = steady(tmp_path, "a"), steady(tmp_path, "b", status="invalid")
    status, text = gate(a, b, 90)
    assert (status, text.count("was ok, and is invalid")) == (1, 3)
    assert "3 mended" in compared(b, a).as_text()


def changed_once(tmp_path, change):
    """Return a folder in which `change` has replaced the first row that is `ok`."""

    def change_first(rows):
        first = next(row for row in rows if row["status"] == "ok")
        return filter(None, (change(row) if row is first else row for row in rows))

    folder = steady(tmp_path, "b")
    (folder / "records").mkdir()
    return rewrite_measurements(folder, change_first)


def test_a_crash_in_one_repetition_fails_the_gate(tmp_path):
    b = changed_once(tmp_path, lambda row: row | {"status": "failed", "samples_per_s": ""})
    status, text = gate(steady(tmp_path, "a"), b, 90)
    assert (status, "is failed in 1 of 3 repetitions" in text) == (1, True)


def test_a_repetition_that_b_planned_and_lacks_leaves_the_gate_undecided(tmp_path):
    a = steady(tmp_path, "a")
    status, text = gate(a, changed_once(tmp_path, lambda row: None), 90)
    assert (gate(a, a, 90).status, status, "lacks 1 of its repetitions" in text) == (0, 2, True)


def sliced(tmp_path, name, speed, yardstick_per_s, machine="same"):
    more = {"method": 2, "sliced": "true", "yardstick": "ours", "machine": machine}
    more |= {"yardstick_per_s": yardstick_per_s, "deviation": 0.02}
    return rewrite_measurements(
        copy_of_version1(tmp_path, name),
        lambda rows: (row | more | {"samples_per_s": row["samples_per_s"] and speed} for row in rows),
    )


@pytest.mark.parametrize(("machine", "ratio"), [("same", 1), ("another", 0.5)])
def test_only_runs_of_one_machine_share_a_yardstick(tmp_path, machine, ratio):
    cells = compared(sliced(tmp_path, "a", 1000, 1000), sliced(tmp_path, "b", 500, 500, machine)).cells
    assert cells["ratio"].tolist() == pytest.approx([ratio] * len(cells))


@pytest.mark.parametrize(
    ("speed", "yardstick_per_s", "status"), [(1050, 1050, 0), (880, 1000, 1), (1232, 1400, 2), (700, 1400, 1)]
)
def test_a_large_correction_for_drift_cannot_fail_the_gate_by_itself(
    tmp_path, speed, yardstick_per_s, status
):
    ruling = gate(sliced(tmp_path, "a", 1000, 1000), sliced(tmp_path, "b", speed, yardstick_per_s), 10)
    assert (ruling.status, "ran at 1.40 times A's speed" in ruling.text) == (status, status == 2)


def test_only_shared_cells_are_compared(tmp_path):
    a = steady(tmp_path, "a")
    assert "has them: 3." in compared(a, steady(tmp_path, "b", workers=7)).as_text()
    other = rewrite_measurements(
        copy_of_version1(tmp_path), lambda rows: (row | {"epochs": 9} for row in rows)
    )
    with pytest.raises(UserError, match="share no cell"):
        compared(a, other)


def test_only_the_compared_cells_are_said_to_be_emulated_or_stand_ins(tmp_path):
    def plain(rows):
        return (row for row in rows if row["provenance"] == "real" and not row["emulated"])

    a, b = steady(tmp_path, "a"), rewrite_measurements(copy_of_version1(tmp_path, "b"), plain)
    labels = "Stand-in data took the place of cifar10.", "Emulated: the accelerator and the link."
    assert [label in compared(a, a).as_text() for label in labels] == [True, True]
    for text in (compared(a, b).as_text(), compared(b, a).as_text()):
        assert ("Stand-in data took" in text, "Emulated:" in text) == (False, False)
