"""Tell from the probes what a data set's indexes mean."""

from collections.abc import Sequence

from loaderbench.check.observations import LoaderPass


def hold_the_same(passes: Sequence[LoaderPass]) -> bool | None:
    """Tell whether the indexes mean the same samples in these passes, or return None if nothing shows."""
    if len({one.plan.size for one in passes if one.plan}) > 1:
        return False
    verdicts = set()
    for probes in zip(*(one.probes for one in passes), strict=False):
        identities = {probe.identity for probe in probes}
        # A data set that seeds itself by epoch or rank augments one sample differently.
        is_explained = not probes[0].has_source and len({probe.own_seeds for probe in probes}) > 1
        if None not in identities and (len(identities) == 1 or not is_explained):
            verdicts.add(len(identities) == 1)
    return all(verdicts) if verdicts else None


def ignores_its_index(one: LoaderPass) -> bool:
    """Tell whether the data set picks a sample at random, whatever it is asked for."""
    identities = {probe.identity for probe in one.probes}
    is_random = all(probe.is_random and not probe.own_seeds for probe in one.probes)
    return len(identities) == 1 and None not in identities and is_random
