"""A logger plugin for Snakemake, which turns its events into the run's bar and its errors into plain words.

All that it leaves out is still in .snakemake/log/.
"""

import logging
import os
import re
import time
from types import ModuleType
from typing import Any

from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent
from snakemake_interface_logger_plugins.registry import LoggerPluginRegistry

from loaderbench.errors import describe_os_error
from loaderbench.jobs.output.display import Display
from loaderbench.terminal import format_count, time_left

logger = logging.getLogger(__name__)

NAME = "loaderbench"
LONGEST_LIST = 5
OS_ERROR = re.compile(r"""\[Errno (\d+)\] [^:\n]*(?:: (?:PosixPath\()?(['"])(.*?)\2)?""")
# Snakemake gives these messages no field of their own, so only their words tell them apart.
LAST_WORDS = "At least one job did not complete successfully"
# These say nothing that a user can act on, or that the list of failed jobs does not.
NEEDLESS = (
    "Assuming unrestricted shared filesystem usage",
    "Exiting because a job execution failed",
    "mode is set, so incomplete output files",
    "the following output files of rule plot were not present",  # plot_early has drawn them
)


def register_logger(display: Display) -> list[str]:
    """Register the plugin, and return the arguments that make Snakemake use it."""
    plugin: Any = ModuleType(f"snakemake_logger_plugin_{NAME}")
    plugin.LogHandler = type("LogHandler", (_Handler,), {"display": display})
    LoggerPluginRegistry().register_plugin(plugin.__name__, plugin)
    return ["--logger", NAME]


class _Handler(LogHandlerBase):
    """Snakemake makes this once it has read its arguments, and calls it from a thread."""

    display: Display
    writes_to_file = has_formatter = needs_rulegraph = False
    has_filter = True  # so that --quiet hides no error

    def __post_init__(self) -> None:
        self._has_started = self._is_on_cluster = False
        self._jobs: dict[int, tuple[str, str]] = {}  # the rule and the description of each that is running
        self._done = 0
        self._totals: dict[str, int] = {}  # of jobs, by rule
        self._measured_at: list[float] = []
        self._failures: list[str] = []
        self._last_errno: int | None = None
        if not self.writes_to_stream:
            self.display.close()

    @property
    def writes_to_stream(self) -> bool:
        """Where Snakemake's own lines are asked for, this is false, and Snakemake prints them itself."""
        asked = self.common_settings
        return not (
            asked.dryrun or asked.verbose or asked.printshellcmds or asked.debug_dag or asked.show_failed_logs
        )

    def emit(self, record: logging.LogRecord) -> None:
        if not self.writes_to_stream or any(words in record.getMessage() for words in NEEDLESS):
            return
        fields = vars(record)
        match fields.get("event"):
            case LogEvent.WORKFLOW_STARTED:
                self._has_started = True
                self._show_progress()
            case LogEvent.RESOURCES_INFO:
                self._is_on_cluster |= "nodes" in fields
            case LogEvent.RUN_INFO:
                self._totals = fields.get("stats", self._totals)
            case LogEvent.JOB_INFO:
                self._jobs[fields["jobid"]] = fields["rule_name"], fields["rule_msg"] or ""
                self._show_progress()
            case LogEvent.JOB_FINISHED:
                self._note_end(fields["job_id"])
            case LogEvent.JOB_ERROR:
                self._note_failure(fields)
            case _ if record.levelno >= logging.ERROR:
                self._explain(record)
            # Only a run starts the workflow. A report or a listing keeps all its lines.
            case _ if record.levelno >= logging.WARNING or not self._has_started:
                self.display.show_line(self.format(record))

    def _show_progress(self) -> None:
        if self.common_settings.quiet:
            return
        if not self._totals:
            self.display.show_status("Planning")
            return
        left = self._totals.get("measure", 0) - len(self._measured_at)
        self.display.show_counts(self._done, self._totals["total"], time_left(self._measured_at, left))
        self.display.show_status(next((description for _, description in reversed(self._jobs.values())), ""))

    def _note_end(self, job: int) -> None:
        rule, description = self._jobs.pop(job, ("", ""))
        self._done += 1
        if rule == "measure":
            self._measured_at.append(time.monotonic())
        self._show_progress()
        # A cluster's jobs print to logs of their own.
        if description and self._is_on_cluster and not self.display.has_bar:
            logger.info(f"[{self._done:,}/{self._totals['total']:,} jobs] {description}")

    def _note_failure(self, fields: dict[str, Any]) -> None:
        """Keep a job's failure for the end. Snakemake reports each twice, and a cluster's with its state."""
        if job := self._jobs.pop(fields["jobid"], None):
            lines = [job[1], fields["rule_msg"], *(f"Log: {log}" for log in fields["log"])]
            self._failures.append("\n    ".join(filter(None, lines)))
            self._show_progress()

    def _explain(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if "CalledProcessError" in message:  # a job says itself why it fails, unless it is killed
            if killed := re.search(r"died with <Signals\.(\w+)", message):
                logger.error(f"a job was ended by {killed[1]}. If nobody sent that, the memory ran out.")
        elif LAST_WORDS in message:
            logger.error(_failed_jobs(self._failures))
        elif error := _os_error_in(message):
            if error.errno != self._last_errno:  # Snakemake meets it again as it tidies up
                logger.error(describe_os_error(error))
            self._last_errno = error.errno
        else:
            logger.info(self.format(record))


def _os_error_in(message: str) -> OSError | None:
    """Return the last error of the system's in a traceback, which Snakemake passes on only as text."""
    if not (found := OS_ERROR.findall(message)):
        return None
    number, _, path = found[-1]
    return OSError(int(number), os.strerror(int(number)), path or None)


def _failed_jobs(failures: list[str]) -> str:
    if not failures:
        return "the run stopped early. Its log in .snakemake/log/ says why. The same command carries on."
    count = format_count(len(failures), "job")
    listed = "".join(f"\n  {line}" for line in failures[:LONGEST_LIST])
    if len(failures) > LONGEST_LIST:
        listed += "\n  ..."
    return (
        f"{count} failed:{listed}\nFix the cause, and run the same command again, which keeps what is done."
    )
