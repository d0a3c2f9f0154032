"""Text through the whole workflow: faulty plugins and their sound twin, the real loaders and the advice."""

import json
import subprocess

import pytest
from browser import chromium, opened
from support import PLUGINS, Folder

from loaderbench.harness.install.environments import Environment
from loaderbench.workloads.text.data.generated import generated

# A loader is named by its faults, which break different guarantees.
# For each, its data set and the guarantees that do not hold.
FAULTS = {
    "drops_one": ("online", {"once": "fails", "resume_other_ranks": "fails"}),
    "unseeded": (
        "blocks",
        dict.fromkeys(("repeatable", "any_workers", "resume", "resume_other_ranks"), "fails"),
    ),
    "lost_buffer-workers": (
        "blocks",
        dict.fromkeys(("any_workers", "resume", "resume_other_ranks"), "fails"),
    ),
    "second_resume-own_count": ("blocks", {"resume": "fails", "resume_other_ranks": "fails"}),
    "first_order-refuses": ("blocks", {"resume": "fails", "resume_other_ranks": "refuses"}),
    "in_turn-crashes": ("mixed", dict.fromkeys(("mixture", "resume", "resume_other_ranks"), "fails")),
}
NO_RESUME = dict.fromkeys(("resume", "resume_other_ranks"), "unsupported")
# The same for the real loaders, each where it has the most to do. The advice's test has two on blocks.
REAL = {
    ("sleepless", "mixed", "local"): NO_RESUME | {"any_workers": "fails", "resume": "fails"},
    ("grain", "packed_mix", "local"): {"resume_other_ranks": "unsupported"},
    ("litdata", "mixed", "local"): {
        "any_workers": "fails",
        "resume": "fails",
        "resume_other_ranks": "refuses",
    },
    ("mosaic", "mixed", "local"): {},
    ("megatron", "packed_mix", "minio"): NO_RESUME,
    ("zephon", "packed_mix", "local"): {},
}
TEXT = {"kind": "generated_text", "documents": 150, "length": 32}
DATASETS = {
    "blocks": TEXT,
    "online": TEXT | {"documents": 1000, "length": 256, "packing": "online"},
    "mixed": TEXT | {"weights": [3, 1]},
    "packed_mix": TEXT | {"weights": [3, 1], "packing": "online"},
}
GRID = {"batch_size": 16, "workers": 2, "ranks": 2}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, plugin = Folder(tmp_path_factory.mktemp("text")), str(PLUGINS / "text_loader.py")
    faulty = [GRID | {"library": fault, "dataset": dataset} for fault, (dataset, _) in FAULTS.items()]
    real = [GRID | dict(zip(("library", "dataset", "storage"), cell, strict=True)) for cell in REAL]
    folder.configure(
        libraries=["sound", *FAULTS, *dict.fromkeys(library for library, *_ in REAL), "memmap", "pytorch"],
        adapters={
            name: {"file": plugin, "base": "memmap", "options": {"faults": name}}
            for name in ["sound", *FAULTS]
        }
        | {"sleepless": {"file": str(PLUGINS / "sleepless.py")}},
        datasets=DATASETS | {"random": {"count": 32}},
        experiments={
            "promises": [
                GRID | {"library": "sound", "dataset": ["blocks", "online", "mixed"]},
                GRID | {"library": ["memmap", "pytorch"], "dataset": "online"},
                *faulty,
                *real,
            ],
            "images": {"library": ["pytorch", "zephon"], "dataset": "random", "workers": 0},
        },
    )
    folder.output = folder.run()
    return folder


def verdicts(run, library, dataset):
    rows = [
        row for row in run.table("guarantees.csv") if (row["library"], row["dataset"]) == (library, dataset)
    ]
    assert len(rows) == 5
    return {row["guarantee"]: row for row in rows}


def not_held(run, library, dataset):
    return {
        name: row["outcome"]
        for name, row in verdicts(run, library, dataset).items()
        if row["outcome"] != "holds"
    }


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_fails_its_guarantee_and_its_sound_twin_holds(run, fault):
    dataset, expected = FAULTS[fault]
    assert not_held(run, fault, dataset) == expected
    assert not_held(run, "sound", dataset) == {}


def test_the_evidence_counts_what_went_wrong(run):
    dropped = run.path / run.plan().samples_folder("online") / "0" / "lengths"
    tokens = int.from_bytes(dropped.read_bytes()[8 * 500 : 8 * 501], "little")
    assert f", {tokens} are missing. No remainder" in verdicts(run, "drops_one", "online")["once"]["evidence"]
    assert "epoch 2 differs" in verdicts(run, "first_order-refuses", "blocks")["resume"]["evidence"]
    assert (
        "32 did not come, and 0 came" in verdicts(run, "lost_buffer-workers", "blocks")["resume"]["evidence"]
    )
    assert "SIGABRT" in verdicts(run, "in_turn-crashes", "mixed")["resume"]["evidence"]
    assert [row["library"] for row in run.rows(status="failed")] == ["in_turn-crashes"]


def test_only_a_resume_that_holds_has_its_costs(run):
    sound, faulty = (
        verdicts(run, "sound", "online")["once"],
        verdicts(run, "second_resume-own_count", "blocks")["once"],
    )
    assert all(
        float(sound[name]) > 0 for name in ("resume_late_s", "state_bytes", "padded_share", "times_gpu_need")
    )
    assert (sound["dropped_share"], faulty["resume_late_s"]) == ("0", "")
    assert float(sound["shuffle_score"]) > 0.8


@pytest.mark.parametrize("cell", REAL, ids="-".join)
def test_the_real_loaders_keep_what_the_docs_say(run, cell):
    assert not_held(run, *cell[:2]) == REAL[cell]


def test_text_and_images_share_a_run_and_only_images_are_raced(run):
    assert {row["outcome"] for row in verdicts(run, "memmap", "online").values()} == {"unsupported"}
    assert verdicts(run, "pytorch", "online")["once"]["evidence"] == "Its adapter loads no text."
    assert {row["reason"] for row in run.rows(dataset="random")} == {"", "its adapter loads no images"}
    assert [row["dataset"] for row in run.table() if row["samples_per_s"]] == ["random"]
    assert len(run.table("figures/promises.csv")) == len(run.table("guarantees.csv"))
    assert 'id="leaderboard"' in (run.results / "report.html").read_text()


def test_the_advice_exports_the_simplest_loader_that_keeps_what_is_needed(folder):
    (folder.path / "corpus").mkdir()
    lines = (json.dumps({"body": piece.text}) + "\n" for piece in generated(0, 400, 0))
    (folder.path / "corpus" / "all.jsonl").write_text("".join(lines) + "{broken\n")
    asked = (
        "corpus",
        "--text-column",
        "body",
        "--length",
        "32",
        "--libraries",
        "grain",
        "memmap",
        "--minutes",
        "0.1",
    )
    output = folder.run(*asked, "--needs", "resume_other_ranks", verb="advise")
    assert "grain, the simplest" in output
    folder.results = folder.path / "results" / "advice"
    assert not_held(folder, "grain", "yours") == {}
    assert not_held(folder, "memmap", "yours") == {"resume_other_ranks": "unsupported"}
    output = folder.run(*asked, verb="advise")
    assert (
        "memmap, the simplest that keeps once, repeatable, resume" in output
        and "It ran on the sample." in output
    )

    output = folder.run("--to", "project", verb="export")
    assert "with 400 documents" in output and "line 401: it is not an object in JSON" in output
    count = "import use_loader; print(sum(len(batch['input_ids']) for batch in use_loader.make_loader()(1)))"
    rows = int(
        subprocess.check_output(
            [Environment.from_lock("memmap").ensure(), "-c", count], cwd=folder.path / "project"
        )
    )
    [source] = json.loads(next(folder.path.glob("project/loader/files/*/corpus.json")).read_text())["sources"]
    assert rows == source["rows"] > 40 * 16

    with chromium() as browser, opened(browser, folder.path / "results/advice/report.html") as page:
        evidence = page.get_by_text("nothing deals it out anew")
        assert not evidence.is_visible()
        page.get_by_role("button", name="unsupported").click()
        assert evidence.is_visible()
        assert page.locator("#leaderboard").count() == 0
