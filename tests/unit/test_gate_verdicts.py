"""What `loaderbench gate` asks, and how it judges made-up pairs of jobs."""

from collections import Counter
from itertools import count

import numpy as np
import pandas as pd
import pytest

from loaderbench.analysis.statistics.drift import CORRECTED_SPEED
from loaderbench.errors import UserError
from loaderbench.gate.question import ask
from loaderbench.gate.verdicts import confidence_at, judge, pairs_at
from loaderbench.harness.install.environments import Environment

LIMIT = 0.9


def jobs(speeds=(100, 100, 100), status="ok", deviation=0.04):
    columns = {CORRECTED_SPEED: speeds, "status": status, "reason": "its reason", "deviation": deviation}
    return pd.DataFrame(columns | {"repetition": range(len(speeds))})


def outcomes(ratio, trials):
    """Count how trials of up to 18 pairs end, on a machine that drifts far between pairs."""
    rng, found = np.random.default_rng(0), Counter()
    for _ in range(trials):
        drift = rng.lognormal(0, 0.2, 18)
        before, after = (factor * drift * rng.lognormal(0, 0.04, 18) for factor in (1, ratio))
        for look in count(1):
            verdict = judge(jobs(before[: pairs_at(look)]), jobs(after[: pairs_at(look)]), LIMIT, look)
            if verdict.outcome != "open" or pairs_at(look) == 18:
                break
        found[verdict.outcome] += 1
    return found


def test_drift_that_a_pair_shares_decides_nothing():
    assert outcomes(1, 30) == {"passed": 30}
    assert outcomes(0.8, 30) == {"slower": 30}


def test_looking_again_and_again_does_not_let_a_slowdown_at_the_limit_pass():
    assert sum(1 - confidence_at(look) for look in range(1, 40)) <= 0.05
    assert outcomes(LIMIT, 120)["passed"] <= 3


def test_the_same_pairs_get_a_wider_interval_at_a_later_look():
    first, third = (judge(jobs(), jobs((98, 98, 98)), LIMIT, look) for look in (1, 3))
    assert (first.outcome, third.outcome) == ("passed", "open")


def test_a_job_without_its_neighbour_does_not_count():
    assert judge(jobs(), jobs((100, 100)), LIMIT, 1)[:3] == ("open", "", 2)


@pytest.mark.parametrize(
    ("before", "after", "outcome"),
    [
        ("ok", ["ok", "failed", "ok"], "broken"),
        ("ok", "invalid", "broken"),
        ("ok", "unsupported", "broken"),
        ("ok", "unavailable", "broken"),
        ("unsupported", "failed", "broken"),
        ("unsupported", "unsupported", "skipped"),
        ("invalid", "ok", "mended"),
        ("unavailable", "ok", "unknown"),
        ("failed", "failed", "unknown"),
    ],
)
def test_a_cell_without_two_speeds_is_judged_by_its_statuses(before, after, outcome):
    assert judge(jobs(status=before), jobs(status=after), LIMIT, 1).outcome == outcome


@pytest.fixture
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_two_checkouts_get_four_cells_and_a_new_folder(tmp_path, in_empty_folder):
    for folder in ("main", "results/gate-1"):
        (tmp_path / folder).mkdir(parents=True)
    settings = ask(["main", "webdataset==1.0.2"], "WebDataset", None, 10, 10).settings
    assert settings["adapters"] == {
        "before": {"base": "webdataset", "requirements": ["./main"]},
        "after": {"base": "webdataset", "requirements": ["webdataset==1.0.2"]},
    }
    assert (settings["name"], len(settings["experiments"])) == ("gate-2", 4)


def test_the_users_cells_take_the_place_of_the_usual_ones(tmp_path, in_empty_folder):
    (file := tmp_path / "mine.yaml").write_text(
        "experiments: {mine: {dataset: coco, library: hub, ranks: 2}}"
    )
    [grid] = ask(["pytorch", "spdl"], None, file, 10, 10).settings["experiments"].values()
    assert (grid["dataset"], grid["ranks"], "library" in grid) == ("coco", 2, False)


@pytest.mark.parametrize(
    ("versions", "library", "minutes", "words"),
    [
        (["mian", "."], "webdataset", 10, "mian does not exist"),
        ([".", "."], "webdatset", 10, "webdataset"),
        (["pytorch", "PyTorch"], None, 10, "both versions are pytorch"),
        (["pytorch", "mine"], None, 10, "mine"),
        (["pytorch", "spdl"], None, float("nan"), "--minutes"),
    ],
)
def test_a_question_that_cannot_be_answered_is_refused(in_empty_folder, versions, library, minutes, words):
    with pytest.raises(UserError, match=words):
        ask(versions, library, None, 10, minutes)


def test_a_checkout_in_which_the_gate_runs_changes_only_with_its_own_files(tmp_path, in_empty_folder):
    def key_after_writing(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text("new")
        return Environment.from_lock("webdataset", requirements=(".",)).key

    first = key_after_writing("pyproject.toml")
    assert key_after_writing("results/gate-1/plan.json", "data/copies/a/b", "data/.readings.json") == first
    assert key_after_writing("data/__init__.py") != first
