"""The `timeseries` source: region signals that another program extracted."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from brainmine.core.errors import InputError
from brainmine.formats import denoised
from brainmine.formats.bids import sidecar_number
from brainmine.formats.matrices import ArrayFile, peek, read_numbers
from brainmine.formats.text import usual
from brainmine.imaging.connectivity import connect
from brainmine.pipeline.sources.arrays import ArrayFiles
from brainmine.pipeline.sources.base import Item
from brainmine.pipeline.sources.cleaning import Signals
from brainmine.pipeline.sources.ordering import Headings, Order, in_order
from brainmine.pipeline.sources.scans import ScanSource
from brainmine.pipeline.units import Result, digest

CLEAR = 0.12


def _check_header(path: ArrayFile) -> Result:
    shape, names = peek(path)
    return Result(info={"shape": shape, "names": names})


def _signals(
    file: ArrayFile, transposed: bool, order: Order, censoring: dict[str, Path]
) -> Signals:
    series, kept = read_numbers(file).values, None
    series = in_order(np.ascontiguousarray(series.T) if transposed else series, order)
    if "outliers" in censoring:
        series, kept = denoised.at_true_frames(series, file.path, censoring["outliers"])
    if "motion" in censoring:
        return Signals(series, kept=kept, mean_fd=denoised.mean_displacement(censoring["motion"]))
    return Signals(
        series, kept=kept, mean_fd=sidecar_number(file.path, "MeanFramewiseDisplacement")
    )


def _could_be(size: int, regions: int) -> bool:
    """Whether this many may be the regions, after a program dropped a few empty ones."""
    return 0.9 * regions <= size <= regions


def _time_runs_down(path: ArrayFile) -> float:
    """Evidence that rows are frames (positive) or that columns are (negative).

    Nearly every frame resembles the next more than it does other frames. Only some regions
    resemble their neighbour in the atlas's order.
    """
    values = np.nan_to_num(read_numbers(path).values[:500, :500])

    def smoothness(series: np.ndarray) -> float:
        likeness = np.nan_to_num(np.tanh(connect(series).weights))
        return float(np.quantile(np.diagonal(likeness, 1), 0.2) - np.median(likeness))

    if min(values.shape) < 3:
        return 0.0
    frames_down, frames_across = (smoothness((v - v.mean(axis=0)).T) for v in (values, values.T))
    return max(frames_down, 0) - max(frames_across, 0)


class TimeSeries(ArrayFiles, ScanSource):
    def _check_denoised(self) -> None:
        """Find what XCP-D censored, and refuse to treat its or giga_connectome's tables as raw."""
        makers = {item: maker for item in self.included if (maker := denoised.maker(item.path))}
        self._is_denoised = bool(makers)
        for maker in sorted(set(makers.values())):
            if self.settings.cleaning or self.settings.confounds_file:
                raise self.error(
                    f"{maker} has denoised these time series, and doing it again would put noise "
                    "back. Remove `denoise` and `confounds_file`."
                )
            if self.settings.events_file:
                raise self.error(
                    f"{maker} may drop a run's first frames without a trace, so events cannot be "
                    "placed. Cut the `fmriprep` runs instead."
                )
        self._censoring = {
            item: denoised.censoring_files(item.path)
            for item, maker in makers.items()
            if maker == denoised.XCP_D
        }
        self.note_scans(
            (item for item, files in self._censoring.items() if "outliers" not in files),
            "have no _outliers.tsv beside them, so any frames that XCP-D interpolated stay in. "
            "Copy those files too.",
        )

    def companions(self, item: Item) -> list[Path]:
        return [*super().companions(item), *self._censoring.get(item, {}).values()]

    def inspect(self) -> None:
        self._check_denoised()
        headers = self.probe(_check_header, self.arrays.get)
        shapes = {item: tuple(header["shape"]) for item, header in headers.items()}
        across = self._orientation == "region-by-time"
        names = {item: () if across else tuple(header["names"]) for item, header in headers.items()}
        headings = Headings(self, names.values(), partial(self._count, shapes))
        self.regions = headings.regions
        count = len(self.regions)
        rows_are_regions = sum(rows == count != columns for rows, columns in shapes.values())
        self._usually_transposed = 2 * rows_are_regions > len(shapes)

        def reading(item: Item) -> tuple[bool, Order]:
            order = headings.order(names[item], self.arrays[item])
            return not order and self._is_transposed(self.arrays[item], shapes[item]), order

        self._reading = self.each(reading)
        self._check_turn({i: shapes[i] for i, (_, order) in self._reading.items() if not order})
        if flipped := sum(transposed for transposed, _ in self._reading.values()):
            self.note(f"{flipped} files were read with regions as rows.")

    @property
    def _orientation(self) -> str | None:
        return "time-by-region" if self._is_denoised else self.settings.orientation

    def _leaning(self, items: Iterable[Item]) -> float:
        evidence = []
        for item in islice(items, 5):
            with suppress(InputError):  # parcellation reports a broken file
                evidence.append(_time_runs_down(self.arrays[item]))
        return float(np.median(evidence or [0]))

    def _check_turn(self, shapes: dict[Item, tuple[int, ...]]) -> None:
        """The number of regions cannot settle the orientation of nearly square files."""
        count, turned = len(self.regions), self._usually_transposed
        square = [item for item, shape in shapes.items() if _could_be(shape[turned], count)]
        doubtful = not self._orientation and 2 * len(square) > len(shapes)
        if doubtful and self._leaning(square) * (1 if turned else -1) > CLEAR:
            raise self.error(
                f"its files fit {count} regions as {'rows' if turned else 'columns'}, but those "
                "look like frames. Check that every region was kept. Set `orientation: "
                "time-by-region` or `region-by-time` to settle it."
            )

    def _count(self, shapes: dict[Item, tuple[int, ...]], headings: tuple[str, ...]) -> int:
        """The number of regions, when nothing names them."""
        heights, widths = ([shape[axis] for shape in shapes.values()] for axis in (0, 1))
        height, width = usual(heights), usual(widths)
        if self._orientation:
            return height if self._orientation == "region-by-time" else width

        def varies(sizes: list[int], common: int) -> bool:
            return np.mean(np.abs(np.array(sizes) - common) > 0.1 * common) >= 0.25

        if varies(heights, height) != varies(widths, width):
            return width if varies(heights, height) else height
        leaning = self._leaning(shapes)
        if leaning > CLEAR or (leaning > -CLEAR and (height > width or headings)):
            return width
        raise self.error(
            f"its files have {height} rows and {width} columns, and nothing shows which are the "
            "regions. Set `orientation: time-by-region` or `region-by-time`, or give the `atlas`."
        )

    def _is_transposed(self, file: ArrayFile, shape: tuple[int, ...]) -> bool:
        count, stated = len(self.regions), self._orientation
        if stated:
            transposed = stated == "region-by-time"
        else:
            transposed = self._usually_transposed if shape[0] == shape[1] else shape[0] == count
            if transposed != self._usually_transposed and _could_be(shape[transposed], count):
                transposed = self._usually_transposed
        if shape[0 if transposed else 1] != count:
            raise InputError(
                f"{file} has {shape[0]} rows and {shape[1]} columns, but there are {count} "
                "regions. Extract it again with every region kept, or head its columns with their "
                "labels."
            )
        return transposed

    def reader(self, item: Item) -> tuple[Callable[[], Signals], str]:
        reading, censoring = self._reading[item], self._censoring.get(item, {})
        return partial(_signals, self.arrays[item], *reading, censoring), digest(reading)
