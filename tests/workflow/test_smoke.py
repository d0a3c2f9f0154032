"""The whole workflow, on config/smoke.yaml, after it was killed a few times."""

import itertools
import os
import re
import shutil
from datetime import datetime

import kills
import pytest
from PIL import Image
from support import PAPER_LIBRARIES, Folder, build_environments

from loaderbench.config.figures import PAPER_FIGURES
from loaderbench.files import PROJECT

KILLS = int(os.environ.get("LOADERBENCH_KILLS", 3))
JOBS_BEFORE_THE_LAST_FIGURES = 38


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Kill the smoke run a few times, and then let it finish."""
    folder = Folder(tmp_path_factory.mktemp("smoke with spaces")).with_private_tmpdir()
    folder.config_file, folder.results = PROJECT / "config" / "smoke.yaml", folder.path / "results" / "smoke"
    build_environments(PAPER_LIBRARIES)
    folder.shared_memory = set(kills.SHARED_MEMORY.iterdir())
    folder.finished = kills.kill_repeatedly(folder, KILLS, JOBS_BEFORE_THE_LAST_FIGURES)
    folder.output = folder.run()
    return folder


def test_the_kills_lost_nothing_and_left_nothing(run):
    assert run.finished.items() <= run.records().items()
    assert len(run.records()) == len(run.table())
    assert (run.scratch_folders(), list(run.path.rglob("*.partial"))) == ([], [])
    # Other tests' files come and go.
    new = set(kills.SHARED_MEMORY.iterdir()) - run.shared_memory
    assert not kills.soon_none(lambda: [path for path in new if path.exists()], seconds=120)


def test_every_cell_is_ok(run):
    assert {(row["status"], row["reason"]) for row in run.table()} == {("ok", "")}
    assert {row["library"] for row in run.table()} == set(PAPER_LIBRARIES)


@pytest.mark.parametrize("library", PAPER_LIBRARIES)
def test_each_sample_arrives_once_on_one_rank_without_a_filter(run, library):
    [row] = run.rows(library=library, dataset="random", workers=1, ranks=1, filtered="false", start="warm")
    assert (row["samples"], row["checked"], row["unchecked"]) == ("160", "full", "")
    assert float(row["shuffle_score"]) > 0.3


@pytest.mark.parametrize("figure", [*PAPER_FIGURES.values(), "appendix/random_default_workers"])
def test_each_figure_comes_with_its_numbers(run, figure):
    assert Image.open(run.results / "figures" / f"{figure}.png").width > 1000
    assert (run.results / "figures" / f"{figure}.pdf").read_bytes().startswith(b"%PDF")
    assert run.table(f"figures/{figure}.csv")


def test_the_report_holds_every_figure_and_can_be_redrawn_elsewhere(run, tmp_path):
    page = (run.results / "report.html").read_text()
    assert page.count("<img") == len(list(run.results.rglob("*.png"))) == 10
    copy = shutil.copytree(run.results, tmp_path / "copy", ignore=shutil.ignore_patterns("figures", "*.html"))
    run.run(copy, verb="report")
    assert (copy / "report.html").read_text() == page


def test_a_figure_plots_what_was_measured(run):
    for bar in run.table("figures/fig10_network.csv"):
        [row] = run.rows(library=bar["library"], storage=bar["storage"], start="cold")
        assert (bar["median"], row["samples"]) == (row["total_s"], "320")
        assert row["emulated"] == ("" if bar["storage"] == "local" else "link")


def test_a_cold_webdataset_epoch_fetches_its_stored_size(run):
    [stored] = [int(row["stored_bytes"]) for row in run.table("formats.csv") if row["format"] == "tar"]
    [row] = run.rows(library="webdataset", storage="s3")
    epochs = [
        epoch
        for epoch in run.table("epochs.csv")
        if (epoch["library"], epoch["storage"]) == ("webdataset", "s3")
    ]
    assert [(epoch["epoch"], epoch["samples"], epoch["requests"]) for epoch in epochs] == [
        (n, "160", "24") for n in "12"
    ]
    assert [int(epoch["bytes_fetched"]) for epoch in epochs] == pytest.approx([stored] * 2, rel=0.01)
    assert sum(float(epoch["seconds"]) for epoch in epochs) == pytest.approx(float(row["timed_s"]))
    assert (row["requests"], round(float(row["share_of_stored_bytes"]), 1)) == ("48", 1)
    assert float(row["measured_rtt_ms"]) > 15
    assert "" not in (row["server_cpu_s"], row["link_cpu_s"])


def test_each_row_has_its_share_of_the_lower_ceiling(run):
    ceilings = run.table("ceilings.csv")
    assert {row["status"] for row in ceilings} == {"ok"}
    speeds = {
        (row["dataset"], row["format"], row["storage"], row["start"]): row["samples_per_s"]
        for row in ceilings
    }
    for row in run.table():
        read, decode = (
            speeds[row["dataset"], row["format"], row["storage"], row["start"]],
            speeds[row["dataset"], "", "", ""],
        )
        assert (row["read_ceiling"], row["decode_ceiling"]) == (read, decode)
        lower = min(float(read), float(decode))
        assert float(row["share_of_ceiling"]) == pytest.approx(float(row["steady_samples_per_s"]) / lower)
    assert all(bar["decode_ceiling"] for bar in run.table("figures/fig06_workers.csv"))


def test_stand_ins_are_labelled(run):
    provenances = {(row["dataset"], row["provenance"]) for row in run.table()}
    assert provenances == {("random", "generated"), ("cifar10", "standin"), ("coco", "standin")}
    assert f"loaderbench run download --configfile {run.config_file}" in run.output


def test_the_run_explains_itself(run):
    left = (cells := len(run.table())) - len(run.finished)
    assert (f"[{left} done, 0 left]" in run.output) == bool(left)
    for text in ("Config:   smoke", f"{left} to measure", f"{cells} ok"):
        assert text in run.output
    assert run.output.splitlines()[-1] == f"Report:   {run.results / 'report.html'}"
    assert len(run.output.partition(" 0 left]")[2].splitlines()) < 30


def test_no_two_timed_jobs_overlap(run):
    spans = sorted(
        [datetime.fromisoformat(row[end]) for end in ("started_at", "ended_at")] for row in run.table()
    )
    assert all(earlier[1] <= later[0] for earlier, later in itertools.pairwise(spans))


def test_one_repetition_gives_intervals_and_verdicts(run):
    claims = run.table("claims.csv")
    assert [row["claim"] for row in claims] == [str(number) for number in range(1, 27)]
    assert sum(map(int, re.findall(r"\d+", re.search("Claims: .*", run.output)[0]))) == len(claims)
    for row in run.table("summary.csv"):
        assert float(row["ci_low"]) < float(row["median"]) < float(row["ci_high"])
    pairs = [row for row in run.table("comparisons.csv") if row["dataset"] == "coco"]
    assert [(row["library"], row["against"]) for row in pairs] == [
        ("pytorch", "torchdata"),
        ("torchdata", "pytorch"),
    ]


def test_remote_and_cold_cells_are_never_sliced(run):
    waiting = [row for row in run.table("passes.csv") if row["start"] == "cold" or row["consumer"] == "h100"]
    assert {(row["sliced"], row["yardstick_per_s"]) for row in waiting} == {("false", "")}
    assert {row["storage"] for row in waiting} == {"local", "s3", "minio"}
    assert "true" in {row["sliced"] for row in run.table()}


def test_cells_are_measured_figure_by_figure_and_the_first_is_drawn_before_the_rest(run):
    rows = sorted(run.table(), key=lambda row: row["started_at"])
    figures = [int(row["experiments"].split()[0].removeprefix("fig")) for row in rows]
    assert figures == sorted(figures)
    drawn = (run.results / "logs" / "plot_early" / "fig02_timeline.log").stat().st_mtime
    assert drawn < datetime.fromisoformat(rows[-1]["started_at"]).timestamp()
    assert "were not present" not in run.output  # expect_early_outputs


def test_deleting_a_figure_data_or_metadata_loses_no_measurement(run):
    records, figure = run.records(), run.results / "figures" / "fig07_ddp.png"
    assert "Nothing to be done" in run.run()
    shutil.rmtree(run.path / "data")
    shutil.rmtree(run.path / ".snakemake")
    assert "Nothing to be done" in run.run()
    figure.unlink()
    run.run("fig7")
    assert figure.exists()
    assert run.records() == records
    assert len(run.table()) == len(records)
    assert not (run.path / "data").exists()
