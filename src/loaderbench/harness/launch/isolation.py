"""Give a library's process its own folders and variables, so that the user's settings cannot change it."""

import os
from pathlib import Path

from loaderbench.files import PACKAGE
from loaderbench.system.limits import usable_cores
from loaderbench.worker.protocol import PLUGIN_MODULE, AdapterCode

NUMBA_THREADS = "NUMBA_NUM_THREADS"  # Numba refuses more threads than this, which it reads on import
ONE_THREAD = dict.fromkeys(
    [f"{pool}_NUM_THREADS" for pool in ("OMP", "GOTO", "OPENBLAS", "MKL", "NUMEXPR")]
    + ["VECLIB_MAXIMUM_THREADS"],
    "1",
)
# Variables that would change what is measured, or where a library connects.
NOT_INHERITED = (
    "PYTHON",
    "AWS_",
    "S3_",
    "FSSPEC_",
    "BOTO_",
    "OTEL_",
    "XDG_",
    "HF_",
    "NUMBA_",
    "SLURM_",
    "VIRTUAL_ENV",
    # A launcher's, which would tell a library of ranks that are not there.
    "GLOBAL_RANK",
    "NNODES",
    "NODE_RANK",
    "GROUP_RANK",
    "TORCHELASTIC_",
)
# Variables by which users tune a library or the allocator. They pass, and each record notes them.
TUNING = ("LITDATA_", "MAX_CACHE_SIZE", "LANCE_", "DALI_", "GOPEN_", "RAY_", "MALLOC_", "LD_PRELOAD")
SECRET_WORDS = ("KEY", "TOKEN", "SECRET", "PASSWORD")


def thread_limits() -> dict[str, str]:
    """Return the user's variables that limit threads, of those that a library's process inherits."""
    return {
        name: value
        for name, value in sorted(os.environ.items())
        if name.endswith(("_THREADS", "_THREAD_LIMIT"))
        and name not in ONE_THREAD
        and not name.startswith(NOT_INHERITED)
    }


def tuning_variables() -> dict[str, str]:
    """Return the user's other variables that are known to change a loader's speed."""
    names = sorted(os.environ.keys() - thread_limits().keys())
    return {
        name: os.environ[name]
        for name in names
        if name.startswith(TUNING) and not any(word in name for word in SECRET_WORDS)
    }


def isolated_variables(scratch: Path, temporary: Path | None, code: AdapterCode) -> dict[str, str]:
    """Return the variables of a process that sees this package alone, and has a private home."""
    for name in ("home", "path", "tmp"):
        (scratch / name).mkdir()
    (scratch / "path" / PACKAGE.name).symlink_to(PACKAGE)
    if code.file:
        (scratch / "path" / f"{PLUGIN_MODULE}.py").symlink_to(Path(code.file).expanduser().absolute())
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(NOT_INHERITED)}
    no_proxy = ",".join(filter(None, ["127.0.0.1", os.environ.get("no_proxy") or os.environ.get("NO_PROXY")]))
    return {
        **inherited,
        **ONE_THREAD,
        **dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(temporary or scratch / "tmp")),
        **dict.fromkeys(("no_proxy", "NO_PROXY"), no_proxy),
        **dict.fromkeys(("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"), "lo"),
        NUMBA_THREADS: str(usable_cores()),
        "HOME": str(scratch / "home"),
        "PYTHONPATH": str(scratch / "path"),
        "PYTHONUNBUFFERED": "1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
