"""Which column of a file holds which region, and putting columns in the regions' order."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence

import numpy as np

from brainmine.core.arrays import Array
from brainmine.core.errors import InputError, listing
from brainmine.core.regions import Regions
from brainmine.formats.labels import MAX_REGIONS
from brainmine.pipeline.sources.atlases import atlas_regions
from brainmine.pipeline.sources.base import Source

SAME_PLACE_MM = 4
Order = Sequence[int] | Array | None
"""Each region's column, or -1 if it has none. None leaves the columns as they are."""


def in_order(values: Array, order: Order) -> Array:
    if order is None:
        return values
    return np.pad(values, ((0, 0), (0, 1)), constant_values=np.nan)[:, order]


def graph_in_order(graph: Array, order: Order) -> Array:
    if order is not None:
        graph = in_order(in_order(graph.T, order).T, order)
        np.fill_diagonal(graph, 0)
    return graph


def _numbers_in(names: Sequence[str]) -> tuple[str, ...]:
    """The numbers that headings such as `#2001` or `ROI_7` end in; empty unless all do."""
    found = [re.fullmatch(r"(\D*)(\d+)(?:\.0)?", name) for name in names]
    alike = all(found) and len({match[1] for match in found if match}) == 1
    return tuple(str(int(match[2])) for match in found if match) if alike else ()


def _only_counts(names: Sequence[str]) -> bool:
    """Whether headings say no more than their position."""
    counts = [tuple(str(start + at) for at in range(len(names))) for start in (0, 1)]
    return _numbers_in(names) in counts


class Headings:
    """A view's regions, from its atlas, its files' usual headings or else their `count`."""

    def __init__(
        self,
        source: Source,
        of_files: Collection[tuple[str, ...]],
        count: Callable[[tuple[str, ...]], int],
    ) -> None:
        atlas, counts = atlas_regions(source), Counter(of_files)
        usual = counts.most_common(1)[0][0]
        numbers = _numbers_in(usual)
        if atlas:
            self.regions = atlas
        elif not usual or _only_counts(usual):
            self.regions = Regions.numbered(count(usual))
        elif len(set(numbers or usual)) < len(usual):
            raise source.error(
                f"its files repeat a heading, in {listing(usual)}. Make them distinct."
            )
        elif numbers:
            self.regions = Regions.unplaced(numbers, None if usual[0].isdigit() else usual)
        else:
            self.regions = Regions.numbered(len(usual), usual)
        if len(self.regions) > MAX_REGIONS:
            raise source.error(f"it has {len(self.regions)} regions; the limit is {MAX_REGIONS}.")
        self._names, self._from_atlas = self.regions.names, bool(atlas)
        if atlas and atlas.names == atlas.labels:  # the commonest words then stand for its regions
            words = (n for n, _ in counts.most_common() if len(n) == len(atlas))
            self._names = next((n for n in words if not _numbers_in(n)), atlas.names)
        self._orders: dict[tuple[str, ...], tuple[int, ...] | None] = {(): None}

    def order(self, names: tuple[str, ...], file: object) -> tuple[int, ...] | None:
        """None where a file's headings say nothing."""
        if names not in self._orders:
            self._orders[names] = self._match(names, file)
        return self._orders[names]

    def _match(self, names: tuple[str, ...], file: object) -> tuple[int, ...] | None:
        labels, numbers = self.regions.labels, _numbers_in(names)
        for ours, theirs in ((self._names, names), (labels, numbers)):
            column = {name.casefold(): at for at, name in enumerate(theirs)}
            order = tuple(column.get(name.casefold(), -1) for name in ours)
            if sorted(at for at in order if at >= 0) == list(range(len(names))):
                # Columns that are only counted cannot say which region is left out.
                return None if _only_counts(names) and -1 in order else order
        # Beside files headed 1, 2, 4, the headings 1, 2, 3 are labels too, and not a count.
        gapped = not self._from_atlas and not _only_counts(labels) and set(labels) & set(numbers)
        if _only_counts(names) and not gapped:
            return None
        raise InputError(
            f"{file} has the headings {listing(names, 3)}, but the regions are "
            f"{listing(labels, 3)} ({listing(self._names, 3)}). Give its own atlas."
        )


def _only_placed(regions: Regions) -> bool:
    """Whether the labels merely count rows, whose positions say more."""
    counted = regions.labels == Regions.numbered(len(regions)).labels
    return counted and bool(np.isfinite(regions.positions).all())


def _by_position(here: Regions, wanted: Regions) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Labels of both, where each wanted region has that of the one here in the same place."""
    distances = np.linalg.norm(wanted.positions[:, None] - here.positions, axis=2)
    if len(here) == len(wanted) and (np.diag(distances) < SAME_PLACE_MM).all():
        return here.labels, here.labels
    nearest = zip(
        wanted.positions.round(), distances.argmin(axis=1), distances.min(axis=1), strict=True
    )
    return here.labels, tuple(
        here.labels[at] if mm < SAME_PLACE_MM else f"at {xyz}" for xyz, at, mm in nearest
    )


def model_order(source: Source, here: Regions, wanted: Regions) -> Array:
    """Where each wanted region is here, or -1: by name, by position or else by label."""
    named = all(r.names != r.labels and len(set(r.names)) == len(r) for r in (here, wanted))
    ours, theirs = (here.names, wanted.names) if named else (here.labels, wanted.labels)
    if not named and all(_only_placed(regions) for regions in (here, wanted)):
        ours, theirs = _by_position(here, wanted)
    position = {key.casefold(): at for at, key in enumerate(ours)}
    order = np.array([position.get(key.casefold(), -1) for key in theirs])
    absent = [key for key, at in zip(theirs, order, strict=True) if at < 0]
    # Columns that are only counted are not the labels of an atlas with gaps.
    anonymous = any(r.labels == r.names == Regions.numbered(len(r)).labels for r in (here, wanted))
    if len(absent) > source.settings.max_missing * len(wanted) or (
        anonymous and set(here.labels) != set(wanted.labels)
    ):
        raise source.error(
            f"it has {len(here)} regions ({listing(ours, 3)}), but the model has "
            f"{len(wanted)} ({listing(theirs, 3)}). Use the model's atlas."
        )
    if absent:
        source.note(f"it lacks {listing(absent)}; their edges get the training mean.")
    return order
