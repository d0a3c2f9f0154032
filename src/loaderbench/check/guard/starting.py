"""Pass each program that Python starts through the gate, and hand the guard's variables on to it."""

import errno
import inspect
import os
import shlex
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from loaderbench.check.guard.gate import Gate
from loaderbench.check.guard.shadow import Shadow
from loaderbench.check.patching import Function, around_import
from loaderbench.check.settings import VARIABLE, CheckSettings

SHELL = "/bin/sh"
CANNOT_EXECUTE = 126  # a shell's exit status for that


def _failing_line(refusal: str) -> str:
    """Return a line for a shell that fails in the place of a program, as that program might have."""
    return f"echo {shlex.quote('loaderbench check: ' + refusal.replace('`', ''))} >&2; exit {CANNOT_EXECUTE}"


class Starter:
    def __init__(
        self, settings: CheckSettings, gate: Gate, shadow: Shadow, private_variables: Mapping[str, str]
    ) -> None:
        self._settings, self._gate, self._shadow = settings, gate, shadow
        self._private_variables = {**private_variables, VARIABLE: os.environ[VARIABLE]}

    def _variables(self, given: Mapping[Any, Any] | None) -> dict[str, str]:
        chosen = os.environ if given is None else given
        variables = self._private_variables | {os.fsdecode(k): os.fsdecode(v) for k, v in chosen.items()}
        return variables | {"PYTHONPATH": self._settings.path_with_hook(variables.get("PYTHONPATH", ""))}

    def _refusal(self, program: Any, words: Any, variables: dict[str, str], folder: Any = None) -> str | None:
        """Return why a program may not start. One that does not exist is left to fail as usual."""
        name = os.fsdecode(program)
        name = str(Path(os.fsdecode(folder or "."), name).absolute()) if "/" in name else name
        if not (found := shutil.which(name, path=variables.get("PATH", os.defpath))):
            return None
        return self._gate.refusal_of(
            str(Path(found).absolute()), list(map(os.fsdecode, words))[1:], variables
        )

    def popen(self, original: Function, *arguments: Any, **keywords: Any) -> None:
        call = inspect.signature(original).bind(*arguments, **keywords)
        given = call.arguments
        if isinstance(given["args"], Iterator):
            given["args"] = list(given["args"])
        is_one_word = isinstance(given["args"], str | bytes | os.PathLike)
        words = [given["args"]] if is_one_word else list(given["args"])
        words = [SHELL, "-c", *words] if given.get("shell") else words
        given["env"] = self._variables(given.get("env"))
        if refusal := self._refusal(
            given.get("executable") or words[0], words, given["env"], given.get("cwd")
        ):
            given.update(args=_failing_line(refusal), shell=True, executable=None)
        if given.get("cwd") and not (folder := self._shadow.find(given["cwd"])).is_untouched:
            given["cwd"] = self._shadow.for_reading(folder)
        original(*call.args, **call.kwargs)

    def system(self, original: Function, command: Any) -> Any:
        refusal = self._refusal(SHELL, [SHELL, "-c", command], self._variables(None))
        return original(_failing_line(refusal) if refusal else command)

    def execute(self, original: Function, path: Any, argv: Any, env: Any = None, **keywords: Any) -> Any:
        """Stand for `os.execve` and `os.posix_spawn`."""
        variables = self._variables(env)
        program = f"/proc/self/fd/{path}" if isinstance(path, int) else path
        if refusal := self._refusal(program, argv, variables):
            raise PermissionError(errno.EPERM, refusal)
        return original(path, argv, variables, **keywords)

    def set_variable(self, original: Function, name: Any, value: Any) -> None:
        """Keep the hook on the path for what inherits the true environment, such as a spawned worker."""
        is_path = os.fsdecode(name) == "PYTHONPATH"
        original(name, self._settings.path_with_hook(os.fsdecode(value)) if is_path else value)

    def unset_variable(self, original: Function, name: Any) -> None:
        if os.fsdecode(name) == "PYTHONPATH":
            os.putenv(name, "")
        elif os.fsdecode(name) != VARIABLE:
            original(name)


def gate_programs(
    settings: CheckSettings, gate: Gate, shadow: Shadow, private_variables: Mapping[str, str]
) -> None:
    starter = Starter(settings, gate, shadow, private_variables)
    around_import("subprocess:Popen.__init__", starter.popen)
    around_import("os:system", starter.system)
    for name in ("execve", "posix_spawn", "posix_spawnp"):
        around_import(f"os:{name}", starter.execute)
    around_import("os:execv", lambda _, path, argv: os.execve(path, argv, os.environ))
    around_import("os:putenv", starter.set_variable)
    around_import("os:unsetenv", starter.unset_variable)
