"""Starting the workflow that the package carries, in any folder."""

import os
import sys
from pathlib import Path

from loaderbench.files import PROJECT, is_writable
from loaderbench.runtime.cache import IN_WORKING_FOLDER, cache_dir, user_cache

DEFAULT_CORES = "8"
# Options that name a file, and where the package keeps its own.
PACKAGED = {"--configfile": "config", "--configfiles": "config", "--profile": "profiles"}


def workflow_command(arguments: list[str]) -> list[str]:
    has_cores = any(word.startswith(("-c", "--cores", "-j", "--jobs", "--profile")) for word in arguments)
    cores = [] if has_cores else ["--cores", DEFAULT_CORES]
    # -P keeps a user's own random.py or config.py from being imported in place of a package.
    python = [sys.executable, "-P", "-m", "snakemake"]
    return [*python, *cores, "--snakefile", str(PROJECT / "Snakefile"), *_with_packaged_files(arguments)]


def workflow_variables() -> dict[str, str]:
    """With a read-only home, every program's cache goes into the current folder."""
    variables = dict(os.environ)
    if not is_writable(user_cache() / "snakemake"):
        variables["LOADERBENCH_CACHE"] = str(cache_dir())
        variables["XDG_CACHE_HOME"] = str(IN_WORKING_FOLDER.absolute())
        variables.setdefault("MPLCONFIGDIR", str(IN_WORKING_FOLDER.absolute() / "matplotlib"))
    return variables


def _with_packaged_files(arguments: list[str]) -> list[str]:
    """`config/paper.yaml` and `profiles/slurm` are the package's, unless the folder has its own."""
    words, option = [], ""
    for word in arguments:
        flag, sign, value = word.partition("=") if word.startswith("-") else ("", "", word)
        option = flag or option
        if option in PACKAGED and value and not Path(value).exists():
            packaged = PROJECT / value
            if packaged.exists() and Path(value).parts[0] == PACKAGED[option]:
                value = str(packaged)
        words.append(flag + sign + value)
    return words
