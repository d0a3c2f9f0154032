"""Find a class that has one number in training and another in validation."""

from collections.abc import Iterator

from loaderbench.check.facts import ClassNumbers
from loaderbench.check.report import Finding
from loaderbench.check.rules.case import Case
from loaderbench.check.rules.usage import Result

FIXES = {
    "datasets": "Encode the labels before you split, or `cast_column` to training's `ClassLabel`.",
    "torchvision": (
        "`ImageFolder` numbers the folders that it finds. Give validation the same folders, or "
        "`target_transform=lambda n: train_set.class_to_idx[val_set.classes[n]]`."
    ),
    "": "Number the classes once, in a sorted list, and give that to both data sets.",
}


def check(case: Case) -> Iterator[Result]:
    ours = case.fact(ClassNumbers)
    theirs = case.fact(ClassNumbers, case.validated[0]) if case.validated else None
    if not (ours and theirs):
        return
    shared = sorted(ours.numbers.keys() & theirs.numbers.keys())
    if differing := [name for name in shared if ours.numbers[name] != theirs.numbers[name]]:
        name = differing[0]
        evidence = (
            f"The class {name!r} is {theirs.numbers[name]} in training, and {ours.numbers[name]} "
            "in validation. "
            f"Of {len(shared):,} classes that were seen in both, {len(differing):,} differ."
        )
        yield Finding("classes_differ", "fault", evidence, FIXES.get(case.usage.loader.library, FIXES[""]))
