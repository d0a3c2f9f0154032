"""Measure in rounds, each an ordinary run of the workflow that adds pairs to the cells that are open."""

import itertools
import logging
import time

import yaml

from loaderbench.analysis.tables import raw_tables
from loaderbench.analysis.tables.folder import in_experiment
from loaderbench.errors import UserError
from loaderbench.files import write_text
from loaderbench.gate.question import Question
from loaderbench.gate.verdicts import Verdict, judge, pairs_at
from loaderbench.jobs.rounds import Progress, build_environments, plan_of, run_workflow
from loaderbench.plan.plan import Plan
from loaderbench.terminal import format_count

logger = logging.getLogger(__name__)

FAILURES = ("slower", "broken")


def run_rounds(question: Question) -> tuple[Plan, dict[str, Verdict]]:
    """Return each cell's verdict by its experiment, once one has failed, none is open or time is up."""
    verdicts = dict.fromkeys(question.settings["experiments"], Verdict("open"))
    plan = plan_of(question.settings | {"run": list(verdicts)})
    _refuse_text(plan)
    build_environments(plan, [planned.cell for planned in plan.cells if not planned.unsupported])
    deadline, results = time.monotonic() + question.budget_s, question.results
    for look in itertools.count(1):
        still_open = [name for name, verdict in verdicts.items() if verdict.outcome == "open"]
        has_failed = any(verdict.outcome in FAILURES for verdict in verdicts.values())
        if has_failed or not still_open or time.monotonic() > deadline:
            break
        settings = question.settings | {"repetitions": pairs_at(look)}
        config = results.folder / "rounds" / f"{look}.yaml"
        write_text(config, yaml.safe_dump(settings | {"run": still_open}, sort_keys=False))
        logger.info(f"\nMeasuring {format_count(len(still_open), 'cell')} up to {pairs_at(look)} pairs")
        run_workflow(results, "summarise", config, Progress(results), deadline)

        measured = plan_of(settings | {"run": list(verdicts)})
        _refuse_changes(plan, measured)
        rows = raw_tables.measurements(measured)
        for name in still_open if len(rows) else ():
            own = rows[in_experiment(rows, name)]
            before, after = (own[own["library"] == side] for side in (question.before, question.after))
            verdicts[name] = judge(before, after, question.limit, look)
    return plan, verdicts


def _refuse_text(plan: Plan) -> None:
    for name in {planned.cell.dataset for planned in plan.cells}:
        if not plan.config.datasets[name].workload.is_raced:
            raise UserError(f"{name} is text, whose loaders are not timed. Use `loaderbench run` for it.")


def _refuse_changes(first: Plan, latest: Plan) -> None:
    """A version that has changed is measured anew, and its jobs would have no neighbours."""
    for name, adapter in first.adapters.items():
        if adapter.key != latest.adapters[name].key:
            raise UserError(
                f"the files of {name} changed while the gate ran. Write no log or other file into a checkout."
            )
