"""The axis `resume`. test_contract.py has the built-in libraries that can."""

import pytest
from support import PLUGINS, Folder

ERRORS = {"exact": {}, "replays": {"forgets": True}, "skips": {"error": 8}}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("resume"))
    plugin = str(PLUGINS / "resuming.py")
    grid = {"dataset": "cifar10", "batch_size": 16, "workers": 0}
    folder.configure(
        libraries=[*ERRORS, "pytorch"],
        datasets={"cifar10": {"limit": 200}},
        adapters={name: {"file": plugin, "options": options} for name, options in ERRORS.items()},
        experiments={"stop": [grid | {"resume": True}, grid | {"library": "exact"}]},
    )
    folder.output = folder.run()
    return folder


def test_only_an_exact_resume_gets_a_time(run):
    rows = {row["library"]: row for row in run.rows(resume="true")}
    found = {
        name: (row["status"], row["repeated"], row["dropped"], bool(row["resume_s"]))
        for name, row in rows.items()
    }
    assert found == {
        "exact": ("ok", "0", "0", True),
        "replays": ("invalid", "112", "0", False),
        "skips": ("invalid", "0", "16", False),
        "pytorch": ("unsupported", "", "", False),
    }
    assert (
        rows["skips"]["reason"]
        == "an epoch resumed after 7 and 9 batches gave 184 ids for 200 samples: 0 repeated, 16 missing"
    )
    assert [row["resume_s"] for row in run.rows(resume="false")] == [""]


def test_the_report_names_only_the_exact_resume_and_leads_with_speed(run):
    page = (run.results / "report.html").read_text()
    assert page.count("exact resumes exactly on") == page.count("exactly on") == 1
    assert "Seconds to resume" not in page


def test_the_times_have_a_figure_of_their_own(run):
    [bar] = [bar for bar in run.table("figures/stop_resume.csv") if bar["status"] == "ok"]
    assert (bar["value"], bar["median"]) == (
        "resume_s",
        run.rows(library="exact", resume="true")[0]["resume_s"],
    )
    assert "Seconds to the first batch after a resume" in run.output
    assert {bar["value"] for bar in run.table("figures/stop.csv")} == {"steady_samples_per_s"}
