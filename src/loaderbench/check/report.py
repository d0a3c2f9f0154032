"""The check's answer, as objects, JSON and text."""

import json
import re
import textwrap
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from loaderbench.logs import printable

Kind = Literal[
    "repeated", "missing", "not_shuffled", "same_order", "same_draws", "uneven_ranks", "padded", "resume",
    "memory_growth",
]  # fmt: skip
Severity = Literal["fault", "note"]
Role = Literal["training", "validation"]
WIDTH, MOST_CHANGES_SHOWN = 100, 20


@dataclass(frozen=True)
class Finding:
    kind: Kind
    severity: Severity
    evidence: str
    fix: str
    made_at: str = ""  # the file and line that made the loader
    role: Role | None = None


@dataclass(frozen=True)
class Unchecked:
    what: str
    why: str
    made_at: str = ""
    role: Role | None = None


@dataclass(frozen=True, order=True)
class Change:
    """Names a real file or folder that differs after the check."""

    path: str
    kind: Literal["written", "removed"]


@dataclass(frozen=True)
class SeenLoader:
    made_at: str
    dataset: str
    role: Role
    ranks: int
    workers: int
    epochs: int
    samples: int  # in its first epoch, over all ranks

    def __str__(self) -> str:
        return (
            f"{self.made_at}: {self.role} loader of {self.dataset}, {count(self.samples, 'sample')} on "
            f"{count(self.ranks, 'rank')} with {count(self.workers, 'worker')}, "
            f"for {count(self.epochs, 'epoch')}"
        )


@dataclass(frozen=True)
class Timing:
    made_at: str = ""
    wait_share: float | None = None
    is_upper_bound: bool = False  # a GPU may have worked meanwhile, or the check slowed the loader
    emulated_ms: float | None = None  # what `--consumer` added to the step, for each sample
    samples_per_s: float | None = None  # of the loader alone, over all ranks
    sample_ms: dict[str, float] = field(default_factory=dict)  # by stage, the dearest first
    advice: str = ""


@dataclass
class Report:
    findings: list[Finding] = field(default_factory=list)
    unchecked: list[Unchecked] = field(default_factory=list)
    timing: Timing = field(default_factory=Timing)
    loaders: list[SeenLoader] = field(default_factory=list)
    error: str | None = None  # why the check saw no loader, or did not finish
    refusals: list[str] = field(default_factory=list)  # of programs and uploads
    allowed: list[str] = field(default_factory=list)  # the programs that ran because the user named them
    changes: list[Change] = field(default_factory=list)

    @property
    def faults(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "fault"]

    @property
    def exit_status(self) -> int:
        return 1 if self.faults else 2 if self.error else 0

    def as_json(self) -> str:
        return json.dumps(asdict(self), indent=2)

    def __str__(self) -> str:
        loaders = dict.fromkeys((one.made_at, one.role) for one in self.loaders)
        parts = [self._describe(loader) for loader in loaders]
        if general := [one for one in self.unchecked if not one.made_at]:
            parts.append("\n".join(["Not checked", *(_item(f"{one.what}: {one.why}") for one in general)]))
        parts += [self.error or "", _describe_timing(self.timing)]
        if self.refusals:
            parts.append(
                "\n".join(["Kept from happening", *(_item(printable(one)) for one in self.refusals)])
            )
        parts += [self._describe_changes(), self._verdict()]
        return printable("\n\n".join(filter(None, parts)), keeps_layout=True)

    def _describe_changes(self) -> str:
        lines = [f"  {name} ran, and the check cannot tell all that it did" for name in self.allowed]
        lines += [f"  {one.kind} {printable(one.path)}" for one in self.changes[:MOST_CHANGES_SHOWN]]
        if (more := len(self.changes) - MOST_CHANGES_SHOWN) > 0:
            lines.append(f"  and {more:,} more, which --json lists")
        return "\n".join(["Really changed", *lines]) if lines else ""

    def _describe(self, loader: tuple[str, Role]) -> str:
        lines = [str(one) for one in self.loaders if (one.made_at, one.role) == loader]
        for finding in sorted(self.findings, key=lambda finding: finding.severity):
            if (finding.made_at, finding.role) == loader:
                label = "FAULT" if finding.severity == "fault" else "note"
                lines.append(_item(f"{label} {finding.kind}: {finding.evidence}"))
                lines.append(_item(f"Fix: {finding.fix}" if label == "FAULT" else finding.fix, 4))
        unchecked = (one for one in self.unchecked if (one.made_at, one.role) == loader)
        return "\n".join([*lines, *(_item(f"not checked, {one.what}: {one.why}") for one in unchecked)])

    def _verdict(self) -> str:
        if self.faults:
            return f"{count(len(self.faults), 'fault')}: {', '.join(fault.kind for fault in self.faults)}."
        if self.error:
            return "The check did not finish." if self.loaders else "Nothing was checked."
        return "No fault in what could be checked."


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def short_place(made_at: str) -> str:
    """Return a loader's file and line as seen from the working folder."""
    return made_at.removeprefix(f"{Path.cwd()}/")


def _item(text: str, indent: int = 2) -> str:
    indents = {"initial_indent": " " * indent, "subsequent_indent": " " * 4}
    # Code in backticks stays on one line, so that it can be pasted.
    unbroken = re.sub("`[^`]*`", lambda code: code[0].replace(" ", "\0"), text)
    lines = textwrap.fill(unbroken, WIDTH, break_long_words=False, break_on_hyphens=False, **indents)  # type: ignore[arg-type]
    return lines.replace("\0", " ")


def _describe_timing(timing: Timing) -> str:
    if not timing.made_at:
        return ""
    lines = [f"Speed of the loader at {timing.made_at}"]
    if timing.wait_share is not None:
        step = f"step, with an emulated {timing.emulated_ms:g} ms a sample," if timing.emulated_ms else "step"
        bound = "at most " if timing.is_upper_bound else ""
        lines.append(f"  The {step} waits for it {bound}{timing.wait_share:.0%} of the time.")
    if timing.samples_per_s:
        lines.append(f"  Alone it gives {timing.samples_per_s:,.0f} samples/s.")
    if total := sum(timing.sample_ms.values()):
        lines.append(f"  A sample takes {total:.2f} ms:")
        lines += [f"  {ms:8.2f} ms {ms / total:4.0%}  {stage}" for stage, ms in timing.sample_ms.items()]
    advice, _, command = timing.advice.partition("\n")
    return "\n".join([*lines, _item(advice), *[f"    {command}"] * bool(command)])
