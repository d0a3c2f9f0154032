"""`loaderbench compare`, on stored results and on made-up changes to them."""

import pytest
from stored import command, copy_of_version1, read_table, rewrite_measurements, steady

from loaderbench.analysis.comparison import Comparison
from loaderbench.analysis.folder import ResultsFolder
from loaderbench.errors import UserError


def compared(*folders):
    return Comparison(*map(ResultsFolder, folders))


def test_a_slowdown_by_a_third_is_found_and_fails_the_gate(tmp_path):
    a, b = steady(tmp_path, "a"), steady(tmp_path, "b", 2 / 3, version="2.0")
    output = command("compare", a, b, "--fail-slower", "30", "--csv", tmp_path / "cells.csv", status=1)
    assert (output.count("is 33% slower"), "3 slower" in output) == (3, True)
    assert "Library webdataset\n    A: 1.0.2" in output
    assert "B: 2.0" in output
    cells = read_table(tmp_path / "cells.csv")
    assert {(row["library"], row["verdict"]) for row in cells} == {
        ("pytorch", "tied"),
        ("webdataset", "slower"),
    }
    spread = [float(cells[1][column]) for column in ("ratio_low", "ratio", "ratio_high")]
    assert spread == pytest.approx([660 / 1010, 2 / 3, 1010 * 2 / 3 / 990])
    assert compared(a, b).regressions(0.35) == compared(b, a).regressions(0) == []
    assert set(compared(b, a).cells["verdict"]) == {"tied", "faster"}


def test_a_cell_that_broke_fails_the_gate(tmp_path):
    a, b = steady(tmp_path, "a"), steady(tmp_path, "b", status="invalid")
    assert [text.rpartition(", and ")[2] for text in compared(a, b).regressions(0.9)] == ["is invalid"] * 3
    assert "3 mended" in compared(b, a).as_text()


def test_too_few_repetitions_cannot_pass_the_gate(tmp_path):
    a, b = steady(tmp_path, "a"), steady(tmp_path, "b", 0.1, repetitions=2)
    assert set(compared(a, b).cells["verdict"]) == {"tied"}
    with pytest.raises(UserError, match="--config repetitions=3"):
        compared(a, b).regressions(0.1)


def test_only_shared_cells_are_compared(tmp_path):
    a = steady(tmp_path, "a")
    assert "has them: 3." in compared(a, steady(tmp_path, "b", workers=7)).as_text()
    other = rewrite_measurements(
        copy_of_version1(tmp_path), lambda rows: (row | {"epochs": 9} for row in rows)
    )
    with pytest.raises(UserError, match="share no cell"):
        compared(a, other)
