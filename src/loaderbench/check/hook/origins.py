"""Name each loader by the user's line that made it, or that gave its data set to a framework."""

import linecache
import multiprocessing
import os
import re
import sys
import weakref
from dataclasses import dataclass
from itertools import islice
from types import FrameType
from typing import Any, NamedTuple

from loaderbench.check.hook.attributes import attributes_of
from loaderbench.check.hook.indexes import below_subsets, length_of
from loaderbench.check.hook.places import callers, is_the_users, line_of, place_of
from loaderbench.check.observations import Loader, is_named_for_training_data, is_named_for_validation

ORIGIN, SPLIT_AT, TRAINER_AT = "_loaderbench_origin", "_loaderbench_split_at", "_loaderbench_trainer_at"
NAMING_FRAMES, MOST_LINES_OF_A_CALL = 8, 30
# The argument of a Trainer from which each of its methods makes a loader.
TRAINER_ARGUMENTS = {"get_train_dataloader": "train_dataset", "get_eval_dataloader": "eval_dataset"}
ASSIGNMENT = re.compile(r"\s*(?:self\.)?([\w\[\]'\"]+)\s*(?::[^=]+)?=(?!=)|\s*['\"](\w+)['\"]\s*:")


class Made(NamedTuple):
    at: str
    title: str
    dataset: str = ""  # the name of its class, if the check has wrapped it


@dataclass
class Origin:
    name: str
    made: Made
    loader: "weakref.ref[Any]"
    is_used: bool = False


class Origins:
    def __init__(self) -> None:
        self._by_site: dict[str, list[tuple[int | None, Origin]]] = {}
        self._first_made: dict[int, Made] = {}  # by the data set's id
        self._latest: dict[int, Origin] = {}  # likewise

    def notice(self, loader: Any, dataset: Any) -> None:
        """Name a new loader by the code that makes it. One that replaces an earlier one takes its name."""
        frames = list(islice(callers(), 200))
        nearest = frames[:NAMING_FRAMES]
        site = " ".join(line_of(one) if is_the_users(one) else one.f_code.co_name for one in nearest)
        made = _made_by_trainer(frames) or _made_by_user(frames)
        direct = next((frame for frame in frames if frame.f_locals.get("self") is not loader), None)
        if isinstance(given := attributes_of(dataset).get(ORIGIN), Made):
            made, site = given, f"{given.at} {given.title}"
        elif direct and is_the_users(direct):
            self._first_made[id(dataset)] = made
        else:  # a framework may rebuild the user's loader
            made = self._first_made.get(id(dataset), made)
        size = None if _is_stream(dataset) else length_of(dataset)
        earlier = self._by_site.setdefault(site, [])
        origin = next((one for known, one in earlier if known == size and one.is_used), None)
        if not origin:
            earlier.append((size, origin := Origin(f"{site} {len(earlier)}", made, weakref.ref(loader))))
        origin.is_used, origin.loader = False, weakref.ref(loader)
        vars(loader)[ORIGIN] = origin.name, origin.made
        self._latest[id(dataset)] = origin

    def describe(self, loader: Any) -> Loader:
        if ORIGIN not in vars(loader):  # it was made before the check began
            self.notice(loader, loader.dataset)
        name, made = vars(loader)[ORIGIN]
        for _, origin in (pair for pairs in self._by_site.values() for pair in pairs):
            origin.is_used |= origin.name == name
        base = below_subsets(loader.dataset)[0]
        root = attributes_of(base).get("root")
        context = loader.multiprocessing_context or multiprocessing
        return Loader(
            name=name,
            made_at=made.at,
            dataset=made.dataset or type(base).__name__,
            root=os.fspath(root) if isinstance(root, str | os.PathLike) else None,
            is_stream=_is_stream(loader.dataset),
            workers=loader.num_workers,
            prefetched=loader.num_workers * (loader.prefetch_factor or 0),
            keeps_workers=bool(loader.persistent_workers and loader.num_workers),
            forks_workers=bool(loader.num_workers) and context.get_start_method() == "fork",
            kind=type(loader).__name__,
            library=_library_of(base),
            title=made.title,
            dataset_id=id(base),
            split_at=attributes_of(loader.dataset).get(SPLIT_AT, ""),
            worker_init_at=place_of(loader.worker_init_fn),
        )

    def named_for_validation(self, besides: set[str]) -> list[Any]:
        """Return the last loader of each data set, if it still exists and its name says validation."""
        origins = (one for one in self._latest.values() if one.name not in besides)
        loaders = [one.loader() for one in origins if is_named_for_validation(one.made.title)]
        return [loader for loader in loaders if loader is not None]


def _is_stream(dataset: Any) -> bool:
    return isinstance(dataset, sys.modules["torch"].utils.data.IterableDataset)


def _library_of(dataset: Any) -> str:
    """Return the data set's package, below any wrapper of Accelerate's."""
    library = str(type(dataset).__module__).partition(".")[0]
    inner = attributes_of(dataset).get("dataset")
    return _library_of(inner) if library == "accelerate" and inner is not None else library


def _made_by_user(frames: list[FrameType]) -> Made:
    own = list(filter(is_the_users, frames)) or frames[-1:]
    if not own:
        return Made("", "")
    # A helper may make all loaders, and then the name stands where it was called.
    titles = [title for frame in own[:3] for title in _titles_at(frame)]
    telling = (
        title for title in titles if is_named_for_training_data(title) or is_named_for_validation(title)
    )
    return Made(line_of(own[0]), next(telling, ""))


def _titles_at(frame: FrameType) -> list[str]:
    """Return the variable that a frame's line assigns, and its function if that is about a loader."""
    assigned = ASSIGNMENT.match(linecache.getline(frame.f_code.co_filename, frame.f_lineno))
    function = frame.f_code.co_name
    return [*([assigned[1] or assigned[2]] if assigned else []), *([function] if "load" in function else [])]


def _made_by_trainer(frames: list[FrameType]) -> Made | None:
    """Return the line that gives a Trainer of transformers this loader's data set."""
    for frame in frames:
        if is_the_users(frame):
            return None
        argument = TRAINER_ARGUMENTS.get(frame.f_code.co_name)
        if argument and (place := attributes_of(frame.f_locals.get("self")).get(TRAINER_AT)):
            path, _, first = place.rpartition(":")
            lines = range(int(first), int(first) + MOST_LINES_OF_A_CALL)
            named = (line for line in lines if re.search(rf"\b{argument}\s*=", linecache.getline(path, line)))
            return Made(f"{path}:{next(named, first)}", argument)
    return None
