"""Find labels that are shifted in the data, and again in the model."""

from collections.abc import Iterator

from loaderbench.check.observations import Trait
from loaderbench.check.report import Finding, Kind
from loaderbench.check.rules.tokens.text import Text
from loaderbench.check.rules.usage import Result

KIND: Kind = "shifted_twice"
FIX = "Shift once. The models of transformers do it themselves, so give those `labels = input_ids`."


def check(text: Text) -> Iterator[Result]:
    if not text.case.usage.is_training:
        return
    shifts = [shift for shift, _ in text.scored.values()]
    if shifts and set(shifts) == {2}:
        evidence = f"In {len(shifts)} steps, the loss asked each position for the token after the next."
        evidence += " The batch's labels are already shifted by one." * (text.label_shift == 1)
        yield Finding(KIND, "fault", evidence, FIX)
    elif not shifts and text.label_shift == 1 and text.batches[0].is_named:
        evidence = "The labels are `input_ids` shifted by 1, and the loss that takes them was not seen."
        is_for_transformers = text.case.usage.declares(Trait.TRAINER)
        yield Finding(KIND, "fault" if is_for_transformers else "note", evidence, FIX)
