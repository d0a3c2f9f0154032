"""Whether a run's jobs get a GPU, and whether a stored result had one.

A key says `auto` wherever it was planned, so that a login node finds what a GPU node measured. Where a GPU is
to be had, a result from without one needs a new attempt. The reverse does not hold: looking at the results
from a login node must not replace them.
"""

from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from loaderbench.errors import UserError
from loaderbench.hints import setting
from loaderbench.plan.reuse.cluster import Cluster
from loaderbench.plan.stored.results import read_stored
from loaderbench.records import Machine
from loaderbench.system.gpus import visible_gpus
from loaderbench.system.machine import describe_machine


class MeasuredOn(NamedTuple):
    """Where a result was measured."""

    hardware: tuple[str, int]
    device: str  # `auto` for a ceiling, and for a job that ended before it had chosen
    gpu_expected: bool | None  # None where it was not noted
    is_ceiling: bool  # it uses no GPU, but bounds only the cells of its own hardware


def measured_on(stored: Any) -> MeasuredOn:
    device = (stored.get("run") or stored.get("settings") or {}).get("device", "auto")
    return MeasuredOn(_hardware(stored["machine"]), device, stored["gpu_expected"], "ceiling" in stored)


class Devices:
    def __init__(self, wanted: str, records: Path, cluster: Cluster | None) -> None:
        self._wanted, self._records, self._cluster = wanted, records, cluster

    @cached_property
    def expects_gpu(self) -> bool | None:
        """Tell whether this run's jobs get a GPU. The answer is None on a cluster that does not say."""
        if self._wanted != "auto":
            return self._wanted == "cuda"
        return self._cluster.gives_gpus() if self._cluster else visible_gpus() > 0

    def is_lacking(self, place: MeasuredOn) -> bool:
        """Tell whether a result is from a place without the GPU that this run would have."""
        if not self.expects_gpu or place.device == "cuda":
            return False
        if place.device == "cpu":  # if the cluster has given no GPU once, trying again would never end
            return not (self._cluster and place.gpu_expected)
        if place.gpu_expected is False and not place.is_ceiling:
            return True
        return not place.gpu_expected and place.hardware not in self._hardware_with_gpus

    def notice(self, places: Iterable[MeasuredOn]) -> str:
        """Return a notice if records are kept that were measured on another device than this run's."""
        devices = {place.device for place in places} if self._wanted == "auto" else set()
        if "cuda" in devices and self.expects_gpu is False:
            return (
                "The records that were measured on a GPU are kept, though this run has none. "
                f"To measure without one, set {setting('device', 'cpu')}."
            )
        if "cpu" in devices and self.expects_gpu is None:
            return (
                "The records that were measured without a GPU are kept, since the cluster does not tell "
                f"whether its jobs get one. To measure on a GPU, set {setting('device', 'cuda')}."
            )
        return ""

    @cached_property
    def _hardware_with_gpus(self) -> set[tuple[str, int]]:
        known = set() if self._cluster else {_hardware(describe_machine())}
        for path in self._records.glob("*.json"):
            with suppress(UserError):  # a damaged record is reported only if the plan needs it
                place = measured_on(read_stored(path))
                if place.device == "cuda":
                    known.add(place.hardware)
        return known


def _hardware(machine: Machine) -> tuple[str, int]:
    return machine["cpu"], machine["cores"]
