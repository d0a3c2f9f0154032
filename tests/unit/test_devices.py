"""What `device: auto` measures again. Shell scripts stand in for `nvidia-smi` and `sinfo`."""

import logging
import os

import pytest
from released import pretend_measured, released_folder_without_plugins, second_folder_without_plugins

from loaderbench.files import read_json, write_json
from loaderbench.plan.reuse.cluster import Cluster

NODE = {"cpu": "A GPU node's", "cores": 64, "memory_bytes": 2**39, "system": "Linux"}
EXCLUSIVE = {"slurm_extra": "--exclusive"}
PARTITIONS = "short* (null)\ngpu gpu:a100:4(S:0-1)\ngpu gpu:h100:8\nmixed gpu:1\nmixed (null)"


@pytest.fixture(autouse=True)
def stand_in(tmp_path_factory, monkeypatch):
    """Return a function that makes a program print a text. At first there is no GPU."""
    programs = tmp_path_factory.mktemp("programs")
    monkeypatch.setenv("PATH", f"{programs}:{os.environ['PATH']}")
    for name in ("CUDA_VISIBLE_DEVICES", "SBATCH_PARTITION"):
        monkeypatch.delenv(name, raising=False)

    def stand_in(name, text):
        (programs / name).write_text(f"#!/bin/sh\necho '{text}'\n")
        (programs / name).chmod(0o755)

    stand_in("nvidia-smi", "")
    stand_in("sinfo", PARTITIONS)
    return stand_in


@pytest.fixture
def folder(tmp_path):
    """Return the second release's folder, as if a login node had measured it."""
    folder = second_folder_without_plugins(tmp_path)
    rewrite(folder, "*/*.json", lambda stored: stored["machine"].update(cpu="A login node's"))
    return folder


def rewrite(folder, pattern, change):
    for path in folder.results.glob(pattern):
        change(stored := read_json(path))
        write_json(path, stored)


def move_to_gpu(stored):
    stored["machine"] = NODE
    stored.get("run", {}).update(device="cuda")


def missing(folder, *targets, **options):
    """Count the records and the ceilings that a run would measure."""
    plan = folder.plan(*targets, **options)
    paths = {path for planned in plan.cells for path in planned.files(plan.results)}
    kinds = [path.parent.name for path in paths if not (folder.path / path).exists()]
    return kinds.count("records"), kinds.count("ceilings")


def measure_on(folder, device, **options):
    plan, run = folder.plan(**options), read_json(min(folder.results.glob("records/*.json")))["run"]
    before = set(folder.results.glob("*/*.json"))
    pretend_measured(folder, plan, machine=NODE, gpu_expected=plan.expects_gpu)
    for path in set(folder.results.glob("records/*.json")) - before:
        write_json(path, read_json(path) | {"run": run | {"device": device}})
    return set(plan.by_record)


NOTHING, EVERYTHING = (0, 0), (5, 6)


def test_a_gpu_node_measures_what_a_login_node_has_and_the_login_node_then_keeps_that(
    folder, stand_in, caplog
):
    assert missing(folder) == NOTHING
    stand_in("nvidia-smi", "GPU 0: A100")
    assert (missing(folder), folder.plan().changed) == (EVERYTHING, ["the device (there is a GPU now)"])
    on_gpu = measure_on(folder, "cuda")
    assert missing(folder) == NOTHING
    stand_in("nvidia-smi", "")
    with caplog.at_level(logging.INFO, "loaderbench"):
        assert (missing(folder), folder.planned_records()) == (NOTHING, on_gpu)
    assert "measured on a GPU are kept" in caplog.text


def test_device_cpu_measures_nothing_again_on_a_gpu_node(tmp_path, stand_in):
    folder = released_folder_without_plugins(tmp_path, device="cpu")
    stand_in("nvidia-smi", "GPU 0: A100")
    assert missing(folder) == NOTHING


def test_other_targets_keep_their_rows_on_a_gpu_node(folder, stand_in):
    before = folder.plan().cells
    stand_in("nvidia-smi", "GPU 0: A100")
    assert missing(folder, "decoded") == (1, 2)
    assert folder.plan("decoded").cells[:-1] == before[:-1]


@pytest.mark.parametrize(("is_on_gpu", "expected"), [(True, NOTHING), (False, EVERYTHING)])
def test_an_earlier_releases_failure_counts_if_its_hardware_had_a_gpu(folder, stand_in, is_on_gpu, expected):
    def fail(record):
        record["status"] = "timeout"
        del record["run"]

    rewrite(folder, "*/*.json" if is_on_gpu else "nothing", move_to_gpu)
    rewrite(folder, "records/*webdataset*.json", fail)
    stand_in("nvidia-smi", "GPU 0: A100")
    assert missing(folder) == expected


def test_device_cuda_measures_the_ceilings_on_its_own_hardware(folder):
    folder.config_file.write_text(folder.config_file.read_text().replace("device: auto", "device: cuda"))
    assert missing(folder) == EVERYTHING


@pytest.mark.parametrize(
    ("resources", "uses_slurm", "expected"),
    [
        (EXCLUSIVE, True, False),
        (EXCLUSIVE | {"slurm_partition": "gpu"}, True, True),
        (EXCLUSIVE | {"slurm_partition": "gpu,short"}, True, None),
        (EXCLUSIVE | {"slurm_partition": "mixed"}, True, None),
        (EXCLUSIVE | {"slurm_partition": "a formula"}, True, None),
        ({"slurm_partition": "gpu"}, True, None),
        ({"slurm_partition": "mixed", "slurm_extra": "--exclusive --gres=gpu:1"}, True, True),
        ({"gpu": "2"}, False, True),
        ({"gpu": "0"}, False, None),
    ],
)
def test_what_a_cluster_tells_of_its_gpus(resources, uses_slurm, expected):
    assert Cluster(resources, uses_slurm).gives_gpus() is expected


def test_on_a_cluster_the_nodes_decide_and_not_the_submitting_host(folder, stand_in, caplog):
    def on(partition):
        return Cluster(EXCLUSIVE | {"slurm_partition": partition}, uses_slurm=True)

    assert missing(folder, cluster=on("gpu")) == EVERYTHING
    stand_in("nvidia-smi", "GPU 0: of the login node")
    with caplog.at_level(logging.INFO, "loaderbench"):
        assert missing(folder, cluster=on("short")) == NOTHING
        assert "are kept" not in caplog.text
        assert missing(folder, cluster=on("mixed")) == NOTHING
        assert "set `device: cuda`" in caplog.text


def test_a_cluster_that_gave_no_gpu_after_all_is_not_asked_for_ever(folder, stand_in):
    cluster = Cluster({"gpu": "1"}, uses_slurm=False)
    measure_on(folder, "cpu", cluster=cluster)
    assert missing(folder, cluster=cluster) == NOTHING
    stand_in("nvidia-smi", "GPU 0: A100")
    assert missing(folder) == (5, 0)
