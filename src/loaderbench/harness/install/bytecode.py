"""Give an environment its bytecode, without which importing torch takes three times as long in every job."""

import contextlib
import os
from pathlib import Path

from loaderbench.harness.install.cache import BuildError, run_installer
from loaderbench.system.limits import usable_cores

# These are packages' tests, and Oracle's cloud kit, which alone takes two minutes to compile.
NEVER_IMPORTED = {"tests", "oci"}
SUFFIX = "cpython-311.pyc"


def add_bytecode(environment: Path) -> None:
    """Link the bytecode of the sources that other environments share, and compile the rest."""
    others, missing = [ready.parent for ready in environment.parent.glob("*/ready")], []
    for parent, folders, names in os.walk(environment / "lib"):
        folders[:] = set(folders) - NEVER_IMPORTED
        twins = [other / Path(parent).relative_to(environment) for other in others]
        sources = (Path(parent, name) for name in names if name.endswith(".py"))
        missing += [source for source in sources if not any(_link(source, twin) for twin in twins)]
    listing = environment / "uncompiled"
    listing.write_bytes(b"\0".join(map(bytes, missing)))
    # compileall's `-j` works only on whole folders, and takes seconds to find that it has nothing to do.
    in_parallel = ("xargs", "-0", "-r", "-a", listing, "-n", "300", "-P", str(usable_cores()))
    with contextlib.suppress(BuildError):  # packages hold files that are not meant to compile
        run_installer(*in_parallel, environment / "bin" / "python", "-I", "-m", "compileall", "-qq")
    listing.unlink()


def _link(source: Path, twin: Path) -> bool:
    """Link a source's bytecode from the same folder of another environment, if that holds the very file."""
    with contextlib.suppress(OSError):
        if source.samefile(twin / source.name):
            compiled = f"__pycache__/{source.stem}.{SUFFIX}"
            (source.parent / compiled).parent.mkdir(exist_ok=True)
            (source.parent / compiled).hardlink_to(twin / compiled)
            return True
    return False
