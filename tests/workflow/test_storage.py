"""The embedded MinIO, its link, and the page cache."""

import mmap
import os
import statistics
import time
from pathlib import Path

import pytest

from loaderbench.config.storage import LocalSettings, MinioSettings
from loaderbench.harness.conda_forge import minio_program
from loaderbench.libraries.shared.locations import read_bytes
from loaderbench.records import CellError
from loaderbench.storage import embedded, local, page_cache, remote
from loaderbench.storage.link import Link
from loaderbench.system.machine import file_system_of

LOOPBACK_4, LOOPBACK_6 = "0100007F", "0" * 24 + "01000000"  # as /proc/net writes them
CONTENT = os.urandom(250_000)


@pytest.fixture
def copy(tmp_path):
    (tmp_path / "copy" / "deep").mkdir(parents=True)
    (tmp_path / "copy" / "deep" / "a file").write_bytes(CONTENT)
    return tmp_path / "copy"


def test_an_upload_comes_back_through_the_link_and_the_server_ends(copy, tmp_path):
    settings, log = MinioSettings(kind="minio", rtt_ms=50, mbit_per_s=20), tmp_path / "log"
    with (
        remote.connect(settings, copy, tmp_path / "state", log, minio_program) as connection,
        remote.serve(settings, connection, seed=0) as data,
    ):
        for _ in range(2):
            start = time.monotonic()
            assert read_bytes(f"{data.location}/deep/a file", data.s3) == CONTENT
        # Only a lower bound, which load cannot break: most of a round trip, and 2 Mbit at 20 a second.
        assert time.monotonic() - start > 0.03 + 0.09
        assert len(data.link.requests) == 2
        assert 0 < sum(size for _, size in data.link.deliveries) - 2 * len(CONTENT) < 4000
    assert not Path("/proc", str(connection.server.pid)).exists()
    assert data.s3.secret_key not in log.read_text() + repr(data)


def listening_addresses(pid):
    sockets = {path.readlink().name for path in Path("/proc", str(pid), "fd").iterdir() if path.exists()}
    rows = (
        line.split() for table in Path("/proc/net").glob("tcp*") for line in table.read_text().splitlines()
    )
    return {row[1].partition(":")[0] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets}


def test_minio_leaves_a_taken_port_and_listens_on_loopback_with_new_credentials(tmp_path, monkeypatch):
    with embedded.running_minio(minio_program(), tmp_path / "first", tmp_path / "log") as first:
        ports = iter([first.port, embedded._free_port()])
        monkeypatch.setattr(embedded, "_free_port", lambda: next(ports))
        with embedded.running_minio(minio_program(), tmp_path / "second", tmp_path / "log") as second:
            assert second.port != first.port
            assert second.access.secret_key != first.access.secret_key
            assert listening_addresses(second.pid) - {LOOPBACK_6} == {LOOPBACK_4}


@pytest.mark.parametrize(("mean", "deviation"), [(17.3, 1.3), (59.2, 58.5)])
def test_round_trips_have_the_papers_mean_and_deviation(mean, deviation):
    link = Link(0, MinioSettings(kind="minio", rtt_ms=mean, jitter_ms=deviation), seed=0)
    draws = [1000 * link.draw_round_trip_s() for _ in range(50_000)]
    assert min(draws) > 0
    assert (statistics.fmean(draws), statistics.stdev(draws)) == pytest.approx((mean, deviation), rel=0.04)


def test_a_local_path_gets_a_copy_for_the_length_of_the_job(copy, tmp_path, monkeypatch):
    settings = LocalSettings(kind="local", path="$FAST_DISK/bench")
    with pytest.raises(CellError, match="not set"), local.serve(settings, copy):
        pass
    monkeypatch.setenv("FAST_DISK", str(tmp_path / "fast"))
    with local.serve(settings, copy) as data:
        assert data.location.startswith(str(tmp_path / "fast" / "bench"))
        assert read_bytes(f"{data.location}/deep/a file", None) == CONTENT
    assert list((tmp_path / "fast" / "bench").iterdir()) == []


def test_eviction_says_whether_it_worked(copy):
    page_cache.warm(copy)
    assert page_cache.evict(copy) == (file_system_of(copy) != "tmpfs")
    with (
        (copy / "deep" / "a file").open("rb") as file,
        mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as held,
    ):
        assert held.read() == CONTENT
        assert not page_cache.evict(copy)
