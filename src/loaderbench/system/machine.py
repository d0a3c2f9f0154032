"""Describe the machine on which a record is made."""

import platform
from pathlib import Path

from loaderbench.records import Machine
from loaderbench.system.limits import SystemMemory, unescape_mount, usable_cores


def describe_machine() -> Machine:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return {
        "cpu": models[0] if models else platform.machine(),
        "cores": usable_cores(),
        "memory_bytes": SystemMemory().total,
        "system": f"{platform.system()} {platform.release()} {platform.machine()}",
    }


def file_system_of(path: Path) -> str:
    mounts = (line.split() for line in Path("/proc/self/mounts").read_text().splitlines())
    kinds = {unescape_mount(fields[1]): fields[2] for fields in mounts}
    real = path.resolve()
    return next((kinds[folder] for folder in (real, *real.parents) if folder in kinds), "unknown")
