"""Choose the device. Run as a job, this tries the choice in a library's environment."""

from pathlib import Path

from loaderbench.errors import UserError
from loaderbench.hints import setting
from loaderbench.system.gpus import visible_gpus
from loaderbench.worker.protocol import Job


def resolve_device(wanted: str) -> str:
    if wanted == "cpu":
        return wanted
    import torch

    on_cpu = setting("device", "cpu")
    remedy = f"Name a torch that suits it in {setting('pins')}, or set {on_cpu}."
    if torch.cuda.is_available():
        try:
            torch.ones(1, device="cuda").add_(1).item()
        except RuntimeError as error:
            raise UserError(
                f"torch {torch.__version__} sees the {torch.cuda.get_device_name()}, but cannot run on it: "
                f"{str(error).splitlines()[0]}. {remedy}"
            ) from None
        return "cuda"
    if visible_gpus():
        raise UserError(
            f"this machine has a GPU that torch {torch.__version__} cannot use. If the driver is older than "
            f"535, update it. {remedy}"
        )
    if wanted == "cuda":
        raise UserError(
            f"{setting('device')} is cuda, but this machine has no GPU. "
            f"Set {setting('device', 'auto')} or {on_cpu}."
        )
    return "cpu"


def job(scratch: Path, wanted: str) -> Job:
    return Job(lambda _: resolve_device(wanted))
