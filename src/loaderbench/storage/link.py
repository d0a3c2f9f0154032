"""Emulate a network link with a TCP relay on loopback that has a round trip, a bandwidth and a service time.

It models neither loss nor TCP's slow start.
"""

import asyncio
import contextlib
import math
import os
import random
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from loaderbench.system.refusals import TRY_LATER

if TYPE_CHECKING:  # the GPU's tests import the harness without pydantic
    from loaderbench.config.storage import MinioSettings

CHUNK_BYTES = 1 << 18
LATENESS_WEIGHT = 0.1
# A timer that fires later than this was held up, as by a suspension, and no network makes up for that.
MOST_LATENESS_S = 0.1
REFUSALS = tuple(b"HTTP/1.1 %d" % status for status in TRY_LATER)


@dataclass
class _Exchange:
    answered: bool = True


class EmulatedLink:
    def __init__(self, server_port: int, settings: "MinioSettings", seed: int) -> None:
        self.port = 0
        self.task = ""  # its thread's path in /proc
        self.waits: list[float] = []  # the round trips, as the clock saw them
        self.requests: list[float] = []  # when each began
        self.deliveries: list[tuple[float, int]] = []  # when, and how many bytes
        self.refusals: list[float] = []  # when the server told a client to try later
        self._server_port = server_port
        self._settings = settings
        self._random = random.Random(seed)
        self._lateness_s = 0.0
        self._free_at = 0.0  # all connections share the bandwidth

    @contextlib.contextmanager
    def running(self) -> Iterator[Self]:
        loop, stop, listening = asyncio.new_event_loop(), asyncio.Event(), threading.Event()

        async def serve() -> None:
            server = await asyncio.start_server(self._relay, "127.0.0.1", 0, backlog=1024)
            self.port = server.sockets[0].getsockname()[1]
            listening.set()
            await stop.wait()
            server.close()

        def run() -> None:
            with asyncio.Runner(loop_factory=lambda: loop) as runner:
                runner.run(serve())

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        if not listening.wait(30):
            raise OSError("the emulated link could not listen on loopback")
        self.task = f"{os.getpid()}/task/{thread.native_id}"
        try:
            yield self
        finally:
            loop.call_soon_threadsafe(stop.set)
            thread.join()

    def random_round_trip_s(self) -> float:
        """Draw a log-normal round trip, which stays positive even if the deviation equals the mean."""
        mean, deviation = self._settings.rtt_ms / 1000, self._settings.jitter_ms / 1000
        if not deviation:
            return mean
        variance = math.log1p((deviation / mean) ** 2)
        return self._random.lognormvariate(math.log(mean) - variance / 2, math.sqrt(variance))

    async def _wait_a_round_trip(self) -> float | None:
        """Sleep for a round trip, and return how long that took unless it was held up.

        Timers fire late, so each is set early by their recent mean lateness.
        """
        start, sleep_s = time.monotonic(), max(0, self.random_round_trip_s() - self._lateness_s)
        await asyncio.sleep(sleep_s)
        waited = time.monotonic() - start
        if waited - sleep_s > MOST_LATENESS_S:
            return None
        self._lateness_s += LATENESS_WEIGHT * (waited - sleep_s - self._lateness_s)
        return waited

    async def _relay(self, from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        # Either side may hang up at any moment, as on a real network.
        with contextlib.suppress(OSError, asyncio.CancelledError), contextlib.closing(to_client):
            await self._wait_a_round_trip()  # TCP's handshake
            from_server, to_server = await asyncio.open_connection(
                "127.0.0.1", self._server_port, limit=CHUNK_BYTES
            )
            exchange = _Exchange()
            forwarding = asyncio.create_task(self._forward_requests(from_client, to_server, exchange))
            with contextlib.closing(to_server):
                try:
                    await self._forward_responses(from_server, to_client, exchange)
                finally:
                    forwarding.cancel()

    async def _forward_requests(
        self, client: asyncio.StreamReader, server: asyncio.StreamWriter, exchange: _Exchange
    ) -> None:
        """Forward each request after a whole round trip, which to the client equals half each way."""
        with contextlib.suppress(OSError), contextlib.closing(server):
            while data := await client.read(CHUNK_BYTES):
                if exchange.answered:
                    exchange.answered = False
                    self.requests.append(time.monotonic())
                    if waited := await self._wait_a_round_trip():
                        self.waits.append(waited)
                    if self._settings.first_byte_ms:
                        await asyncio.sleep(self._settings.first_byte_ms / 1000)
                server.write(data)
                await server.drain()

    async def _forward_responses(
        self, server: asyncio.StreamReader, client: asyncio.StreamWriter, exchange: _Exchange
    ) -> None:
        while data := await server.read(CHUNK_BYTES):
            if not exchange.answered and data.startswith(REFUSALS):
                self.refusals.append(time.monotonic())
            exchange.answered = True
            if self._settings.mbit_per_s:
                # A little slack, so that a late wake-up does not eat into the bandwidth.
                start = max(self._free_at, time.monotonic() - 0.003)
                self._free_at = start + 8 * len(data) / (self._settings.mbit_per_s * 1e6)
                await asyncio.sleep(self._free_at - time.monotonic())
            self.deliveries.append((time.monotonic(), len(data)))
            client.write(data)
            await client.drain()
