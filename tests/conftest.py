"""What all tests share: a sealed environment, the order of the files, and the rule for unit tests."""

import gc
import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import settings
from thorough import THOROUGH

gc.set_threshold(100_000)  # or collecting among pandas' objects takes a tenth of the unit tests' time
# No test may use the developer's own account.
for name in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[name]
os.environ["AWS_CONFIG_FILE"] = os.environ["AWS_SHARED_CREDENTIALS_FILE"] = os.devnull
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["SLURM_CONF"] = os.devnull
os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ["no_proxy"] = "127.0.0.1"
pytest.register_assert_rewrite(
    "support", "kills", "stored", "browser", "checking", "file_histories", "released", "layouts"
)
settings.register_profile("seeded", derandomize=True, max_examples=50, deadline=None, database=None)
settings.load_profile("seeded")

TESTS = Path(__file__).parent
collect_ignore = ["gpu"]  # libraries/test_gpu_suite.py runs those, in an environment with torch
# A worker that is free takes the next file. The first ones run while scripts/test.sh builds the environments,
# so they need none or only PyTorch's. Then come the longest, so that the workers end together.
# Files that are not named here are short, and go last.
ORDER = [
    "unit",
    "workflow/test_stopping_early.py",
    "workflow/test_cluster.py",
    "workflow/test_faults.py",
    "workflow/test_output.py",
    "workflow/test_unwritable.py",
    "workflow/test_default_run.py",
    "workflow/test_shortcuts.py",
    "workflow/test_misbehaving.py",
    "workflow/test_smoke.py",
    "libraries/test_contract.py",
    "workflow/test_video.py",
    "workflow/test_text.py",
    "workflow/test_advice.py",
    "workflow/test_layouts.py",
    "check",
    "libraries/test_exports.py",
    "libraries/test_gpu_suite.py",
    "workflow/test_passes.py",
    "workflow/test_outside_bucket.py",
    "workflow/test_snakemake.py",
    "workflow/test_edited_imports.py",
    "workflow/test_upgrade.py",
    "workflow/test_reruns.py",
    "workflow/test_adapters.py",
    "workflow/test_bucket_faults.py",
    "workflow/test_package.py",
    "workflow/test_damage.py",
    "workflow/test_report.py",
    "workflow/test_gate.py",
]
NO_BUILDING = "A unit test may install no environment and no program. Move it to tests/workflow."


def pytest_collection_modifyitems(items):
    """Leave out the thorough cases, sort the files by ORDER, and keep each file's tests in their order."""

    def is_thorough(item):
        return any(words in item.name for words in THOROUGH.get(str(item.path.relative_to(TESTS)), ()))

    def place(item):
        matches = (number for number, name in enumerate(ORDER) if item.path.is_relative_to(TESTS / name))
        return next(matches, len(ORDER))

    if os.environ.keys().isdisjoint({"LOADERBENCH_ALL_SETTINGS", "LOADERBENCH_LIBRARIES"}):
        items[:] = [item for item in items if not is_thorough(item)]
    items.sort(key=place)


@pytest.fixture(scope="module", autouse=True)
def cache_of_unit_tests(request, tmp_path_factory):
    """Give a file of unit tests an empty cache, so that a full one cannot hide what it would build."""
    if not request.path.is_relative_to(TESTS / "unit"):
        yield None
        return
    from loaderbench.harness.install import addons, conda_forge, environments

    def refuse(*_, **__):
        pytest.fail(NO_BUILDING)

    cache = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOADERBENCH_CACHE", str(cache))
        patch.setenv("UV_OFFLINE", "1")  # so that a subprocess that tries gives up at once
        for module in (addons, conda_forge, environments):
            patch.setattr(module, "run_installer", refuse)
        yield cache


@pytest.fixture(autouse=True)
def unit_tests_ingest_in_threads(request, cache_of_unit_tests, monkeypatch):
    """Spare unit tests the forking of pytest, which outlasts their ingests. The workflow's tests do fork."""
    if cache_of_unit_tests and not request.node.get_closest_marker("forks"):
        threads = lambda workers, *_: ThreadPoolExecutor(workers)  # noqa: E731
        monkeypatch.setattr("loaderbench.datasets.pools.ProcessPoolExecutor", threads)


@pytest.fixture(autouse=True)
def unit_tests_build_nothing(cache_of_unit_tests):
    """Fail a unit test that began to install something, even in a subprocess."""

    def begun():
        folders = ("envs", "addons", "programs") if cache_of_unit_tests else ()
        return {path for name in folders for path in cache_of_unit_tests.glob(f"{name}/*/")}

    before = begun()
    yield
    assert begun() <= before, NO_BUILDING


@pytest.fixture
def folder(tmp_path):
    """Give the test an empty working folder."""
    from support import Folder

    return Folder(tmp_path)


@pytest.fixture
def raise_version(tmp_path, monkeypatch):
    """Put every part back at version 1, and return a function that raises one."""
    from loaderbench.plan.history import versions

    table = tmp_path / "versions.toml"
    table.write_text(re.sub(r"(?m) = \d+$", " = 1", versions.VERSIONS_FILE.read_text()))
    monkeypatch.setattr(versions, "VERSIONS_FILE", table)
    versions.version_of.cache_clear()

    def raise_version(name):
        text, count = re.subn(
            rf"(?m)^{name} = (\d+)$", lambda m: f"{name} = {int(m[1]) + 1}", table.read_text()
        )
        assert count == 1
        table.write_text(text)
        versions.version_of.cache_clear()

    yield raise_version
    versions.version_of.cache_clear()


@pytest.fixture
def copy(tmp_path):
    """Give the test a converted copy that holds one file."""
    from support import COPY_CONTENT

    (tmp_path / "copy" / "deep").mkdir(parents=True)
    (tmp_path / "copy" / "deep" / "a file").write_bytes(COPY_CONTENT)
    return tmp_path / "copy"
