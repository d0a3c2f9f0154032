"""Find validation that goes through training's random augmentation."""

from collections.abc import Iterator

from loaderbench.check.facts import Pipeline, StepDraws, Variation
from loaderbench.check.report import Finding, Kind, short_place
from loaderbench.check.rules import identity
from loaderbench.check.rules.case import Case
from loaderbench.check.rules.usage import Result, Usage, is_whole

KIND: Kind = "validation_augmented"
OWN_TRANSFORM = "Give validation a transform without random steps, such as a resize and a central crop."
OWN_DATA_SET = (
    "It shares one data set with training, and so its transform. Make the data set a second time with a "
    "transform without random steps, and take `Subset(that, validation.indices)`."
)


def check(case: Case) -> Iterator[Result]:
    if not case.validated or case.scores_training_data:
        return
    training = case.validated[0]
    variation = _variation_of_stream(case) if case.usage.loader.is_stream else case.fact(Variation)
    if not (variation and variation.varied and variation.is_in_floats):
        return
    if not (cause := _shared_cause(case, training, variation)):
        return
    evidence = f"{variation.varied} of {variation.loaded} samples change with the seed, through {cause}."
    if reason := _reason_to_mean_it(case, variation):
        yield Finding(KIND, "note", evidence, f"{reason} Otherwise the score is noisy and too low.")
    else:
        is_shared = case.usage.loader.dataset_id == training.loader.dataset_id
        yield Finding(KIND, "fault", evidence, OWN_DATA_SET if is_shared else OWN_TRANSFORM)


def _shared_cause(case: Case, training: Usage, variation: Variation) -> str | None:
    """Name the random step that training has too."""
    if shared := [step for step in variation.random_steps if step in _stages_of(training)]:
        return f"training's {' and '.join(shared)}"
    ours, theirs = case.fact(Pipeline), case.fact(Variation, training)
    is_alike = case.usage.loader.dataset == training.loader.dataset and theirs and theirs.varied
    if ours and is_alike and not variation.random_steps:
        place = f" at {short_place(ours.place)}" if ours.place else ""
        return f"the code of {training.loader.dataset}{place}, which training runs too"
    return None


def _stages_of(usage: Usage) -> set[str]:
    return {stage for one in usage.passes for note in one.notes for stage in note.stages}


def _reason_to_mean_it(case: Case, variation: Variation) -> str | None:
    if variation.views > 1:
        return "A sample has several views, as in contrastive training, so that may be meant."
    if not variation.has_target:
        return "A sample has no label, so that may be meant."
    if not (variation.is_in_image or variation.random_steps):
        return "It may only choose a part of each sample, such as some of its points."
    only_flips = bool(variation.random_steps) and all("Flip" in step for step in variation.random_steps)
    if only_flips and all(one.is_read_by_the_check for one in case.usage.passes):
        return "The script's own validation was not seen. For a generative model, flips may be meant."
    if case.facts(StepDraws):
        return "The validation step draws random numbers itself, as in diffusion, so that may be meant."
    steps = [one.steps_before for one in case.usage.passes if one.rank == 0 and one.follows]
    is_repeated = len(steps) > 2 * len(set(steps))
    beside_fixed = any(
        (one := other.fact(Variation)) and not one.varied for other in case.other_validations()
    )
    is_named = any(word in case.usage.loader.title.lower() for word in ("tta", "aug"))
    if is_repeated or is_named or (beside_fixed and "val" not in case.usage.loader.title.lower()):
        return "That may be test-time augmentation."
    return None


def _variation_of_stream(case: Case) -> Variation | None:
    """Compare two passes, since a stream's sample cannot be asked for twice."""
    epochs = list(filter(is_whole, case.usage.epochs))[:2]
    if len(epochs) < 2 or not identity.is_random(case.usage):
        return None
    sources, contents = (
        [set(identity.ids_of(how, *epoch)) for epoch in epochs]
        for how in (identity.by_source, identity.by_content)
    )
    if not sources[0] or sources[0] != sources[1]:
        return None
    steps = tuple(sorted(stage for stage in _stages_of(case.usage) if stage.startswith("Random")))
    return Variation(
        len(contents[0]),
        len(contents[0] - contents[1]),
        steps,
        views=1,
        has_target=True,
        is_in_floats=True,
        is_in_image=True,
    )
