"""What the check asks of the user's processes, which find it in a variable of their environment."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

VARIABLE = "LOADERBENCH_CHECK"


@dataclass(frozen=True)
class CheckSettings:
    epochs: int = 3
    validation: bool = False
    consumer_ms: float = 0  # a sample
    stream_s: float = 30  # the longest that an epoch of a stream is read
    timeout_s: float = 60
    writable: tuple[str, ...] = ()
    allowed: tuple[str, ...] = ()  # the names of programs
    is_factory: bool = False
    nodes: int = 1  # the machines that the ranks pretend to run on
    ignored: tuple[str, ...] = ()  # the kinds that are only notes
    keeps_samples: bool = False  # for the page
    # A further run changes one of these three, to see what the first could not.
    cuts_epochs: bool = True
    fixes_generators: bool = False
    is_reference: bool = False  # one rank and at most one worker, which gives a stream's size
    protection: int = 0  # a `Protection`: what the kernel enforces
    scratch: str = ""
    memory_scratch: str = ""  # holds the shadow of /dev/shm

    @property
    def folder(self) -> Path:
        return Path(self.scratch)

    @property
    def hook_path(self) -> Path:
        """Return the folder that makes a Python load the check, when it is first on its path."""
        return self.folder / "path"

    def path_with_hook(self, python_path: str) -> str:
        """Return a PYTHONPATH that begins with the hook, and goes on as the given one."""
        ours = str(self.hook_path)
        others = [one for one in python_path.split(os.pathsep) if one != ours] if python_path else []
        return os.pathsep.join([ours, *others])

    @property
    def is_further_run(self) -> bool:
        return self.fixes_generators or self.is_reference

    def as_variables(self) -> dict[str, str]:
        return {VARIABLE: json.dumps(asdict(self))}


def inherited_settings() -> CheckSettings:
    return CheckSettings(**json.loads(os.environ[VARIABLE]))
