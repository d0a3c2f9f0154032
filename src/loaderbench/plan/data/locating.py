"""Find each data set's kind, its files and the key of its samples, once for a plan."""

from collections.abc import Mapping
from dataclasses import replace

from loaderbench.config.datasets import Dataset
from loaderbench.datasets.sources import Source, locate
from loaderbench.errors import UserError, error_context
from loaderbench.plan.data.inputs import check_not_inside_data, transform_identity
from loaderbench.plan.data.readings import Readings
from loaderbench.plan.data.twins import Twins


class Locator:
    def __init__(
        self, datasets: Mapping[str, Dataset], located: Mapping[str, Source], *, may_write: bool
    ) -> None:
        """The data sets in `located` are taken as they are given, and their files are not listed."""
        self.datasets = dict(datasets)  # each gets its kind as it is located
        self.sources: dict[str, Source] = {}
        self.transforms: dict[str, object] = {}  # what stands for each in keys
        self._located, self._errors = located, dict[str, UserError]()
        self._readings, self._twins = Readings(may_write=may_write), Twins(may_write=may_write)

    def source(self, name: str) -> Source:
        if name in self._errors:  # or each of its cells would list the files again
            raise self._errors[name]
        if name not in self.sources:
            try:
                with error_context(f"datasets.{name}"):
                    self.sources[name] = self._locate(name)
            except UserError as error:
                self._errors[name] = error
                raise
        return self.sources[name]

    def _locate(self, name: str) -> Source:
        check_not_inside_data(self.datasets[name])
        settings = self.datasets[name] = self._readings.with_kind(self.datasets[name])
        self.transforms[name] = transform_identity(settings)
        if name in self._located:
            return self._located[name]
        return with_final_key(name, settings, locate(settings), self._readings, self._twins)


def with_final_key(name: str, settings: Dataset, source: Source, readings: Readings, twins: Twins) -> Source:
    """Return a located source with the key that follows from what was ingested before."""
    source = readings.corrected(name, settings, source)
    twin = twins.told_apart(name, settings, source)
    if twin.key != source.key:
        source = readings.corrected(name, settings, twin)
    return replace(source, store_format=settings.store_format or "")
