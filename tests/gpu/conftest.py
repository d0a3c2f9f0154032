"""These tests use the GPU if there is one, and otherwise the CPU. They need no network."""

import os
from pathlib import Path

import pytest

from loaderbench.worker.device import resolve_device

os.environ["HF_HUB_OFFLINE"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["PYTHONPATH"] = str(Path(__file__).parents[2] / "src")


def pytest_report_header():
    import torch

    name = torch.cuda.get_device_name() if torch.cuda.is_available() else "cpu"
    return f"device: {name}, torch {torch.__version__}"


@pytest.fixture(scope="session")
def device():
    """A GPU that torch cannot use is an error, and no reason to fall back on the CPU."""
    return resolve_device("auto")
