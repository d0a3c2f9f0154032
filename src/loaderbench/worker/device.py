"""Choose the device. Run as a module, this tries the choice in a library's environment."""

from loaderbench.errors import UserError
from loaderbench.system.machine import visible_gpus
from loaderbench.worker.child import receive, supervise


def resolve_device(wanted: str) -> str:
    if wanted == "cpu":
        return wanted
    import torch

    if torch.cuda.is_available():
        return "cuda"
    if visible_gpus():
        raise UserError(
            f"this machine has a GPU that torch {torch.__version__} cannot use; most often the driver is too "
            "old. Update it, pin an older torch (`pins: [torch==2.9.1, torchvision==0.24.1]`), "
            "or set `device: cpu`."
        )
    if wanted == "cuda":
        raise UserError("`device` is cuda, but this machine has no GPU. Set `device: auto` or `device: cpu`.")
    return "cpu"


if __name__ == "__main__":
    scratch, wanted = receive()
    supervise(scratch, lambda _: resolve_device(wanted))
