"""Choose the device. Run as a job, this tries the choice in a library's environment."""

from pathlib import Path

from loaderbench.errors import UserError
from loaderbench.hints import either, setting
from loaderbench.system.machine import visible_gpus
from loaderbench.worker.protocol import Job


def older_torch() -> str:
    return either("`pins: [torch==2.9.1, torchvision==0.24.1]`", "--pins torch==2.9.1 torchvision==0.24.1")


def resolve_device(wanted: str) -> str:
    if wanted == "cpu":
        return wanted
    import torch

    on_cpu = setting("device", "cpu")
    if torch.cuda.is_available():
        try:
            torch.ones(1, device="cuda").add_(1).item()
        except RuntimeError as error:
            own_python = either("name its interpreter as an adapter's `python`, ", "")
            raise UserError(
                f"torch {torch.__version__} sees the {torch.cuda.get_device_name()}, but cannot run on it: "
                f"{str(error).splitlines()[0]}. A GPU below capability 7.5, such as a V100, needs a build "
                f"for CUDA 12.6: {own_python}pin an older torch ({older_torch()}), or set {on_cpu}."
            ) from None
        return "cuda"
    if visible_gpus():
        raise UserError(
            f"this machine has a GPU that torch {torch.__version__} cannot use; most often the driver is too "
            f"old. Update it, pin an older torch ({older_torch()}), or set {on_cpu}."
        )
    if wanted == "cuda":
        raise UserError(
            f"{setting('device')} is cuda, but this machine has no GPU. "
            f"Set {setting('device', 'auto')} or {on_cpu}."
        )
    return "cpu"


def job(scratch: Path, wanted: str) -> Job:
    return Job(lambda _: resolve_device(wanted))
