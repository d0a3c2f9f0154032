"""Judge the claims about reading over a network by total time, as the paper did."""

from itertools import permutations

import numpy as np

from loaderbench.analysis.claims.cells import Cells, LinkFacts, MissingCells, Values
from loaderbench.analysis.claims.rules import ClaimResult, between, claim, stack
from loaderbench.analysis.claims.wording import listed, with_interval, with_intervals

S3_RTT_MS, WIFI_RTT_MS, RTT_TOLERANCE = 17.3, 59.2, 0.25
RUNS = "two cold epochs of RANDOM, locally and at round trips"


class Network:
    """Compare two cold epochs from the local disk and over each link."""

    def __init__(self, cells: Cells) -> None:
        chosen = cells.where(dataset="random", start="cold", epochs=2, filtered=False, is_whole=True)
        self.cells = chosen.with_paper_consumer()
        self.links: dict[str, LinkFacts] = {
            cell.settings["storage"]: cell.settings["link"] for cell in self.cells.where(is_remote=True)
        }
        self.local = next(iter(self.cells.where(is_remote=False).group_by("storage")), None)

    def near(self, rtt_ms: float) -> list[str]:
        """Return the links of about that round trip, widest first."""
        names = [name for name, link in self.links.items() if abs(link.rtt_ms / rtt_ms - 1) <= RTT_TOLERANCE]
        if not names:
            raise MissingCells
        return sorted(names, key=lambda name: -np.nan_to_num(self.links[name].mbit_per_s, nan=np.inf))

    def increase(self, library: str, storage: str) -> Values:
        """Return by what share the library's total time there exceeds that on the local disk."""
        remote, local = self.cells.where(library=library).matched("storage", storage, self.local)
        return remote.values("total_s").min(axis=0) / local.values("total_s").min(axis=0) - 1

    def slowdown_ratio(self, slow: str, fast: str) -> Values:
        def of_library(group: Cells) -> Values:
            [library] = group.group_by("library")
            with np.errstate(divide="ignore", invalid="ignore"):
                return self.increase(library, slow) / self.increase(library, fast)

        return np.median(stack(self.cells.per_group(of_library, "library")), axis=0)

    def describe(self, *names: str) -> str:
        return " ".join(f"{name}: {self.links[name].description}." for name in names)


@claim(19, "Deep Lake loses only 13% on S3", needs=f"Deep Lake's {RUNS} of about 17 ms")
def deep_lake_loses_little(cells: Cells) -> ClaimResult:
    network = Network(cells)
    s3 = network.near(S3_RTT_MS)[0]
    increase = network.increase("deeplake", s3)
    return ClaimResult(
        increase <= 0.25,
        increase > 0.5,
        f"time {increase[0]:+.0%}",
        network.describe(s3),
        ours=f"Against a disk, its time changes by {with_interval(increase, '+.0%')}.",
    )


@claim(20, "Hub and WebDataset slow markedly on S3", needs=f"their and Deep Lake's {RUNS} of about 17 ms")
def others_lose_much(cells: Cells) -> ClaimResult:
    network = Network(cells)
    s3 = network.near(S3_RTT_MS)[0]
    increases = {library: network.increase(library, s3) for library in ("hub", "webdataset", "deeplake")}
    both = stack(increases)[:2]
    return ClaimResult(
        ((both > 0.3) & (both > increases["deeplake"])).all(axis=0),
        (both <= 0.15).any(axis=0),
        f"time: {listed(increases, '+.0%')}",
        network.describe(s3),
        ours=f"Against a disk, the time changes by {with_intervals(increases, 'for', '+.0%')}.",
    )


def _is_nearly_twice(ratio: Values) -> Values:
    return between(ratio, 1.5, 2.5)


@claim(
    21, "MinIO's slowdown is nearly twice that of S3", needs=f"three libraries' {RUNS} of about 17 and 59 ms"
)
def minio_costs_twice(cells: Cells) -> ClaimResult:
    network = Network(cells)
    wifi, s3 = network.near(WIFI_RTT_MS)[0], network.near(S3_RTT_MS)[0]
    ratio = network.slowdown_ratio(wifi, s3)
    measured = f"median ratio of the increases {ratio[0]:.2f}"
    return ClaimResult(
        _is_nearly_twice(ratio),
        ratio <= 1.1,
        measured,
        network.describe(s3, wifi),
        ours=f"The longer round trip adds {with_interval(ratio, unit=' times')} as much time.",
    )


@claim(
    22,
    "Round-trip time mainly explains MinIO's larger slowdown",
    needs=f"three libraries' {RUNS} of about 17 and 59 ms, at equal bandwidth",
)
def latency_explains_it(cells: Cells) -> ClaimResult:
    network = Network(cells)
    links = network.links
    by_latency = [
        (wifi, s3)
        for wifi in network.near(WIFI_RTT_MS)
        for s3 in network.near(S3_RTT_MS)
        if links[wifi].mbit_per_s == links[s3].mbit_per_s
    ]
    if not by_latency:
        raise MissingCells
    latency = network.slowdown_ratio(*by_latency[0])
    bandwidth = {
        f"{narrow} over {wide}": network.slowdown_ratio(narrow, wide)
        for narrow, wide in permutations(links, 2)
        if links[narrow].rtt_ms == links[wide].rtt_ms and links[narrow].mbit_per_s < links[wide].mbit_per_s
    }
    bandwidth_can = np.any([_is_nearly_twice(ratio) for ratio in bandwidth.values()], axis=0)
    return ClaimResult(
        _is_nearly_twice(latency),
        (latency < 1.2) & bandwidth_can,
        f"ratio of the increases from latency alone {latency[0]:.2f}"
        + (f"; from bandwidth alone: {listed(bandwidth)}" if bandwidth else ""),
        network.describe(*reversed(by_latency[0])),
        ours=f"Latency alone gives a factor of {with_interval(latency)}.",
        is_complete=bool(bandwidth) or latency[0] >= 1.2,
    )
