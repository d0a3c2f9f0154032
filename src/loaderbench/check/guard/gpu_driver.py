"""Have NVIDIA's driver make its device files before the guard forbids that."""

import shutil
import subprocess
import sys
from pathlib import Path

LAST_DEVICE_FILE = Path("/dev/nvidia-uvm")
START_CUDA = "import ctypes; ctypes.CDLL('libcuda.so.1').cuInit(0)"


def make_device_files() -> None:
    """The first use of CUDA after a boot runs nvidia-modprobe, whose set-uid bit the guard disables."""
    if shutil.which("nvidia-modprobe") and not LAST_DEVICE_FILE.exists():
        # A fork of a process that has started CUDA cannot use it, so another process starts it.
        subprocess.run([sys.executable, "-I", "-c", START_CUDA], capture_output=True)
