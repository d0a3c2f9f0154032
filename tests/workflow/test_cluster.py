"""The profiles and the batch script, on a real Slurm."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest
import slurm
from kills import soon_none
from PIL import Image
from support import Folder

from loaderbench.files import PROJECT
from loaderbench.harness.install.environments import Environment
from loaderbench.system.limits import usable_cores

LOOK_OFTEN = ("--seconds-between-status-checks", "1", "--slurm-init-seconds-before-status-checks", "1")


def config(workers):
    """Return a config with one cell for each count of workers."""
    return {
        "libraries": ["pytorch"],
        "datasets": {"noise": {"kind": "random", "count": 40}},
        "storage": {"local": {"path": "disks/$SLURMD_NODENAME"}},
        "experiments": {"mine": {"dataset": "noise", "batch_size": 8, "workers": workers}},
    }


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Start Slurm, and yield the words that run a command on it."""
    if not (slurm.is_possible() or os.environ.get("CI")):
        pytest.skip(f"it needs root and {', '.join(slurm.PROGRAMS)}")
    Environment.from_lock("pytorch").ensure()  # the cluster has no network
    with slurm.running(tmp_path_factory.mktemp("slurm")) as wrapper:
        yield wrapper


@pytest.fixture(scope="module")
def run(cluster, tmp_path_factory):
    """Send every job of one cell through Slurm. The later tests carry on in this folder, in their order."""
    folder = Folder(tmp_path_factory.mktemp("cluster")).configure(**config(workers=[2]))
    folder.output = folder.run("--profile", "profiles/slurm", *LOOK_OFTEN, wrapper=cluster)
    folder.jobs = jobs_of(cluster)
    return folder


def jobs_of(cluster):
    """List the fields of every job that the cluster has been given."""
    listing = subprocess.check_output([*cluster, "scontrol", "--oneliner", "show", "jobs"], text=True)
    return [dict(word.split("=", 1) for word in line.split() if "=" in word) for line in listing.splitlines()]


def test_cells_are_measured_and_drawn_through_slurm(run):
    assert [(row["status"], row["samples"]) for row in run.table()] == [("ok", "40")]
    assert {row["sliced"] for row in run.table("passes.csv")} == {"true"}
    assert Image.open(run.results / "figures" / "mine.png").width > 1000
    assert {job["JobState"] for job in run.jobs} == {"COMPLETED"}
    rules = sorted(job["Comment"].split("_")[1] for job in run.jobs)
    assert rules == ["convert", "ingest", "measure", "plot", "report", "summarise"]
    assert re.search(r"(?m)^\[\d/\d jobs\] Measure ", run.output), run.output


def test_a_timed_job_has_its_node_and_can_use_every_core(run):
    timed = [job for job in run.jobs if job["Comment"].startswith(("rule_measure", "rule_convert"))]
    assert {(job["OverSubscribe"], int(job["NumCPUs"])) for job in timed} == {("NO", slurm.CORES)}
    assert {
        (job["NumNodes"], f"mem={slurm.MEMORY_MB}M" in job["TRES"] or job["MinMemoryNode"] == "0")
        for job in timed
    } == {("1", True)}
    assert {int(row["cores"]) for row in run.table()} == {usable_cores()}


def test_the_batch_script_carries_on_inside_one_allocation(cluster, run):
    records, jobs = run.records(), len(jobs_of(cluster))
    submit = ["sbatch", "--wait", "--export", f"ALL,PATH={Path(sys.executable).parent}:{os.environ['PATH']}"]
    arguments = ["summarise", "--configfile", run.configure(**config(workers=[2, 0])).config_file]
    script = PROJECT / "scripts" / "one_allocation.sbatch"
    subprocess.run([*cluster, *submit, script, *arguments], cwd=run.path, check=True)
    assert records.items() < run.records().items()
    assert [(row["status"], row["samples"]) for row in run.table()] == [("ok", "40")] * 2
    assert len(jobs_of(cluster)) == jobs + 1


def test_another_schedulers_command_submits_timed_jobs_side_by_side_on_two_nodes(cluster, run):
    jobs = len(jobs_of(cluster))
    # Each job waits at the door for the other, so this ends only if `nodes` lets both be submitted.
    door = run.path / "door"
    door.write_text(
        '#!/bin/sh\necho "$@" >>asked\n'
        'for script; do :; done\nid=$(sbatch --parsable --exclusive --hold "$script")\necho $id >>held\n'
        "[ $(wc -l <held) -lt 2 ] || scontrol release $(paste -sd, held) 2>/dev/null\necho $id\n"
    )
    door.chmod(0o755)
    submit = ["--cluster-generic-submit-cmd", f"{door} {{resources.gpu}} {{resources.placement}}"]
    settings = ["--seconds-between-status-checks", "1", "--config", "repetitions=2", "nodes=2"]
    wrapper = ["timeout", "300", *cluster]
    run.run("summarise", "--profile", "profiles/cluster-generic", *submit, *settings, wrapper=wrapper)
    assert [row["status"] for row in run.table()] == ["ok"] * 4
    assert len(jobs_of(cluster)) == jobs + 3
    assert sorted(job["NodeList"] for job in jobs_of(cluster)[jobs : jobs + 2]) == list(slurm.NODES)
    logs = [
        (run.results / "logs" / "measure" / f"{row['record']}.log").read_text()
        for row in run.rows(repetition=2)
    ]
    assert sorted(re.search(r"samples from \S+/disks/(\w+)/", log)[1] for log in logs) == list(slurm.NODES)
    asked = [line.split()[:-1] for line in (run.path / "asked").read_text().splitlines()]
    assert asked == [["0", "-l", "place=excl"]] * 2 + [["0"]]


def test_sigterm_cancels_the_jobs_that_were_submitted(cluster, run):
    jobs, arguments = (
        len(jobs_of(cluster)),
        ["summarise", "--profile", "profiles/slurm", "--config", "repetitions=3"],
    )
    with run.start(*arguments, wrapper=cluster, stdout=subprocess.PIPE, text=True) as process:
        while not any(job["JobState"] == "RUNNING" for job in jobs_of(cluster)[jobs:]):
            assert process.poll() is None
            time.sleep(0.2)
        process.terminate()
        assert process.communicate(timeout=120)[0].endswith("SIGTERM. The same command carries on.\n")
    assert not soon_none(lambda: {job["JobState"] for job in jobs_of(cluster)[jobs:]} - {"CANCELLED"}, 60)
