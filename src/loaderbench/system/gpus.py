"""Ask NVIDIA's driver about the GPUs, without torch."""

import os
import re
import shutil
import subprocess
from functools import cache

# CUDA 13 needs this driver and this compute capability. CUDA 12 runs from driver 525, and on a V100.
CUDA_13_DRIVER, CUDA_13_CAPABILITY = 580, 7.5
DRIVER_AND_CAPABILITY = re.compile(r"^(\d+)\.[\d.]+, (\d+\.\d+)$", re.MULTILINE)


def visible_gpus() -> int:
    """Count the GPUs that the driver shows and the user has not hidden, even if torch cannot use them."""
    installed = sum(line.startswith("GPU ") for line in _nvidia_smi("-L").splitlines())
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
    return min(installed, len(chosen.split(","))) if chosen else installed


@cache
def needs_cuda_12() -> bool:
    """Tell whether the driver, or any GPU, is too old for CUDA 13."""
    answer = _nvidia_smi("--query-gpu=driver_version,compute_cap", "--format=csv,noheader")
    gpus = DRIVER_AND_CAPABILITY.findall(answer)
    return any(
        int(driver) < CUDA_13_DRIVER or float(capability) < CUDA_13_CAPABILITY for driver, capability in gpus
    )


def _nvidia_smi(*arguments: str) -> str:
    """Return what it prints, or nothing if it is missing or the user has hidden all GPUs."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not shutil.which("nvidia-smi"):
        return ""
    return subprocess.run(["nvidia-smi", *arguments], capture_output=True, text=True).stdout
