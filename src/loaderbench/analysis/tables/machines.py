"""Name the hardware of each record, since only records of one kind are pooled or compared."""

from collections import Counter
from typing import Any

from loaderbench.terminal import format_count

# Like nodes report slightly different totals, as their firmware and kernels reserve more or less.
MEMORY_TOLERANCE = 1.1


def name_machines(rows: list[dict[str, Any]]) -> None:
    """Give each row its `machine`, and each recorded one its `host`, which is that without the GPU."""
    recorded = [row for row in rows if "cpu" in row]
    nominal_memory: dict[int, int] = {}
    smallest = 0
    for total in sorted({row["memory_bytes"] for row in recorded}):
        if total > MEMORY_TOLERANCE * smallest:
            smallest = total
        nominal_memory[total] = smallest

    def host(row: dict[str, Any]) -> str:
        cores = format_count(row["cores"], "core")
        return f"{cores} of {row['cpu']}, {nominal_memory[row['memory_bytes']] / 2**30:.3g} GiB"

    # Only a library's process names the GPU, so a cell that crashed takes that of its host's others.
    gpus = Counter((host(row), row["gpu"]) for row in recorded if "gpu" in row)
    usual_gpu = dict(pair for pair, _ in reversed(gpus.most_common()))
    for row in recorded:
        row["host"] = host(row)
        row["machine"] = ", ".join(filter(None, [host(row), row.get("gpu", usual_gpu.get(host(row)))]))
    machines = Counter(row["machine"] for row in recorded if "ceiling" not in row)
    for row in rows:
        row.setdefault("machine", max(machines, key=machines.__getitem__, default=""))
