"""Write the few lines that give a user's own Dataset and DataLoader what the chosen DataLoader has.

They call the timed modules in loader/, with the script's transform and the timed DataLoader's arguments.
"""

from pathlib import Path
from types import SimpleNamespace
from typing import Any

import jinja2

from loaderbench.advise.export import Export
from loaderbench.libraries import BASELINE
from loaderbench.libraries.shared.loading import LoaderOptions, collate_reusing_memory, loader_arguments
from loaderbench.workloads.images.advice.script import ImageScript

TEMPLATE = Path(__file__).with_suffix(".py.jinja")


def lines_to_change(export: Export, device: str) -> str:
    """Return Python with comments on where each part goes, or nothing if another library was chosen."""
    question, (library, workers, tuning, decoder) = export.script.question, export.script.setup
    assert isinstance(export.script, ImageScript)
    if library != BASELINE:
        return ""
    settings, is_tuned = question.found.settings, tuning == "tuned"
    request: Any = SimpleNamespace(
        batch_size=question.grid["batch_size"], workers=workers, device=device, is_tuned=is_tuned
    )
    timed = loader_arguments(request, LoaderOptions())
    # The adapter's own function only adds the samples' ids, and the default one cannot stack boxes.
    if reuses_memory := timed["collate_fn"] is collate_reusing_memory:
        timed["collate_fn"] = "partial(collate, reuses_memory=True)"
    else:
        timed["collate_fn"] = "collate" if settings.task == "detection" else None
    is_concurrent = is_tuned and question.storage.kind != "local"
    template = jinja2.Template(TEMPLATE.read_text("utf-8"), trim_blocks=True)
    text: str = template.render(
        arguments={name: value for name, value in timed.items() if value},
        reuses_memory=reuses_memory,
        is_concurrent=is_concurrent,
        has_transform=is_concurrent or not (settings.function or decoder == "torchvision"),
        yields_bytes=is_tuned and not settings.function,
        white=export.about.white,
        **export.script.transform_words(),
    )
    return text.strip()
