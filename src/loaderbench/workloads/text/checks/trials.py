"""Try each guarantee of a text loader in fresh processes, and judge it by the tokens that were delivered."""

from dataclasses import replace
from functools import cached_property

from loaderbench.api import Mix
from loaderbench.harness.checks.order import shuffle_score
from loaderbench.harness.resuming import RunRanks, run_in_pieces
from loaderbench.harness.trials import Promises
from loaderbench.libraries.text import Corpus
from loaderbench.records import CellError, GuaranteeCosts
from loaderbench.terminal import format_count
from loaderbench.worker.task import MeasureTask, Piece, Place
from loaderbench.workloads.text.checks.counting import Found, Index
from loaderbench.workloads.text.checks.mixture import judge_mixture
from loaderbench.workloads.text.checks.runs import EPOCHS, Run, first_difference

EARLY, LATE, MIDDLE = 0.1, 0.8, 0.5  # of an epoch, where a run is stopped
FEWEST_TO_SCORE = 30


class Trials:
    """Each public method tries one guarantee, and returns whether it holds and the evidence."""

    def __init__(self, run_ranks: RunRanks, task: MeasureTask, corpus: Corpus, promises: Promises) -> None:
        self._run_ranks, self._corpus, self._promises = run_ranks, corpus, promises
        self._task = replace(task, most_ranks=2 * task.ranks)
        self._is_mixed = len(corpus.sources) > 1
        self._index = Index(corpus)
        self.costs = GuaranteeCosts()

    @cached_property
    def unbroken(self) -> Run:
        run = self._whole(self._task)
        if not run.rows(1):
            raise CellError("invalid", "its first epoch delivered nothing")
        return run

    def once(self) -> tuple[bool, str]:
        by_epoch = [self._coverage(self.unbroken, epoch) for epoch in EPOCHS]
        holds, counts = next((one for one in by_epoch if not one[0]), by_epoch[0])
        batches = sorted(set(self.unbroken.batch_counts(1)))
        evidence = f"On {format_count(self._task.ranks, 'rank')}: {counts}"
        if len(batches) > 1:
            evidence += f" The ranks got {batches[0]} to {batches[-1]} batches, so DDP needs a join."
        return holds, evidence

    def repeatable(self) -> tuple[bool, str]:
        holds, evidence = self._same_order(self._whole(self._task), "In a second run with the same seed")
        is_stuck = self.unbroken.steps(1) == self.unbroken.steps(2)
        return holds, evidence + " But its second epoch has the order of the first." * is_stuck

    def any_workers(self) -> tuple[bool, str]:
        workers = 2 if self._task.workers <= 1 else 1
        run = self._whole(replace(self._task, workers=workers))
        return self._same_order(
            run, f"With {format_count(workers, 'worker')} in place of {self._task.workers}"
        )

    def resume(self) -> tuple[bool, str]:
        stops = [self._place(1, EARLY), self._place(1, LATE), self._place(2, MIDDLE)]
        run = Run(run_in_pieces(self._run_ranks, [self._task] * 4, stops, EPOCHS[-1]))
        early, late, second = (stop.batches for stop in stops)
        how = f"Resumed after steps {early} and {late} of epoch 1, and after step {second} of epoch 2"
        holds, evidence = self._same_order(run, how)
        if holds:  # the time of a resume that is wrong is no time
            self.costs["resume_early_s"], self.costs["resume_late_s"] = map(run.first_batch_s, (1, 2))
            self.costs["state_bytes"] = max(sum(len(rank.state) for rank in piece) for piece in run.pieces)
        return holds, evidence

    def resume_other_ranks(self) -> tuple[bool, str]:
        few = self._task
        many = replace(few, ranks=few.most_ranks, batch_size=few.batch_size // 2)
        stop, outcomes, said = self._place(1, MIDDLE), [], []
        for before, after in ((few, many), (many, few)):
            run = Run(run_in_pieces(self._run_ranks, [before, after], [stop], 1))
            holds, counts = self._coverage(run, 1)
            outcomes.append(holds)
            said.append(f"From {before.ranks} to {after.ranks} ranks after step {stop.batches}: {counts}")
        return all(outcomes), " ".join(said)

    def mixture(self) -> tuple[bool, str]:
        mix = self._task.step(Mix)
        assert mix
        return judge_mixture(self._index, self._first_epoch, mix.weights, self._promises.weights_count)

    def measure_costs(self) -> None:
        run, index, found = self.unbroken, self._index, self._first_epoch
        delivered = len(found.keys) * index.weight
        rows_per_s = run.rows_per_s(self._place(1, LATE).batches)
        rows_of_first_rank = [row for step in run.steps(1) for row in step[0]]
        places = index.row_places(index.find(rows_of_first_rank))
        self.costs |= GuaranteeCosts(
            first_batch_s=run.first_batch_s(),
            tokens_per_s=rows_per_s and rows_per_s * delivered / len(run.rows(1)),
            padded_share=1 - delivered / (len(run.rows(1)) * self._corpus.length),
            dropped_share=None if self._is_mixed else index.difference(found).missing / index.tokens,
            shuffle_score=shuffle_score(places) if len(places) >= FEWEST_TO_SCORE else None,
        )

    @cached_property
    def _first_epoch(self) -> Found:
        return self._index.find(self.unbroken.rows(1))

    def _whole(self, task: MeasureTask) -> Run:
        return Run([self._run_ranks(replace(task, piece=Piece(last_epoch=EPOCHS[-1])))])

    def _place(self, epoch: int, share: float) -> Place:
        # An odd number leaves two workers at different places.
        return Place(epoch, int(share * min(self.unbroken.batch_counts(epoch))) | 1)

    def _same_order(self, run: Run, how: str) -> tuple[bool, str]:
        if difference := first_difference(self.unbroken, run):
            return False, f"{how}, {difference}"
        rows = sum(len(run.rows(epoch)) for epoch in EPOCHS)
        return True, f"{how}, all {rows:,} rows of two epochs came in the same order."

    def _coverage(self, run: Run, epoch: int) -> tuple[bool, str]:
        """Tell whether an epoch has its tokens once, apart from the stated remainder, and give the counts."""
        reference = self._first_epoch if self._is_mixed else None
        difference = self._index.difference(self._index.find(run.rows(epoch)), reference)
        total = len(reference.keys) * self._index.weight if reference else self._index.tokens
        if not any(difference):
            how = "as in the unbroken epoch" if reference else "once"
            return True, f"each of {total:,} tokens came {how}."
        remainder, length = run.remainder, self._corpus.length
        dropped, repeated = remainder.dropped * length, remainder.repeated * length
        if reference:  # it has a remainder too
            dropped = repeated = dropped + repeated
        holds = all(count <= most for count, most in zip(difference, (dropped, repeated, 0), strict=True))
        words = "are missing", "are repeated", "are not of the corpus"
        counts = " and ".join(
            f"{count:,} {word}" for count, word in zip(difference, words, strict=True) if count
        )
        stated = "No remainder is stated"
        if dropped or repeated:
            stated = f"That is {'within' if holds else 'beyond'} the stated remainder: {remainder.reason}"
        return holds, f"of the {total:,} tokens of epoch {epoch}, {counts}. {stated}."
