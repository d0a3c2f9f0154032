"""What the search measures and chooses, on made-up speeds and a made-up clock."""

import logging
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from advised import question_for
from layouts import encoded, write
from PIL import Image
from tables import made_up

from loaderbench import cli
from loaderbench.advise.choice import Setup
from loaderbench.advise.question import ask
from loaderbench.workloads.images.advice import offers, search
from loaderbench.workloads.images.advice.sizing import Sizing

JOB_S = 8
GAINS = {
    **{"tuned": 1.3, "pillow": 1.15, "draft": 2, "simplejpeg": 1.2, "torchcodec": 1.2, "opencv": 4},
    **{"ffcv": 9, "smaller": 3, "jpeg": 1.01},
}


class MadeUpRounds:
    """Stands in for the rounds. Each job takes the same time, and has the speed that its settings give."""

    building_s = now = 0

    def __init__(self, question, failing):
        self.question, self.sizing, self._failing = question, Sizing.for_question(question), failing
        self.grids, self.jobs, self.asked = {}, {}, []

    def measure(self, name, grids, deadline, repetitions=1):
        if not grids or self.now > deadline:
            return False
        self.grids[name], self.now = grids, self.now + search.ROUND_OVERHEAD_S
        for grid in ({"dataset": "yours", "consumer": "none"} | grid for grid in grids):
            self.asked.append(setup := Setup.from_row(grid))
            for repetition in range(repetitions):
                if (key := (str(grid), repetition)) not in self.jobs and self.now <= deadline:
                    self.now += JOB_S + search.IMPORTING_S * (setup.library != "pytorch")
                    self.jobs[key] = grid | self._outcome(grid) | {"experiments": name}
        return True

    def _outcome(self, grid):
        speed = 300 * np.prod([GAINS.get(value, 1) for value in grid.values()]) * (grid["workers"] + 1)
        return {
            **{"samples_per_s": speed, "cpu_s_per_1k": 1000 / speed, "wait_share": 1, "first_wait_share": 0},
            **{"samples": 640, "shuffle_score": 1, "deviation": 0.02, "reason": "why"},
            **{"started_at": "2026-01-01T00:00:00", "ended_at": f"2026-01-01T00:00:0{JOB_S - 1}"},
            "status": "failed" if grid["decoder"] == self._failing else "ok",
        }

    def rows(self):
        return made_up(*self.jobs.values(), noise=[1]) if self.jobs else pd.DataFrame()

    def setups_of(self, name):
        return [Setup.from_row(grid) for grid in self.grids.get(name, ())]


@pytest.fixture
def searched(tmp_path, monkeypatch):
    """Return a function that searches on a few images of one format, and gives the rounds and the outcome."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("loaderbench.advise.question.usable_cores", lambda: 2)

    def searched(minutes, libraries=None, format="JPEG", failing=None, **sizing):
        image = encoded(Image.new("RGB", (1000, 1000)), format)
        write(tmp_path, {f"pets/{name}/1.{format}": image for name in ("cat", "dog")})
        options = {"storage": "local", "consumer": "none", "batch_size": 2, "ranks": 1}
        question = ask({"path": "pets"}, name="mine", libraries=libraries, minutes=minutes, **options)
        rounds = MadeUpRounds(question, failing)
        rounds.sizing = replace(rounds.sizing, **sizing)
        monkeypatch.setattr(search, "time", SimpleNamespace(monotonic=lambda: rounds.now))
        outcome = (searching := search.Search(rounds, 0)).run()
        rounds.opening_s = lambda: searching.opening_deadline(outcome.choice) - rounds.now
        return rounds, outcome

    return searched


def entries_of(rounds, outcome):
    prices = SimpleNamespace(question=rounds.question, disk=lambda *_: "1 GB", of_step=lambda _: "a package")
    return offers.entries(outcome, prices, rounds.sizing)


def test_what_changes_the_pixels_is_offered_with_its_command_and_never_chosen(searched):
    rounds, outcome = searched(10, ["ffcv", "webdataset"])
    assert outcome.choice.setup == Setup("pytorch", 2, "tuned", "draft")
    assert rounds.setups_of("libraries") == [Setup("webdataset", 2, "tuned", "draft")]
    assert not any(
        one.changes_pixels for name in rounds.grids.keys() - {"offers"} for one in rounds.setups_of(name)
    )
    entries = entries_of(rounds, outcome)
    commands = [
        f"loaderbench export --name mine --{one}"
        for one in ("library ffcv", "store-size 320", "decoder opencv")
    ]
    assert [entry["command"] for entry in entries] == commands
    assert [entry["ratio"] for entry in entries[1:]] == pytest.approx([3, 2])
    for command in commands:
        assert command in offers.lines(entries)["Offers"]
        cli.build_parser().parse_args(command.split()[1:])


def test_pngs_get_no_jpeg_decoder_and_an_offer_without_a_gain_gets_no_command(searched):
    rounds, outcome = searched(10, ["pytorch"], "PNG")
    assert {setup.decoder for setup in rounds.asked} == {"torchvision", "pillow"}
    smaller, as_jpeg = entries = entries_of(rounds, outcome)
    assert (smaller["store_size"], as_jpeg["store_format"], outcome.untried) == (320, "jpeg", ())
    assert ("--store-size" in (said := offers.lines(entries)["Offers"]), "--store-format" in said) == (
        True,
        False,
    )


def test_a_fault_of_an_offered_decoder_does_not_rule_out_the_chosen_library(searched, monkeypatch):
    monkeypatch.setitem(GAINS, "webdataset", 2)
    _, outcome = searched(10, ["webdataset"], failing="opencv")
    assert (outcome.choice.library, [offer.key for offer, _ in outcome.offers]) == (
        "webdataset",
        ["store_size"],
    )


def test_a_short_budget_goes_to_draft_and_a_named_library_before_any_decoders_package(searched):
    rounds, outcome = searched(1.5, ["webdataset", "litdata"])
    assert {setup.decoder for setup in rounds.asked} == {"torchvision", "pillow", "draft"}
    assert [setup.library for setup in rounds.setups_of("libraries")] == ["webdataset"]
    assert [name.split()[-1] for name in outcome.untried] == ["simplejpeg", "torchcodec", "opencv"]


@pytest.mark.parametrize("minutes", [3, 5])
def test_the_search_leaves_time_for_the_export_and_measures_all_that_it_asks_for(searched, minutes):
    rounds, outcome = searched(minutes, opening_s=6 * minutes)
    assert rounds.now + 6 * minutes + search.PUBLISHING_S + search.SCRIPT_OVERHEAD_S <= 60 * minutes
    assert rounds.opening_s() == pytest.approx(6 * minutes, abs=3)
    rounds.now = 60 * minutes
    assert rounds.opening_s() == search.SHORTEST_OPENING_S
    assert set(rounds.asked) == set(map(Setup.from_row, outcome.rows.to_dict("records")))
    libraries = [setup.library for setup in rounds.setups_of("libraries")]
    assert libraries[0] == "dali"
    assert len(libraries) < len(rounds.question.libraries) - 1


def test_the_progress_ends_on_the_ladders_names_and_gains(searched, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("loaderbench"), "propagate", True)
    caplog.set_level(logging.INFO, "loaderbench")
    _, outcome = searched(3, ["pytorch"])
    last = dict(message.strip().split(": ") for message in caplog.messages)
    gains = [f"{step.gain.value:.2f} times step 1" if step.gain else "step 1" for step in outcome.ladder]
    assert [last[str(step.candidate.setup)] for step in outcome.ladder] == gains
    assert len(gains) == 4


def test_sizing_costs_pngs_as_pngs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    noise = encoded(
        Image.fromarray(np.random.default_rng(0).integers(0, 255, (200, 200, 3), np.uint8)), "PNG"
    )
    write(tmp_path, {f"pets/{name}/1.png": noise for name in ("cat", "dog")})
    monkeypatch.setattr(
        "loaderbench.workloads.images.advice.sizing.SystemMemory",
        lambda: SimpleNamespace(total=2 * len(noise) - 1),
    )
    options = {"libraries": None, "storage": "local", "consumer": "none", "batch_size": 2, "ranks": 1}
    sizing = Sizing.for_question(ask({"path": "pets"}, name="advice", minutes=1, **options))
    assert (sizing.jpeg_share, sizing.start) == (0, "cold")


def test_one_stalled_decoding_does_not_tilt_the_share_of_jpegs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    picture = Image.new("RGB", (40, 40))
    write(tmp_path, {"pets/cat/1.png": encoded(picture, "PNG"), "pets/dog/1.jpg": encoded(picture, "JPEG")})
    clock, stalls = SimpleNamespace(now=0), iter([1])

    def open_image(*_):
        clock.now += next(stalls, 0.001)
        return picture

    module = "loaderbench.workloads.images.advice.sizing"
    monkeypatch.setattr(f"{module}.open_image", open_image)
    monkeypatch.setattr(f"{module}.time", SimpleNamespace(monotonic=lambda: clock.now))
    assert Sizing.for_question(question_for("pets")).jpeg_share == pytest.approx(0.5)
