"""Order jobs by experiment, then by repetition, then at random, so that drift favours no library."""

from loaderbench.files import digest
from loaderbench.jobs.run import Run
from loaderbench.plan.plan import Plan, PlannedCell

RANDOM_PLACES = 1_000_000  # the priorities among which one repetition's jobs are shuffled


def experiment_number(plan: Plan, planned: PlannedCell) -> int:
    """Return the place of the first requested experiment that needs a cell."""
    places = (place for place, name in enumerate(plan.requested) if name in planned.experiments)
    return next(places, len(plan.requested))


class Priorities:
    """Gives each job its priority, from its key. The highest runs first."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._rounds = run.config.repetitions + 1  # round 0 converts and uploads
        self.first = ((len(run.experiments.cells) + 1) * self._rounds + 1) * RANDOM_PLACES

    def convert(self, key: str) -> int:
        return self._priority(self._run.plan.readers_of(key), 0, key)

    def upload(self, key: str) -> int:
        readers = [planned for planned in self._run.plan.cells if planned.upload_key == key]
        return self._priority(readers, 0, key)

    def measure(self, key: str) -> int:
        planned, repetition = self._run.plan.by_record[key]
        if key == planned.control:
            return 0
        return self._priority([planned], repetition, planned.cell.model_dump(exclude_defaults=True))

    def ceiling(self, key: str) -> int:
        kind, cells = self._run.plan.by_ceiling[key]
        repetition = cells[0].ceilings[kind].index(key) + 1
        return self._priority(cells, repetition, key)

    def _priority(self, cells: list[PlannedCell], repetition: int, seed: object) -> int:
        experiment = min((experiment_number(self._run.plan, planned) for planned in cells), default=0)
        earlier_rounds = experiment * self._rounds + repetition
        random_place = int(digest(seed, repetition), 16) % RANDOM_PLACES
        return self.first - (earlier_rounds + 1) * RANDOM_PLACES + random_place
