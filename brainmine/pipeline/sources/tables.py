"""Views of measures: the `table` and `columns` sources."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from brainmine.core.arrays import Array
from brainmine.core.errors import listing, suggest
from brainmine.core.layouts import Columns, Layout
from brainmine.core.view import View
from brainmine.formats import text
from brainmine.formats.tables import Table, read_table
from brainmine.pipeline.columns import align_columns, encode_columns
from brainmine.pipeline.identifiers import briefly, unmatched
from brainmine.pipeline.participants import people_rows, refuse_repeats, row_keys, signature
from brainmine.pipeline.sources.base import Item, Loaded
from brainmine.pipeline.units import digest

OUTLYING_SD = 8
UNNAMED = re.compile(r"|Unnamed: \d+")
INTRACRANIAL = re.compile(r"(?i)(EstimatedTotal)?IntraCranialVol|eTIV|ICV")
SUPRATENTORIAL = re.compile(r"(?i)SupraTentorialVol(NotVent)?")
SMALL_SKULL = "icv_below_supratentorial"
FREESURFER = (
    r"(?i)^(.+?)_(?:area|thickness|thicknessstd|volume|meancurv|gauscurv|foldind|curvind)$"
    r"|^(ST\d+)(?:CV|SA|TA|TS|SV)"
)


@dataclass(frozen=True)
class Part:
    """One table's share of a view."""

    table: Table
    items: list[Item]
    columns: list[str]


class Measures(Loaded):
    """Tables joined on their IDs, or columns of the participants table."""

    def load(self) -> None:
        tables = self._tables()
        for pattern in (*self.settings.columns, *self.settings.drop):
            if not any(table.matching(pattern) for table in tables):
                header = [name for table in tables for name in table.header]
                raise self.error(f"there is no column '{pattern}'. {suggest(pattern, header)}")
        parts = [self._part(table) for table in tables]
        if len({tuple(part.items[0].keys) for part in parts}) > 1:
            raise self.error("some of its tables repeat IDs and some do not. Make them two views.")
        items = {signature(item.keys): item for part in parts for item in part.items}
        self._list_gaps(parts)
        self.admit(list(items.values()))
        self.check_any_left()
        row_of = {signature(item.keys): row for row, item in enumerate(self.included)}
        views = [self._encode(part, row_of) for part in parts]
        values, layout = self._joined(parts, views)
        empty = np.isfinite(values).sum(axis=1) == 0
        for item, is_empty in zip(self.included, empty, strict=True):
            item.reason = "has no value in any column" if is_empty else ""
        self.check_any_left()
        self._view = View.of(values[~empty], replace(layout, groups=self._groups(layout.sources)))
        self._inspect(self._view.values, layout.names)
        self._flag_small_skulls(parts)

    def recipe(self) -> dict[str, Any]:
        shared = self.roster.settings if self.roster else self.settings
        both = {
            key: (*getattr(shared, key), *getattr(self.settings, key))
            for key in ("missing", "real")
        }
        return {key: list(dict.fromkeys(values)) for key, values in both.items()}

    def _list_gaps(self, parts: list[Part]) -> None:
        """Someone whom only some of the tables have gets gaps, which a slip in an ID may cause."""
        ids = [{item.keys["id"] for item in part.items} for part in parts]
        everyone = set().union(*ids)
        for part, own in zip(parts, ids, strict=True):
            name = part.table.path.name
            if lost := sorted(everyone - own):
                rare = own - set.intersection(*ids)
                gaps = unmatched(lost, rare, self.name, name)[0]
                self.unmatched += gaps
                self.note(f"{name} lacks {len(gaps)} of the other tables' IDs: {briefly(gaps)}.")

    @property
    def _usual_id(self) -> str:
        return self.settings.id or (self.roster.settings.id if self.roster else "participant_id")

    def _tables(self) -> list[Table]:
        real = tuple(self.recipe()["real"])
        if self.settings.table:
            return [
                read_table(self.path(path), real, self._usual_id) for path in self.settings.table
            ]
        assert self.roster
        return [replace(self.roster.table, real=real)]

    def _part(self, table: Table) -> Part:
        named = [name for name in table.header if not UNNAMED.fullmatch(name)]
        first = (
            named[0] if named and not table.header[0] and table.is_numeric("") else table.header[0]
        )
        id_column = self.settings.id or (self._usual_id if table.has(self._usual_id) else first)
        self._check_id_column(table, id_column)
        by = self.roster.by if self.roster else []
        table = table.without(self.recipe()["missing"], [id_column, *by])
        table, notes = people_rows(table, id_column)
        for note in notes:
            self.note(note)
        keys = row_keys(table, id_column, by)
        if self.roster:
            keys = [key | {"id": self.roster.identify(key["id"])} for key in keys]
        counts = Counter(map(signature, keys))
        rows = np.array([counts[signature(key)] == 1 for key in keys], dtype=bool)
        # A placeholder ID, such as `no_filename`, repeats without naming anyone's data.
        repeated = [
            row for row, alone in enumerate(rows) if not alone and self._names_data(keys[row]["id"])
        ]
        refuse_repeats(table, keys, repeated)
        if not rows.any():
            raise self.error(
                f"{table.path} has no row with an ID of its own in '{id_column}'. Set `id`."
            )
        columns = [name for p in self.settings.columns for name in table.matching(p)]
        identifying = {id_column, *keys[0]} - set(self.settings.columns)
        unwanted = {name for p in (*identifying, *self.settings.drop) for name in table.matching(p)}
        columns = [
            name for name in (columns if self.settings.columns else named) if name not in unwanted
        ]
        items = [Item(key, table.path) for key, kept in zip(keys, rows, strict=True) if kept]
        return Part(table[rows], items, columns)

    def _check_id_column(self, table: Table, id_column: str) -> None:
        def known(cells: Array) -> int:
            roster = self.roster
            return sum(roster.identify(cell) in roster.rows for cell in cells) if roster else 1

        if not known(table.text(id_column)):
            for name, cells in zip(table.header, table.cells[:20].T, strict=True):
                if 2 * known(cells) > len(cells):
                    raise self.error(
                        f"{table.path} has the participants' IDs in '{name}', not in "
                        f"'{id_column}'. Set the view's `id` to it."
                    )

    def _names_data(self, identifier: str) -> bool:
        if self.roster is None:
            return True
        return identifier in self.roster.rows if self.settings.table else self.roster.stands_alone

    @staticmethod
    def _encode(part: Part, row_of: dict[tuple, int]) -> View:
        places = np.array([row_of.get(signature(item.keys), -1) for item in part.items])
        view = encode_columns(part.table[places >= 0], list(dict.fromkeys(part.columns)))
        values = np.full((len(row_of), view.width), np.nan)
        values[places[places >= 0]] = view.values
        return View.of(values, view.layout)

    def _joined(self, parts: list[Part], views: list[View]) -> tuple[Array, Columns]:
        """Side by side. A column that tables repeat, as FreeSurfer's do, is kept once."""
        columns: dict[str, tuple[str, Array]] = {}
        for part, view in zip(parts, views, strict=True):
            assert isinstance(view.layout, Columns)
            for name, source, values in zip(
                view.layout.names, view.layout.sources, view.values.T, strict=True
            ):
                if name in columns and not np.array_equal(columns[name][1], values, equal_nan=True):
                    path = part.table.path
                    own = path.suffix.partition("#")[2] or path.stem  # the sheet, or the file
                    name, source = f"{own}:{name}", f"{own}:{source}"
                if not np.array_equal(
                    columns.setdefault(name, (source, values))[1], values, equal_nan=True
                ):
                    raise self.error(f"two of its tables differ in column {name}. Rename one.")
        if not columns:
            raise self.error("it has no columns besides the ID. Check `columns` and `drop`.")
        sources = tuple(source for source, _ in columns.values())
        values = np.column_stack([values for _, values in columns.values()])
        return values, Columns(tuple(columns), sources, sources)

    def _groups(self, columns: tuple[str, ...]) -> tuple[str, ...]:
        rule = self.settings.groups
        if rule is None:
            return columns
        if rule.endswith((".tsv", ".csv")):
            table = read_table(self.path(rule))
            group_of = {row[0]: row[-1] for row in (table.header, *table.cells) if row[-1]}
        else:
            try:
                matches = map(
                    re.compile(FREESURFER if rule == "freesurfer" else rule).search, columns
                )
            except re.error as error:
                raise self.error(f"`groups` is not a regular expression ({error}).") from None
            group_of = {m.string: m[m.lastindex or 0] for m in matches if m}
        if rule != "freesurfer" and not group_of.keys() & set(columns):
            raise self.error(f"`groups` matches none of its columns ({listing(columns, 3)}).")
        return tuple(group_of.get(column, column) for column in columns)

    def _inspect(self, values: Array, names: tuple[str, ...]) -> None:
        varies = np.fmax.reduce(values) > np.fmin.reduce(values)
        if constant := [name for name, kept in zip(names, varies, strict=True) if not kept]:
            self.note(f"{len(constant)} constant columns carry nothing: {listing(constant, 3)}.")
        deviation = np.abs(values[:, varies] - np.nanmedian(values[:, varies], axis=0))
        spread = 1.4826 * np.nanmedian(deviation, axis=0) if varies.any() else 0
        outlying = ((deviation > OUTLYING_SD * spread) & (spread > 0)).sum(axis=1)
        for item, row, count in zip(self.included, values, outlying, strict=True):
            item.quality = {
                "missing_values": int(np.isnan(row).sum()),
                "outlying_values": int(count),
            }
        if outlying.any():
            self.note(
                f"{np.count_nonzero(outlying)} samples have values over {OUTLYING_SD} robust SD "
                "from the median; samples.tsv counts them."
            )

    def _flag_small_skulls(self, parts: list[Part]) -> None:
        """FreeSurfer infers this volume from a registration, which can fail without a sign."""
        verdicts: dict[tuple, bool] = {}
        for part in parts:
            skulls = [name for name in part.columns if INTRACRANIAL.fullmatch(name)]
            brains = [name for name in part.table.header if SUPRATENTORIAL.fullmatch(name)]
            if skulls and brains:
                skull = part.table.numbers(skulls[0])
                brain = text.numbers(text.ungrouped(part.table.text(brains[0])))[0]
                keys = (signature(item.keys) for item in part.items)
                verdicts |= dict(zip(keys, (skull < brain).tolist(), strict=True))
        for item in self.included if verdicts else ():
            item.quality[SMALL_SKULL] = int(verdicts.get(signature(item.keys), False))
        if names := [item.sample for item in self.included if item.quality.get(SMALL_SKULL)]:
            self.note(
                f"{len(names)} samples ({listing(names, 3)}) have an intracranial volume below "
                "their supratentorial volume, which cannot be; samples.tsv marks them. Check their "
                "Talairach registration, or `drop` the intracranial volume."
            )

    def aligned(self, like: Layout) -> View:
        if not isinstance(like, Columns):
            raise self.error(f"the model was trained on a {like.representation} view, not a table.")
        return align_columns(self._view, like, f"views.{self.name}")

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.layout, self._view.values)
