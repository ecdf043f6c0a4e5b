"""The `matrices` source: connectomes that another program made."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from brainmine.core.errors import InputError, listing
from brainmine.core.layouts import Edges
from brainmine.core.regions import Regions
from brainmine.formats import denoised, text
from brainmine.formats.connectomes import (
    GivenScale,
    evident_scale,
    possible_scales,
    read_connectome,
)
from brainmine.formats.matrices import ArrayFile, read_numbers
from brainmine.imaging.connectivity import average, graph_of
from brainmine.pipeline.sources.arrays import ArrayFiles
from brainmine.pipeline.sources.base import Item
from brainmine.pipeline.sources.ordering import Headings, graph_in_order
from brainmine.pipeline.units import Result, digest


def _describe(file: ArrayFile) -> Result:
    matrix = read_connectome(file)
    evident, possible = evident_scale(matrix.values), possible_scales(matrix.values)
    # giga_connectome may put each region's own mean correlation on the diagonal.
    filled = np.nan_to_num(np.diag(matrix.values)).any()
    if filled and "correlation" in possible and denoised.says_correlation(file.path):
        evident, possible = "correlation", ["correlation", "weights"]
    scales = {"evident": evident, "possible": possible}
    return Result(info={"size": len(matrix.values), "names": matrix.names} | scales)


def _convert(
    output: str, runs: Sequence[tuple[ArrayFile, Any]], scale: GivenScale, max_missing: float
) -> Result:
    weights = average(
        [graph_in_order(graph_of(read_connectome(f).values, scale), order) for f, order in runs]
    )
    missing = np.isfinite(weights).sum(axis=0) < 2
    if missing.mean() > max_missing:
        raise InputError(
            f"{missing.sum()} of {len(missing)} regions of {runs[0][0]} have no edges. Check the "
            "file, or raise `max_missing`."
        )
    return Result(
        {output: weights.astype(np.float32)}, {"quality": {"missing_regions": missing.sum()}}
    )


class Matrices(ArrayFiles):
    def inspect(self) -> None:
        headers = self.probe(_describe, self.arrays.get)
        size = text.usual([header["size"] for header in headers.values()])
        names = {item: tuple(header["names"]) for item, header in headers.items()}
        headings = Headings(self, names.values(), lambda _: size)
        regions = headings.regions

        def order_of(item: Item) -> tuple[int, ...] | None:
            order, own = headings.order(names[item], self.arrays[item]), headers[item]["size"]
            if not order and own != len(regions):
                raise InputError(
                    f"{self.arrays[item]} has {own} regions, but the view has {len(regions)}. Keep "
                    "every region, or head the columns with their labels."
                )
            return order

        self._orders = self.each(order_of)
        orders = Counter(self._orders.values())
        self.regions = self._annotated(regions, orders.most_common(1)[0][0])
        self.scale = self._scale({item: headers[item] for item in self.included})
        if denoised.maker(self.included[0].path) == denoised.GIGA:
            self.note(
                "giga_connectome shrinks its correlations, by an amount that differs between "
                "scans. Its time series give plain Pearson correlations."
            )

    def _annotated(self, regions: Regions, order: tuple[int, ...] | None) -> Regions:
        """Names and positions come in the matrices' usual `order`, which may not be the atlas's."""
        given: dict[str, Any] = {}
        if file := self.settings.region_names:
            lines = text.read_text(self.path(file)).splitlines()
            given["names"] = tuple(line.strip() for line in lines if line.strip())
        if file := self.settings.region_positions:
            given["positions"] = read_numbers(self.path(file)).values
            if given["positions"].shape[1] != 3:
                raise self.error("`region_positions` needs three columns: x, y and z in mm.")
        for key, rows in given.items():
            if len(rows) != len(regions):
                raise self.error(
                    f"`region_{key}` has {len(rows)} rows, but there are {len(regions)} regions. "
                    "Give one row for each, in the matrices' order."
                )
            if order and -1 not in order:
                given[key] = tuple(rows[at] for at in order) if key == "names" else rows[[*order]]
        return replace(regions, **given)

    def _scale(self, headers: Mapping[Item, Mapping[str, Any]]) -> GivenScale:
        shown = {header["evident"]: item for item, header in headers.items() if header["evident"]}
        if "counts" in shown:
            shown.pop("binary", None)
        if not self.settings.scale and len(shown) != 1:
            seen = listing(f"{item.path.name} looks like {scale}" for scale, item in shown.items())
            raise self.error(
                f"its numbers do not show one scale{f' ({seen})' * bool(seen)}. Set `scale` to "
                "correlation, fisher-z, counts, weights, probability or binary."
            )
        scale = self.settings.scale or next(iter(shown))
        for item, header in headers.items():
            if scale not in header["possible"]:
                instead = f"; it looks like {header['evident']}" * bool(header["evident"])
                raise self.error(
                    f"{self.arrays[item]} cannot be on the scale '{scale}'{instead}. Correct "
                    "`scale`, or put all the files on one."
                )
        if not self.settings.scale:
            self.note(f"its numbers were read as {scale}; set `scale` if they are not.")
        return scale

    def connector(
        self, output: str, runs: list[Item]
    ) -> tuple[Callable[[], Result], dict[str, str]]:
        orders, limit = [self._orders[run] for run in runs], self.settings.max_missing
        files = [(self.arrays[run], order) for run, order in zip(runs, orders, strict=True)]
        inputs = {
            "matrices": digest([run.fingerprint for run in runs], orders),
            "settings": digest(self.scale, limit),
        }
        return partial(_convert, output, files, self.scale, limit), inputs

    @property
    def edges(self) -> Edges:
        return Edges(self.regions, "fisher-z" if self.scale == "correlation" else self.scale)
