"""What Snakemake's users expect, and each use of its internals. A test of one begins with its name."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from released import released_folder_without_plugins, stored_files
from support import ONE_PASS

from loaderbench.files import PACKAGE, PROJECT

SNAKEFILE = PROJECT / "workflow" / "Snakefile"
SMALL = {
    "name": "small",
    "device": "cpu",
    "ceilings": False,
    **ONE_PASS,
    "libraries": ["pytorch"],
    "datasets": {"noise": {"kind": "random", "count": 16}},
    "experiments": {"mine": {"dataset": "noise", "batch_size": 4, "workers": 0}},
}


def snakemake(path, *arguments, succeeds=True):
    """Run plain Snakemake in a folder, and return all that it printed."""
    command = [sys.executable, "-m", "snakemake", "--cores", "4", *arguments]
    done = subprocess.run(command, cwd=path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert (done.returncode == 0) == succeeds, done.stdout
    assert "Traceback" not in done.stdout, done.stdout
    return done.stdout


def job_counts(output):
    table = output.partition("Job stats:\n")[2].partition("\ntotal")[0]
    return {rule: int(count) for rule, count in re.findall(r"(?m)^(\w+) +(\d+)$", table)}


def write_importer(path, rules, config=SMALL, more=""):
    module = f"module bench:\n    snakefile: {str(SNAKEFILE)!r}\n    config: {config!r}\n{more}"
    (path / "Snakefile").write_text(f"{module}\nuse rule * from bench as bench_*\n\n{rules}")


def test_only_one_module_uses_snakemakes_internals():
    users = [
        file.name
        for file in PACKAGE.rglob("*.py")
        if re.search(r"(from|import) snakemake\b|\bworkflow\.\w", file.read_text())
    ]
    assert users == ["snakemake_internals.py"]
    assert not any(
        re.search(r"\bworkflow\.(?!rst)", file.read_text()) for file in PROJECT.glob("workflow/*/*.smk")
    )


def test_the_linter_asks_only_for_conda(tmp_path):
    output = snakemake(tmp_path, "--lint", "--snakefile", PROJECT / "Snakefile", succeeds=False)
    assert set(re.findall(r"(?m)^ +\* (.*):$", output)) == {
        "Specify a conda environment or container for each rule."
    }


def test_each_target_has_a_description(folder):
    output = folder.run("--list-target-rules")
    described = dict(re.findall(r"(?m)^(\w+) +\(?(.+?)\)?$", output))
    assert described.keys() >= set(re.findall(r"(?m)^\w+$", output))
    assert described.keys() >= {"all", "download", "envs", "appendix", *(f"fig{n}" for n in range(2, 11))}
    assert described["fig7"] == "Figure 7: ranks. Measures and draws 14 cells of random."


def test_command_tells_a_dry_run_which_keeps_the_name_010_and_estimates_time_and_disk(folder):
    output = folder.configure(**SMALL).run("-n", "--config", "name=010", "repetitions=2")
    assert "Measure noise, pytorch, batch 4, 0 workers, consumer none, repetition 2" in output
    assert "Write noise as files" in output
    assert "results/010/records/" in output
    assert "1 to measure in 2 jobs" in output
    assert re.search(r"Time: +roughly [1-9]\d* (s|min)", output)
    assert re.search(r"Disk: +about .*\b1\.\d MB for 2 copies of the data", output)
    assert not (folder.path / "results").exists()


def test_a_mistyped_target_is_named(folder):
    assert "unknown target 'fig77'. Did you mean 'fig7'?" in folder.run("fig77", succeeds=False)
    assert not (folder.path / "data").exists()


@pytest.fixture(scope="module")
def forced(tmp_path_factory):
    """Measure one cell of a finished folder again."""
    folder = released_folder_without_plugins(tmp_path_factory.mktemp("forced"))
    folder.run("remote", "--config", "refresh=true")
    folder.before = stored_files(folder, "data", "results/stored/records", "results/stored/ceilings")
    folder.output = folder.run("remote", "--forcerun", "measure")
    return folder


def test_command_tells_forcerun_which_measures_again_and_keeps_the_old_record(forced):
    after = stored_files(forced, "data", "results/stored/records", "results/stored/ceilings")
    [new] = after.keys() - forced.before.keys()
    assert forced.before.items() < after.items()
    assert [(row["record"], row["status"]) for row in forced.rows(storage="s3")] == [(new.stem, "ok")]
    assert new.name.endswith("-r1-try2.json")
    assert len(forced.table()) == 3


def test_forceall_measures_records_and_ceilings_again_and_converts_nothing(forced):
    output = forced.run("-n", "--forceall")
    counts = job_counts(output)
    assert (counts["measure"], counts["ceiling"]) == (3, 4)
    assert counts.keys().isdisjoint({"ingest", "convert", "upload"})
    assert "-r1-try3.json" in output


def test_snakemakes_lines_for_each_job_go_to_its_log_alone(forced):
    assert "Finished jobid" not in forced.output
    assert any("Finished jobid" in log.read_text() for log in forced.path.glob(".snakemake/log/*"))


def test_each_jobs_log_says_what_it_did(forced):
    [log] = forced.results.glob("logs/measure/*-try2.log")
    assert re.search(
        r"(?s)Measure cifar10, webdataset, s3.*Reading 32 samples.* samples/s.*Finished", log.read_text()
    )
    for name, line in [
        ("summarise/all", "Wrote 3 measurements"),
        ("plot/remote", "Drew 1"),
        ("report/all", "report.html"),
    ]:
        assert line in (forced.results / "logs" / f"{name}.log").read_text()


def test_the_summary_lists_the_records(forced):
    rows = [line.split("\t") for line in forced.run("remote", "--summary").splitlines()]
    [record] = (row for row in rows if "/records/" in row[0] and "try2" in row[0])
    assert (record[2], record[-1]) == ("measure", "no update")


def test_force_outputs_has_a_table_written_again_that_is_cut_off(forced):
    table = forced.results / "summary.csv"
    whole = table.read_bytes()
    table.write_bytes(whole[:50])
    forced.run("remote")
    assert table.read_bytes() == whole


def test_snakemakes_report_holds_the_figures_and_the_tables(forced):
    forced.run("remote", "--report", "snakemake.zip")
    shutil.unpack_archive(forced.path / "snakemake.zip", forced.path / "unpacked")
    assert {"remote.png", "summary.csv", "report.html"} <= {
        file.name for file in forced.path.glob("unpacked/**/data/**/*")
    }


@pytest.fixture(scope="module")
def importer(tmp_path_factory):
    """Run a workflow that imports ours, with a handler and a slow job of its own. Return its output."""
    path = tmp_path_factory.mktemp("importer")
    rules = (
        "onsuccess:\n    print('The importer is done')\n"
        "rule everything:\n    default_target: True\n    input: 'slow.txt', 'statuses.txt'\n"
        "rule slow:\n    output: 'slow.txt'\n    shell: 'sleep 5; touch {output}'\n"
        "rule statuses:\n    input: 'results/small/summary.csv'\n    output: 'statuses.txt'\n"
        "    shell: 'cp {input} {output}'\n"
    )
    write_importer(path, rules)
    output = snakemake(path, "--verbose")
    assert ",ok," in (path / "statuses.txt").read_text()
    return output


def test_add_importers_handler_runs_ours_and_the_importers_own(importer):
    assert "The importer is done" in importer
    assert "Cells:    1 ok" in importer


def test_declare_pool_keeps_an_importers_job_from_running_beside_a_timed_one(importer):
    assert re.search(r"rule slow:\n(.+\n)*? +resources: .*machine=1\b", importer)
    running = re.search(r"(?s)Measure noise.*?Finished jobid: \d+ \(Rule: bench_measure\)", importer)[0]
    assert "slow" not in running


def test_keep_scheduler_idle_lets_it_run_only_when_a_job_ends(importer):
    assert 4 <= importer.count("Resources before job selection") <= importer.count("Finished jobid") + 1


@pytest.mark.parametrize(
    ("wanted", "cells"),
    [("rules.bench_fig7.input", 2), ("lambda _: 'results/small/figures/mine.png'", 1)],
)
def test_command_tells_which_experiment_an_importers_rule_asks_for(tmp_path, wanted, cells):
    write_importer(tmp_path, f"rule figure:\n    input: {wanted}\n")
    counts = job_counts(snakemake(tmp_path, "-n", "figure"))
    assert (counts["bench_measure"], counts["bench_plot"]) == (cells, 1)


def test_a_prefix_is_refused(tmp_path):
    write_importer(tmp_path, "", more="    prefix: 'elsewhere'\n")
    assert "takes no `prefix`" in snakemake(tmp_path, "-n", succeeds=False)


def test_snakedeploy_gives_a_workflow_that_reads_its_config(tmp_path):
    source, deployed = tmp_path / "loaderbench", tmp_path / "deployed"
    for name in ("config", "profiles", "workflow"):
        shutil.copytree(PROJECT / name, source / name)
    for command in ("init -b main", "add .", "-c user.name=test -c user.email=test@localhost commit -m test"):
        subprocess.run(["git", *command.split()], cwd=source, check=True, capture_output=True)
    deploy = [
        Path(sys.executable).with_name("snakedeploy"),
        "deploy-workflow",
        source,
        deployed,
        "--branch",
        "main",
    ]
    subprocess.run(deploy, check=True, capture_output=True)
    # For a repository on a disk, snakedeploy leaves out the path to it.
    snakefile = deployed / "workflow" / "Snakefile"
    snakefile.write_text(
        re.sub(r"(snakefile: \s*).*", rf"\1'{source}/workflow/Snakefile'", snakefile.read_text())
    )

    (deployed / "config" / "config.yaml").write_text(yaml.safe_dump(SMALL).replace("small", "010"))
    output = snakemake(deployed, "-n")
    assert (job_counts(output)["measure"], job_counts(output)["all"]) == (1, 1)
    assert "results/010/records/noise-pytorch" in output
