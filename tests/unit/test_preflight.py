"""What the machine allows, and the checks on it before a run."""

import contextlib
import os
import shutil
from collections import namedtuple
from types import SimpleNamespace

import pytest
from layouts import encoded, write
from PIL import Image
from support import Folder

from loaderbench.config.experiments import Experiments
from loaderbench.config.loading import load_config
from loaderbench.datasets.workload import Size
from loaderbench.errors import UserError
from loaderbench.files import PROJECT
from loaderbench.harness.install.environments import Environment
from loaderbench.jobs.preflight import machine
from loaderbench.jobs.preflight.inputs import check_data
from loaderbench.plan.planner import Planner
from loaderbench.system.limits import SystemMemory, usable_cores

GB = 10**9
CGROUPS = {
    "version 2": (
        "0::/job/step",
        "30 1 0:26 / {mount} rw - cgroup2 cgroup2 rw",
        {
            **{
                "job/cpu.max": "250000 100000",
                "job/step/cpu.max": "max 100000",
                "job/step/memory.max": "max",
            },
            **{
                "job/memory.max": 4 * GB,
                "job/memory.current": 3 * GB,
                "job/memory.stat": f"inactive_file {GB}",
            },
        },
    ),
    "version 1 in a container": (
        "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc",
        "30 1 0:26 /docker/abc {mount} rw - cgroup cgroup rw,cpu,cpuacct\n"
        "31 1 0:27 /docker/abc {mount} rw - cgroup cgroup rw,memory",
        {
            **{"cpu.cfs_quota_us": 300000, "cpu.cfs_period_us": 100000, "memory.limit_in_bytes": 4 * GB},
            **{"memory.usage_in_bytes": 3 * GB, "memory.stat": f"total_active_file {GB}"},
        },
    ),
}


@pytest.mark.parametrize("version", CGROUPS)
def test_cores_and_memory_are_the_least_that_any_cgroup_allows(tmp_path, monkeypatch, version):
    memberships, mounts, limits = CGROUPS[version]
    files = {f"my groups/{name}": content for name, content in limits.items()} | {
        "self/cgroup": memberships,
        "self/mountinfo": mounts.format(mount=f"{tmp_path}/my\\040groups"),
        "meminfo": "MemTotal: 64000000 kB\nMemAvailable: 60000000 kB",
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    for affinity, cores in ((64, 3), (2, 2)):
        monkeypatch.setattr(os, "sched_getaffinity", lambda _, affinity=affinity: set(range(affinity)))
        assert usable_cores(tmp_path) == cores
    assert (SystemMemory(tmp_path).total, SystemMemory(tmp_path).available()) == (4 * GB, 2 * GB)


@pytest.fixture
def plan_with_free(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def plan_with_free(free, name):
        monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(free))
        config, defined = load_config([PROJECT / "config" / name])
        experiments = Experiments(config, defined)
        plan = Planner(config, experiments).plan(experiments.run)
        plan.pending = list(plan.by_record)
        return plan, check_data(plan)

    return plan_with_free


def test_the_disk_must_hold_every_copy_and_the_downloads(plan_with_free):
    machine.check_disks(machine.disk_needs(*plan_with_free(250 * GB, "paper.yaml"), []))
    with pytest.raises(UserError, match=r"(?s)about 2\d\d\.\d GB .* 100\.0 GB is free.*downloading coco"):
        machine.check_disks(machine.disk_needs(*plan_with_free(100 * GB, "paper.yaml"), []))


def test_a_format_of_raw_pixels_needs_more_disk_than_its_pngs(tmp_path):
    files = {f"{name}/1.png": encoded(Image.new("RGB", (1000, 1000)), "PNG") for name in ("cat", "dog")}
    write(tmp_path / "set", files)

    def needed(library, **settings):
        datasets, grid = {"mine": {"path": "set", **settings}}, {"dataset": "mine", "workers": 0}
        folder = Folder(tmp_path).configure(libraries=[library], datasets=datasets, experiments={"one": grid})
        plan = folder.plan()
        plan.pending = list(plan.by_record)
        with contextlib.chdir(tmp_path):
            return sum(need.size for need in machine.disk_needs(plan, check_data(plan), []))

    assert needed("pytorch") < 100_000 < 6_000_000 < needed("ffcv")
    assert needed("ffcv", store_format="jpeg") < 100_000


def test_dockers_default_shared_memory_is_too_small(plan_with_free):
    machine.check_shared_memory(*plan_with_free(GB, "config.yaml"))
    with pytest.raises(UserError, match=r"64\.0 MB free, and the workers of \(random.*--shm-size"):
        machine.check_shared_memory(*plan_with_free(64e6, "config.yaml"))


@pytest.mark.parametrize(
    ("tuning", "transform", "bytes_per_pixel"),
    [("stock", "imagenet", 12), ("tuned", "imagenet", 3), ("tuned", "mine.py:floats", 12)],
)
def test_shared_memory_must_hold_the_queued_batches_in_their_own_type(
    folder, monkeypatch, tuning, transform, bytes_per_pixel
):
    (folder.path / "mine.py").write_text("def floats(image): ...")
    plan = folder.configure(
        libraries=["pytorch"],
        datasets={"random": {"count": 1000, "transform": transform}},
        experiments={"mine": {"dataset": "random", "batch_size": 10, "workers": 2, "tuning": tuning}},
    ).plan()
    plan.pending, sizes = list(plan.by_record), {"random": Size(1000, 0, pixels=224**2)}
    usage = SimpleNamespace(free=5 * 10 * 224**2 * bytes_per_pixel)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    machine.check_shared_memory(plan, sizes)
    usage.free -= 1
    with pytest.raises(UserError, match="--shm-size"):
        machine.check_shared_memory(plan, sizes)


def test_a_missing_compiler_is_named_only_where_one_is_needed(tmp_path, monkeypatch):
    monkeypatch.setenv("LOADERBENCH_CACHE", str(tmp_path))
    environments = [Environment.from_lock(name) for name in ("ffcv", "pytorch")]
    assert machine.check_compiler(environments) == []
    monkeypatch.setenv("CXX", "no-such-compiler")
    [warning] = machine.check_compiler(environments)
    assert "ffcv needs a C++ compiler, and no-such-compiler is not on PATH" in warning
