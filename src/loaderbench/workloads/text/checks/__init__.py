"""Give each guarantee of a text loader its outcome."""

from collections.abc import Callable

from loaderbench.api import Mix
from loaderbench.harness.trials import Judgement, Promises, Trial
from loaderbench.hints import either, setting
from loaderbench.libraries.text import Corpus
from loaderbench.records import CellError, Verdict
from loaderbench.terminal import as_sentence, format_count
from loaderbench.worker.task import MeasureTask
from loaderbench.workloads.text.checks.trials import Trials

FEWEST_STEPS = 10
MOST_PACKED_TOKENS = 100_000_000  # counting those takes about 6 GB


def judge(trial: Trial) -> Judgement:
    assert trial.task.samples
    corpus = Corpus.read(trial.task.samples)
    _check_size(corpus, trial.task)
    trials = Trials(trial.run_ranks, trial.task, corpus, trial.promises)
    judgement = Judgement([], trials.costs)
    try:
        judgement.versions = trials.unbroken.pieces[0][0].versions
    except CellError as error:
        if error.status not in ("failed", "timeout", "invalid"):
            raise
        judgement.crash = error
    broken = judgement.crash
    for name in trial.guarantees:
        judgement.verdicts.append(_verdict(name, getattr(trials, name), trial.promises, judgement, broken))
    if not broken:
        trials.measure_costs()
    return judgement


def _verdict(
    name: str,
    tried: Callable[[], tuple[bool, str]],
    promises: Promises,
    judgement: Judgement,
    broken: CellError | None,
) -> Verdict:
    if reason := promises.lacks.get(name):
        return Verdict(guarantee=name, outcome="unsupported", evidence=as_sentence(reason))
    if broken:
        return Verdict(guarantee=name, outcome="fails", evidence=f"A plain run did not end: {broken.reason}")
    try:
        holds, evidence = tried()
    except CellError as error:
        if any(refusal in error.reason for refusal in promises.refusals):
            return Verdict(guarantee=name, outcome="refuses", evidence=f"It raised an error {error.reason}")
        judgement.crash = judgement.crash or error
        holds, evidence = False, f"It {'hung' if error.status == 'timeout' else 'stopped'}: {error.reason}."
    if not holds and name in promises.admits:
        evidence += f" Its docs say that {promises.admits[name]}."
    return Verdict(guarantee=name, outcome="holds" if holds else "fails", evidence=evidence)


def _check_size(corpus: Corpus, task: MeasureTask) -> None:
    mix = task.step(Mix)
    assert mix
    rows = min(source.rows / weight for source, weight in zip(corpus.sources, mix.weights, strict=True))
    if (steps := int(rows / task.batch_size / task.ranks)) < FEWEST_STEPS:
        raise CellError(
            "unsupported",
            f"the text fills {format_count(steps, 'step')}, and the trials need {FEWEST_STEPS}. "
            f"Give more text, or lower {setting('length')} or {setting('batch_size')}",
        )
    if corpus.is_online and (tokens := sum(source.tokens for source in corpus.sources)) > MOST_PACKED_TOKENS:
        raise CellError(
            "unsupported",
            f"packed rows are counted for up to {MOST_PACKED_TOKENS:,} tokens, and the text has {tokens:,}. "
            + either("Set `limit_tokens`", "Lower --minutes"),
        )


CHECKS = judge
