"""Keep track of one rank's loaders and passes, and stop it when the check has seen enough."""

import itertools
import os
import sys
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn

from loaderbench.check.events import record_event
from loaderbench.check.hook.obstacles import noting_failure
from loaderbench.check.hook.origins import Origins
from loaderbench.check.observations import Loader, LoaderPass, Obstacle, PassPurpose, log, log_fact
from loaderbench.check.settings import CheckSettings

if TYPE_CHECKING:
    from loaderbench.check.hook.batches.inspector import Inspector

MOST_STEPS_WITHOUT_A_BATCH = 200
MOST_VALIDATION_BATCHES, VALIDATION_S = 200, 20  # of a loader that the check reads for the script
# However a script mixes or remakes its loaders, it is stopped after so many times the epochs asked for.
MOST_TIMES_THE_EPOCHS = 10


@dataclass(eq=False)
class OpenPass:
    """Holds a pass that is being logged. Its deliveries are in the log alone."""

    rank: "Rank"
    number: int
    seen: LoaderPass
    handed: int = 0  # the batches that the script got
    steps: int = 0
    is_over: bool = False

    def add(self, *entries: Any) -> None:
        """Log deliveries, or facts."""
        log(self.rank.settings.folder, self.number, *entries)

    def update(self, **changes: Any) -> None:
        vars(self.seen).update(changes)
        log(self.rank.settings.folder, self.number, changes)


@dataclass
class Rank:
    settings: CheckSettings
    phase: PassPurpose = PassPurpose.EPOCH
    joins: bool = False  # whether the script uses torch's `Join`, which lets ranks be uneven
    passes: list[OpenPass] = field(default_factory=list)
    origins: Origins = field(default_factory=Origins)
    examined: set[str] = field(default_factory=set)  # the loaders' names
    steps: int = 0
    _trained_on: dict[str, None] = field(default_factory=dict)  # the loaders of the latest steps
    _has_validated: bool = False  # since the latest step
    _is_finishing: bool = False
    _fed: list[OpenPass] = field(default_factory=list)  # those that gave a batch since the last step
    _idle_steps: int = 0
    _began: float = 0

    @cached_property
    def inspector(self) -> "Inspector":
        from loaderbench.check.hook.batches.inspector import Inspector  # it imports torch

        return Inspector(self.settings)

    @staticmethod
    def place() -> tuple[int, int]:
        """Return this process's rank, and the number of ranks."""
        distributed = sys.modules["torch"].distributed
        if distributed.is_available() and distributed.is_initialized():
            return distributed.get_rank(), distributed.get_world_size()
        return int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))

    def sign(self, number: int | str) -> None:
        """Say which rank this process is, in case its stack has to be shown."""
        (self.settings.folder / f"{os.getpid()}.{number}.rank").touch()

    def describe(self, loader: Any) -> Loader:
        self.sign(self.place()[0])
        return self.origins.describe(loader)

    def earlier_passes(self, loader: Loader) -> list[OpenPass]:
        return [one for one in self.passes if one.seen.loader.name == loader.name]

    def begin(self, seen: LoaderPass) -> OpenPass:
        """Log a pass whose first batch has come, unless it is one too many."""
        if not (self.settings.is_factory or self._is_finishing) and self._has_seen_enough(seen.loader):
            self.finish()
        for earlier in self.earlier_passes(seen.loader):
            earlier.is_over = True
        self._began = self._began or time.monotonic()
        seen.is_training = self.settings.is_factory and not self.settings.validation
        seen.is_on_main_thread = threading.current_thread() is threading.main_thread()
        seen.steps_before, seen.is_read_by_the_check = self.steps, self._is_finishing
        seen.follows = tuple(self._trained_on)
        log(self.settings.folder, len(self.passes), seen)
        if seen.rank == 0:
            record_event(self.settings.folder, "pass", seen.loader.made_at)
        seen.plan = None  # it may be large
        self.passes.append(OpenPass(self, len(self.passes), seen))
        return self.passes[-1]

    def _has_seen_enough(self, loader: Loader) -> bool:
        epochs = self.settings.epochs
        trained = [one for one in self.passes if one.steps and one.seen.is_training]
        if not trained:
            enough = epochs if self.settings.validation else 2 * epochs
            return len(self.earlier_passes(loader)) >= enough
        # A pass of one batch may have been a peek.
        made = Counter(one.seen.loader.name for one in trained if one.handed > 1)
        busy = {loader.name, *(one.seen.loader.name for one in trained if not one.is_over)}
        return all(made[name] >= epochs for name in busy) or len(trained) >= MOST_TIMES_THE_EPOCHS * epochs

    def hand_over(self, current: OpenPass) -> None:
        """Take note that the script gets a batch of this pass."""
        current.handed += 1
        self._idle_steps = 0
        self._has_validated |= current.handed > 1 and current.seen.steps_before == self.steps
        if sys.modules["torch"].is_grad_enabled():
            self._fed = [*(one for one in self._fed if one is not current), current]
        longest_s = self.settings.epochs * self.settings.stream_s
        if (
            not (self.settings.cuts_epochs or self._is_finishing)
            and time.monotonic() - self._began > longest_s
        ):
            self.finish()

    def step(self) -> None:
        """Take note of a `backward`. A loader is for training if such calls come between its batches."""
        fed, self._fed = self._fed, []
        self.steps += 1
        for one in fed:
            one.steps += 1
        for one in [one for one in fed if one.steps > 1] or fed[-1:]:
            if self._has_validated:  # the next fold of a cross-validation may begin
                self._trained_on, self._has_validated = {}, False
            self._trained_on[one.seen.loader.name] = None
            if not one.seen.is_training and not self.settings.validation:
                one.update(is_training=True, uses_gpu=sys.modules["torch"].cuda.is_initialized())
        self._idle_steps += 1
        if self._idle_steps >= MOST_STEPS_WITHOUT_A_BATCH:
            why = (
                f"the script made {self._idle_steps} steps without a new batch from a DataLoader, and was "
                "stopped. Note that `itertools.cycle(loader)` replays the first epoch's order and draws."
            )
            log_fact(self.settings.folder, Obstacle("later steps", why))
            self.finish()

    def finish(self) -> NoReturn:
        """Wait to be killed. Exiting would run the script's handlers, and break the other ranks' calls."""
        self._is_finishing = True
        if self._trained_on and not self.settings.is_further_run:
            # A loader may wait for ranks that will never come.
            reader = threading.Thread(target=self._read_validation, daemon=True)
            reader.start()
            reader.join(self.settings.stream_s + VALIDATION_S)
        (self.settings.folder / "{}-of-{}.finished".format(*self.place())).touch()
        while True:
            time.sleep(60)

    def _read_validation(self) -> None:
        """Read the loaders that are named for validation, if the script has not come to any yet."""
        if any(one.seen.follows and not one.seen.is_training for one in self.passes):
            return
        for loader in self.origins.named_for_validation(besides=set(self._trained_on)):
            with noting_failure(self.settings.folder, "validation"), sys.modules["torch"].no_grad():
                for _ in itertools.islice(loader, MOST_VALIDATION_BATCHES):
                    pass
