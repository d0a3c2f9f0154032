"""Local copies, the page cache, the link's round trips and the user's cache folder."""

import mmap
import statistics

import pytest
from support import COPY_CONTENT

from loaderbench.config.storage import LocalSettings, MinioSettings
from loaderbench.harness.install.cache import cache_dir
from loaderbench.libraries.shared.locations import read_bytes
from loaderbench.records import CellError
from loaderbench.storage import local, page_cache
from loaderbench.storage.link import EmulatedLink
from loaderbench.system.machine import file_system_of


@pytest.mark.parametrize(("mean", "deviation"), [(17.3, 1.3), (59.2, 58.5)])
def test_round_trips_have_the_papers_mean_and_deviation(mean, deviation):
    link = EmulatedLink(0, MinioSettings(kind="minio", rtt_ms=mean, jitter_ms=deviation), seed=0)
    draws = [1000 * link.random_round_trip_s() for _ in range(50_000)]
    assert min(draws) > 0
    assert (statistics.fmean(draws), statistics.stdev(draws)) == pytest.approx((mean, deviation), rel=0.04)


def test_a_local_path_gets_a_copy_for_the_length_of_the_job(copy, tmp_path, monkeypatch):
    settings = LocalSettings(kind="local", path="$FAST_DISK/bench")
    with pytest.raises(CellError, match="not set"), local.serve(settings, copy):
        pass
    monkeypatch.setenv("FAST_DISK", str(tmp_path / "fast"))
    with local.serve(settings, copy) as data:
        assert data.location.startswith(str(tmp_path / "fast" / "bench"))
        assert read_bytes(f"{data.location}/deep/a file", None) == COPY_CONTENT
    assert list((tmp_path / "fast" / "bench").iterdir()) == []


def test_eviction_says_whether_it_worked(copy):
    page_cache.warm(copy)
    assert page_cache.evict(copy) == (file_system_of(copy) != "tmpfs")
    with (
        (copy / "deep" / "a file").open("rb") as file,
        mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as held,
    ):
        assert held.read() == COPY_CONTENT
        assert not page_cache.evict(copy)


@pytest.mark.parametrize("chosen", [None, "", "elsewhere"])
def test_the_users_cache_follows_xdg(tmp_path, monkeypatch, chosen):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.delenv("LOADERBENCH_CACHE")
    if chosen is not None:
        monkeypatch.setenv("XDG_CACHE_HOME", chosen and str(tmp_path / chosen))
    assert cache_dir() == tmp_path / (chosen or ".cache") / "loaderbench"
