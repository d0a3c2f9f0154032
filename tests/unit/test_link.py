"""The emulated link after a suspension, and in front of a server that throttles."""

import asyncio
import http.client
import math
import time
from types import SimpleNamespace

import pytest
from throttling import throttling_server

from loaderbench.config.storage import MinioSettings
from loaderbench.harness.timing.throttling import watching_for_refusals
from loaderbench.records import CellError
from loaderbench.storage import link
from loaderbench.storage.location import DataLocation


def test_the_link_never_makes_up_for_a_suspension(monkeypatch):
    clock, late_s, slept = SimpleNamespace(now=0, monotonic=lambda: clock.now), iter([0, 10, 0, 0]), []

    async def sleep(seconds):
        slept.append(seconds)
        clock.now += seconds + next(late_s)

    monkeypatch.setattr(link, "time", clock)
    monkeypatch.setattr(asyncio, "sleep", sleep)
    emulated = link.EmulatedLink(0, MinioSettings(kind="minio", rtt_ms=20), seed=0)
    waits = [asyncio.run(emulated._wait_a_round_trip()) for _ in range(4)]
    assert (slept, waits) == (pytest.approx([0.02] * 4), pytest.approx([0.02, None, 0.02, 0.02]))


def test_the_link_sees_each_refusal_whatever_the_client(tmp_path):
    with (
        throttling_server(None, lambda path, _: path == "/busy") as server,
        link.EmulatedLink(server.server_port, MinioSettings(kind="minio"), seed=0).running() as relay,
        watching_for_refusals(DataLocation("", link=relay), tmp_path) as refusals,
    ):
        connection, statuses = http.client.HTTPConnection("127.0.0.1", relay.port), []
        for path in ("/busy", "/free", "/busy"):
            connection.request("GET", path)
            with connection.getresponse() as response:
                statuses.append((response.status, b"SlowDown" in response.read()))
        connection.close()
    assert (statuses, refusals.count(0, math.inf)) == ([(503, True), (200, False), (503, True)], 2)


@pytest.mark.parametrize(("refused", "status"), [(0, "invalid"), (1, "failed")])
def test_samples_that_are_missing_after_a_refusal_are_not_the_librarys_fault(tmp_path, refused, status):
    def measure(relay):
        with watching_for_refusals(DataLocation("", link=relay), tmp_path):
            relay.refusals += [time.monotonic()] * refused
            raise CellError("invalid", "an id is missing")

    with pytest.raises(CellError, match="an id is missing") as raised:
        measure(link.EmulatedLink(0, MinioSettings(kind="minio"), seed=0))
    assert (raised.value.status, "503 SlowDown" in raised.value.reason) == (status, bool(refused))
