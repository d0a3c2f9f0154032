"""The check's answer, as objects, JSON and text."""

import json
import re
import textwrap
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

from loaderbench.check.observations import OVERHEAD
from loaderbench.logs import printable

if TYPE_CHECKING:
    from loaderbench.check.sheets import Sheet

Kind = Literal[
    "repeated", "missing", "not_shuffled", "same_order", "same_draws", "uneven_ranks", "padded", "resume",
    "memory_growth", "leak", "validation_augmented", "preprocessing_differs", "classes_differ",
    "mask_misaligned", "bad_values", "changed_in_place", "errors_swallowed", "idle_workers", "shared_memory",
    "no_labels", "end_token_masked", "double_start_token", "padding_unmasked", "shifted_twice", "truncated",
]  # fmt: skip
KINDS: tuple[Kind, ...] = get_args(Kind)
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
    is_ignored: bool = False  # the user named its kind, which makes it a note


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
class TokenShares:
    padding_share: float  # of a batch's positions
    labelled_share: float | None  # likewise
    truncated_share: float | None  # of the texts' tokens

    def __str__(self) -> str:
        shares = {
            "padding": self.padding_share,
            "labelled": self.labelled_share,
            "cut off": self.truncated_share,
        }
        return "Tokens: " + ", ".join(
            f"{share:.0%} {name}" for name, share in shares.items() if share is not None
        )


@dataclass(frozen=True)
class SeenLoader:
    made_at: str
    dataset: str
    role: Role
    ranks: int
    workers: int
    epochs: int
    samples: int  # in its first epoch, over all ranks
    tokens: TokenShares | None = None
    reads_for: int | None = None  # so many ranks, if Accelerate has one read for all
    is_read_by_the_check: bool = False  # the script had not come to it

    def __str__(self) -> str:
        ranks = count(self.ranks, "rank") + (
            f", which reads for all {self.reads_for}," if self.reads_for else ""
        )
        epochs = "read by the check" if self.is_read_by_the_check else f"for {count(self.epochs, 'epoch')}"
        return (
            f"{self.made_at}: {self.role} loader of {self.dataset}, {count(self.samples, 'sample')} on "
            f"{ranks} with {count(self.workers, 'worker')}, {epochs}"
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
    tokens_per_s: float | None = None  # of the loader alone, without padding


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
    sheets: "list[Sheet]" = field(default_factory=list, repr=False)  # for the page alone

    @property
    def faults(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "fault"]

    @property
    def exit_status(self) -> int:
        return 1 if self.faults else 2 if self.error else 0

    def as_json(self) -> str:
        fields = asdict(replace(self, sheets=[]))
        del fields["sheets"]
        return json.dumps(fields, indent=2)

    def __str__(self) -> str:
        loaders = dict.fromkeys((one.made_at, one.role) for one in self.loaders)
        parts = [self._describe(loader) for loader in loaders]
        if general := [one for one in self.unchecked if not one.made_at]:
            parts.append("\n".join(["Not checked", *(_item(f"{one.what}: {one.why}") for one in general)]))
        parts += [self.error or "", describe_timing(self.timing)]
        if self.refusals:
            parts.append(
                "\n".join(["Kept from happening", *(_item(printable(one)) for one in self.refusals)])
            )
        parts += [self._describe_changes(), self.verdict()]
        return printable("\n\n".join(filter(None, parts)), keeps_layout=True)

    def _describe_changes(self) -> str:
        lines = [f"  {name} ran, and the check cannot tell all that it did" for name in self.allowed]
        lines += [f"  {one.kind} {printable(one.path)}" for one in self.changes[:MOST_CHANGES_SHOWN]]
        if (more := len(self.changes) - MOST_CHANGES_SHOWN) > 0:
            lines.append(f"  and {more:,} more, which --json lists")
        return "\n".join(["Really changed", *lines]) if lines else ""

    def _describe(self, loader: tuple[str, Role]) -> str:
        lines = []
        for seen in (one for one in self.loaders if (one.made_at, one.role) == loader):
            lines += [str(seen), *([f"  {seen.tokens}."] if seen.tokens else [])]
        for finding in sorted(self.findings, key=lambda finding: finding.severity):
            if (finding.made_at, finding.role) == loader and finding.is_ignored:
                lines.append(_item(f"ignored {finding.kind}: {finding.evidence}"))
            elif (finding.made_at, finding.role) == loader:
                label = "FAULT" if finding.severity == "fault" else "note"
                lines.append(_item(f"{label} {finding.kind}: {finding.evidence}"))
                lines.append(_item(f"Fix: {finding.fix}" if label == "FAULT" else finding.fix, 4))
        unchecked = (one for one in self.unchecked if (one.made_at, one.role) == loader)
        return "\n".join([*lines, *(_item(f"not checked, {one.what}: {one.why}") for one in unchecked)])

    def verdict(self) -> str:
        if self.faults:
            kinds = dict.fromkeys(fault.kind for fault in self.faults)
            return f"{count(len(self.faults), 'fault')}: {', '.join(kinds)}."
        if self.error:
            return "The check did not finish." if self.loaders else "Nothing was checked."
        return "No fault in what could be checked."


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def short_place(text: str) -> str:
    """Return a text with each file and line in it as seen from the working folder."""
    return re.sub(rf"(?<![^ (]){re.escape(str(Path.cwd()))}/", "", text)


def _item(text: str, indent: int = 2) -> str:
    indents = {"initial_indent": " " * indent, "subsequent_indent": " " * 4}
    # Code in backticks stays on one line, so that it can be pasted.
    unbroken = re.sub("`[^`]*`", lambda code: code[0].replace(" ", "\0"), text)
    lines = textwrap.fill(unbroken, WIDTH, break_long_words=False, break_on_hyphens=False, **indents)  # type: ignore[arg-type]
    return lines.replace("\0", " ")


def describe_timing(timing: Timing) -> str:
    if not timing.made_at:
        return ""
    lines = [f"Speed of the loader at {timing.made_at}"]
    if timing.wait_share is not None:
        step = f"step, with an emulated {timing.emulated_ms:g} ms a sample," if timing.emulated_ms else "step"
        bound = "at most " if timing.is_upper_bound else ""
        lines.append(f"  The {step} waits for it {bound}{timing.wait_share:.0%} of the time.")
    if timing.samples_per_s:
        tokens = f", or {timing.tokens_per_s:,.0f} tokens/s" if timing.tokens_per_s else ""
        lines.append(f"  Alone it gives {timing.samples_per_s:,.0f} samples/s{tokens}.")
    stages = {stage: ms for stage, ms in timing.sample_ms.items() if stage != OVERHEAD}
    if total := sum(stages.values()):
        lines.append(f"  A sample takes {total:.2f} ms:")
        lines += [f"  {ms:8.2f} ms {ms / total:4.0%}  {stage}" for stage, ms in stages.items()]
    advice, _, command = timing.advice.partition("\n")
    return "\n".join([*lines, _item(advice), *[f"    {command}"] * bool(command)])
