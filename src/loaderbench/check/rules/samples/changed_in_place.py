"""Find a data set whose stored samples change as they are loaded."""

from collections.abc import Iterator

from loaderbench.check.facts import ChangedInPlace, Pipeline
from loaderbench.check.report import Finding, short_place
from loaderbench.check.rules.case import Case
from loaderbench.check.rules.usage import Result

FIX = (
    "Work on a copy: `.clone()`, `.copy()` or `copy.deepcopy` what you take from the store. Look for `-=`, "
    "`*=`, `append`, `inplace=True` or an assignment to a slice, in {}the transforms and the `collate_fn`."
)


def check(case: Case) -> Iterator[Result]:
    if not (changed := case.fact(ChangedInPlace)):
        return
    pipeline, loader = case.fact(Pipeline), case.usage.loader
    evidence = (
        f"Under one seed, `sample{changed.field}` of index {changed.key} differs once it has been loaded."
    )
    fix = FIX.format(f"{short_place(pipeline.place)}, " if pipeline and pipeline.place else "")
    if loader.workers and not loader.keeps_workers:
        caveat = (
            "Each epoch's new workers start afresh, so it harms only without them, or with persistent ones."
        )
        yield Finding("changed_in_place", "note", evidence, f"{caveat} {fix}")
    else:
        yield Finding("changed_in_place", "fault", evidence, fix)
