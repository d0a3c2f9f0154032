"""Decide whether a checked script may start a program, and tell the user of each that it may not."""

import os
import re
import shlex
import shutil
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from loaderbench.check.events import Kind
from loaderbench.check.guard import programs
from loaderbench.check.guard.protection import Protection
from loaderbench.check.settings import VARIABLE, CheckSettings

PYTHON = re.compile(r"(python|pypy)[\d.]*t?")
SKIPS_THE_HOOK = re.compile(r"-[bBdiOqsuvxPR]*[IES]")
PROGRAM_FOLDERS = {"bin", "sbin", "lib", "lib64", "libexec", "shims"}
SHELL_BUILTINS = {"cd", "exit", ":", "type"}
SEPARATORS = {"|", "||", "&&", ";", "&", "(", ")"}
HARMLESS_REDIRECTION = re.compile(r"(?<!\S)[012&]?>>?\s*(/dev/null|&[12])(?![^\s;|&)])")


class _Refusal(Exception):
    """Says which program was not started, why, and what the user can do."""


def split_python_command(words: list[str]) -> tuple[list[str], list[str]]:
    """Split Python's arguments into its own options, and the script or module with its arguments."""
    place = 0
    while place < len(words) and words[place].startswith("-") and words[place] not in ("-", "-c", "-m"):
        place += 2 if words[place] in ("-W", "-X") else 1
    rest = words[place:]
    return words[:place], rest[1:] if rest[:1] == ["-m"] else rest


def _is_installed(program: str) -> bool:
    return not PROGRAM_FOLDERS.isdisjoint(Path(program).parts)


def _interpreter_of(program: str) -> list[str]:
    """Return the command on a script's first line, without `env`, or nothing for a binary."""
    try:
        with Path(program).open("rb") as file:
            line = os.fsdecode(file.readline(256))
    except OSError:
        return []
    words = line[2:].split() if line.startswith("#!") else []
    if words and Path(words[0]).name == "env":
        return [word for word in words[1:] if word != "-S"]
    return words


def _commands_in(line: str) -> Iterator[list[str]]:
    """Yield the commands of a shell's line. Raise `ValueError` if it redirects, or hides what it runs."""
    line = HARMLESS_REDIRECTION.sub(" ", line).strip()
    if re.search(r"[`\n]|\$\(|(^|\s)PYTHON\w*=", line):
        raise ValueError(line)
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    command: list[str] = []
    for word in [*lexer, ";"]:
        if word in SEPARATORS:
            yield from [command] if command else []
            command = []
        elif set(word) <= set(lexer.punctuation_chars) and word not in ("", "<"):
            raise ValueError(line)
        elif command or not re.match(r"\w+=", word):
            command.append(word)


class Gate:
    def __init__(
        self, settings: CheckSettings, protection: Protection, record: Callable[[Kind, str], None]
    ) -> None:
        self._settings, self._protection, self._record = settings, protection, record

    def refusal_of(self, program: str, words: list[str], variables: Mapping[str, str]) -> str | None:
        """Judge a program by its path and its arguments. Return why it may not start, if it may not."""
        try:
            self._admit(program, words, variables)
        except _Refusal as refusal:
            self._record("refusal", str(refusal))
            return str(refusal)
        return None

    def _admit(self, program: str, words: list[str], variables: Mapping[str, str]) -> None:
        name = programs.plain_name(Path(program).name)
        if PYTHON.fullmatch(name):
            self._admit_python(words, variables)
        elif self._is_allowed(name):
            return
        elif name in programs.SHELLS:
            self._admit_shell(name, words, variables)
        # A user's own `./test` or `./install` is not the program of that name.
        elif name in programs.KNOWN and _is_installed(program):
            self._require(name, programs.needs_of(name, words))
        elif interpreter := _interpreter_of(program):
            self._admit(interpreter[0], [*interpreter[1:], program, *words], variables)
        else:
            self._require(name, None)

    def _is_allowed(self, name: str) -> bool:
        if is_allowed := name in self._settings.allowed:
            self._record("allowed", name)
        return is_allowed

    def _require(self, name: str, needs: programs.Needs) -> None:
        if needs is not None and needs <= self._protection:
            return
        if needs is Protection.INTERCEPTION:  # allowing it would cost the user their files
            advice = "Give the check the Python command itself, or use" if name in programs.SHELLS else "Use"
            raise _Refusal(
                f"{name} was not started, since this kernel cannot keep it from changing your files. "
                f"{advice} Python's own file functions, such as `shutil.rmtree`."
            )
        raise _Refusal(
            f"{name} was not started, since the check cannot confine what it does. "
            f"If all that the script asks of it may really happen, add `--allow {shlex.quote(name)}`."
        )

    def _admit_python(self, words: list[str], variables: Mapping[str, str]) -> None:
        """Admit Python code if it will load the guard, as the script did."""
        options, command = split_python_command(words)
        name = programs.plain_name(Path(command[0]).name) if command else ""
        if self._is_allowed(name) or options in (["-V"], ["--version"]):
            return
        is_module = "-m" in words[: len(options) + 1]
        # A user's own `hf.py` is not the program of that name.
        if name in programs.UPLOADERS and (is_module or _is_installed(command[0])):
            self._require(name, programs.needs_of(name, command[1:]))
            return
        has_path = str(self._settings.hook_path) in variables.get("PYTHONPATH", "").split(os.pathsep)
        if has_path and VARIABLE in variables and not any(map(SKIPS_THE_HOOK.match, options)):
            return
        # Tools ask an interpreter about itself in this way.
        if name == "-c" and self._protection is Protection.INTERCEPTION:
            return
        shown = shlex.join(["python", *options, *command[:1]])
        raise _Refusal(
            f"{shown} was not started, since it would not load the check. Leave out -I, -E and -S, and "
            "add to PYTHONPATH without replacing it, as in `PYTHONPATH=src:$PYTHONPATH`."
        )

    def _admit_shell(self, name: str, words: list[str], variables: Mapping[str, str]) -> None:
        """Admit a shell whose programs the kernel will show us, or whose one line we can read ourselves."""
        if self._protection is Protection.INTERCEPTION:
            return
        try:
            commands = list(_commands_in(words[1])) if words[:1] == ["-c"] and words[1:] else None
        except ValueError:
            commands = None
        if commands is None:
            self._require(name, Protection.INTERCEPTION)
        for first, *rest in commands or ():
            if first not in SHELL_BUILTINS and [first, *rest[:1]] != ["command", "-v"]:
                missing = first if "/" in first else f"/bin/{first}"
                found = shutil.which(first, path=variables.get("PATH")) or missing
                self._admit(str(Path(found).absolute()), rest, variables)
