"""The participants table, and finding a sample's rows in it."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from brainmine.core.arrays import Array
from brainmine.core.errors import InputError, listing
from brainmine.formats.tables import Table, meaning, read_table
from brainmine.pipeline.identifiers import (
    Spellings,
    Unmatched,
    bare,
    briefly,
    refuse_lookalikes,
    strays,
    unmatched,
)
from brainmine.pipeline.study import Bounds, Keep, Participants

Keys = dict[str, str]
"""What identifies a sample: `id`, and perhaps `session`, `run` and the like."""

SUMMARY = re.compile(r"(?i)((grand |sub)?totals?|sum|mean|average|median):?")
SPREAD = re.compile(r"(?i)(sd|std|min|max|n):?")


def people_rows(table: Table, id_column: str) -> tuple[Table, list[str]]:
    """The table without the rows that are nobody's and with its IDs spelt alike, and notes."""
    ids = table.labels(id_column)
    summaries = set(filter(SUMMARY.fullmatch, ids))
    if summaries:  # without one, `SD` may be someone's initials
        summaries |= set(filter(SPREAD.fullmatch, ids))
    nobody = {"no ID": ids == "", "a summary": np.array([i in summaries for i in ids], dtype=bool)}
    notes = [
        f"{table.path.name} has {what} on line {listing(table.lines[rows])}, which is left out."
        for what, rows in nobody.items()
        if rows.any()
    ]
    table = table[~np.any(list(nobody.values()), axis=0)]
    ids = table.text(id_column)
    refuse_lookalikes(ids, table.path)
    if usual := strays(ids):
        ids[:] = [usual.get(identifier, identifier) for identifier in ids]
        changes = listing(f"{typed} as {meant}" for typed, meant in usual.items())
        notes.append(f"IDs of {table.path.name} are spelt like its others: {changes}.")
    return table, notes


def row_keys(table: Table, id_column: str, by: Sequence[str]) -> list[Keys]:
    """Each row's keys. The columns in `by` count only if the table repeats an ID."""
    ids = table.text(id_column)
    columns = {"id": ids}
    if len(set(ids)) < len(ids):
        columns |= {name: table.text(name) for name in by if table.has(name)}
        if "row" in by and not table.has("row"):
            seen: Counter[str] = Counter()
            columns["row"] = np.array([seen.update([i]) or str(seen[i]) for i in ids])
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def signature(keys: Mapping[str, str], names: Iterable[str] | None = None) -> tuple:
    """Keys in comparable form: an ID is text, but session `01` is session `1`."""
    return tuple(keys[n] if n == "id" else meaning(keys.get(n, "")) for n in names or keys)


def refuse_repeats(table: Table, keys: Sequence[Keys], rows: Iterable[int]) -> None:
    first: dict[tuple, int] = {}
    for row in rows:
        if (earlier := first.setdefault(signature(keys[row]), row)) != row:
            raise InputError(
                f"{table.path} has the ID '{keys[row]['id']}' on lines {table.lines[earlier]} and "
                f"{table.lines[row]}. Remove one, or name the column that tells them apart under "
                "`participants.by`."
            )


def dropped_by(keep: Keep, table: Table) -> Array:
    """For each row, why `keep` drops it; empty if it does not."""
    reasons = np.full(len(table), "", dtype=object)
    for name, rule in keep.items():
        if isinstance(rule, Bounds):
            values = table.measurements(name)
            limits = {"above": rule.above, "below": rule.below}
            kept = values > (-np.inf if rule.above is None else rule.above)
            kept &= values < (np.inf if rule.below is None else rule.below)
            wanted = " and ".join(f"{side} {at:g}" for side, at in limits.items() if at is not None)
        else:
            allowed, wanted = {meaning(value) for value in rule}, " or ".join(rule)
            kept = np.array([meaning(cell) in allowed for cell in table.labels(name)], dtype=bool)
        if len(table) and not kept.any():
            raise InputError(
                f"`keep` drops everyone: {name} is never {wanted}. It holds "
                f"{listing(sorted(set(table.text(name)) - {''}))}."
            )
        reasons[~kept & (reasons == "")] = f"{name} is not {wanted or 'given'}"
    return reasons


class Roster:
    """Who is in the study."""

    def __init__(
        self, settings: Participants, paths: Sequence[Path], by: Sequence[str], stands_alone: bool
    ) -> None:
        """`stands_alone` says that the study has no data but this table."""
        self.settings, self.stands_alone = settings, stands_alone
        self.by = list(dict.fromkeys([*settings.by, *by]))
        self.notes: list[str] = []
        self.unmatched: list[Unmatched] = []
        tables = [self._read(path) for path in paths]
        for name in set(settings.by) - {"row"}:
            next((table for table in tables if table.has(name)), tables[0]).position(name)
        # The table with a row per session must lead, so that the others can reach its rows.
        self.table, *others = sorted(
            tables, key=lambda t: -len(row_keys(t, settings.id, self.by)[0])
        )
        self.keys = row_keys(self.table, settings.id, self.by)
        self.rows: dict[str, list[int]] = defaultdict(list)
        for row, keys in enumerate(self.keys):
            self.rows[keys["id"]].append(row)
        self.identify = Spellings(self.rows)
        """The table's spelling of an ID."""
        self._indexes: dict[tuple[str, ...], dict[tuple, list[int]]] = {}
        for other in others:
            self._join(other)
        self.dropped = dropped_by(settings.keep, self.table)

    def _read(self, path: Path) -> Table:
        settings = self.settings
        table = read_table(path, settings.real, settings.id)
        try:
            table.position(settings.id)
        except InputError as error:
            raise InputError(f"{error} Name the ID column with `participants.id`.") from None
        table, notes = people_rows(
            table.without(settings.missing, [settings.id, *self.by]), settings.id
        )
        if not len(table):
            raise InputError(f"{path} has no ID in {settings.id}. Set `participants.id`.")
        self.notes += notes
        return table

    def _join(self, other: Table) -> None:
        """Add another table's columns, by ID and whatever else tells its rows apart."""
        keys = row_keys(other, self.settings.id, self.by)
        keys = [key | {"id": self.identify(key["id"])} for key in keys]
        here, there = other.path.name, self.table.path.name
        strangers, absent = unmatched((key["id"] for key in keys), self.rows, here, there)
        refuse_repeats(other, keys, (row for row, key in enumerate(keys) if key["id"] in self.rows))
        index = {signature(key): row for row, key in enumerate(keys)}
        rows = [index.get(signature(key, keys[0]), -1) for key in self.keys]
        if max(rows, default=-1) < 0:
            raise InputError(
                f"{other.path} shares no ID with {self.table.path}: it has "
                f"{briefly(strangers, 3)}. IDs are text; spell them alike."
            )
        self.unmatched += strangers + absent
        if strangers:
            self.notes.append(
                f"{len(strangers)} IDs of {here} are not in {there}: {briefly(strangers)}."
            )
        shared = (name for name in other.header if name and self.table.has(name))
        for name in shared:
            if other.position(name) == other.position(self.settings.id):
                continue
            cells, theirs = self.table.text(name), np.append(other.text(name), "")[rows]
            for row, ours, cell in zip(rows, cells, theirs, strict=True):
                if ours and cell and cell != ours and meaning(cell) != meaning(ours):
                    raise InputError(
                        f"{other.path}, line {other.lines[row]} has another {name} than "
                        f"{self.table.path}. Rename the column in one of them."
                    )
            cells[cells == ""] = theirs[cells == ""]
        new = [at for at, name in enumerate(other.header) if not self.table.has(name)]
        cells = np.vstack([other.cells[:, new], np.full(len(new), "", dtype=object)])[rows]
        header = (*self.table.header, *(other.header[at] for at in new))
        self.table = replace(
            self.table,
            header=header,
            cells=np.hstack([self.table.cells, cells]),
            decimal_commas=max(self.table.decimal_commas, other.decimal_commas),
        )

    def keys_by(self, column: str, known: Iterable[str]) -> Callable[[str], Keys]:
        """Finds whose scan a name is and, if names differ among a person's rows, from which one.

        The scans' paths give the `known` keys. A name that is nobody's comes back unlike any ID.
        """
        names, rows = self.table.text(column), defaultdict(list)
        for row in np.flatnonzero(names != "").tolist():
            rows[bare(names[row])].append(row)
        sought = ["id", *(key for key in self.keys[0] if key not in ("id", *known))]

        def values(own: list[int], keys: list[str]) -> set[tuple]:
            return {signature(self.keys[row], keys) for row in own}

        for own in rows.values():
            if len(people := sorted(one for (one,) in values(own, ["id"]))) > 1:
                raise InputError(
                    f"{self.table.path} gives the {column} '{names[own[0]]}' to both "
                    f"{people[0]} and {people[1]}. Correct one of them."
                )
        told = [key for key in sought if all(len(values(o, [key])) == 1 for o in rows.values())]
        found = {name: {key: self.keys[own[0]][key] for key in told} for name, own in rows.items()}
        for name, own in rows.items():
            if values(self.matching(found[name]), sought) != values(own, sought):
                raise InputError(
                    f"{self.table.path} has the {column} '{names[own[0]]}' on only some rows of "
                    f"{found[name]['id']}, while other names stand on several rows. Give each row "
                    "a name of its own, or all of a person's rows the same one."
                )
        nobody = dict.fromkeys(told, "")
        return lambda name: found.get(bare(name), nobody | {"id": f"{name} ({column})"})

    def matching(self, keys: Keys) -> list[int]:
        """The rows that agree with these keys, as far as the table has them."""
        shared = tuple(name for name in keys if name in self.keys[0])
        if shared not in self._indexes:
            self._indexes[shared] = defaultdict(list)
            for row, own in enumerate(self.keys):
                self._indexes[shared][signature(own, shared)].append(row)
        return self._indexes[shared].get(signature(keys, shared), [])

    def contradiction(self, keys: Keys, rows: list[int]) -> str | None:
        """A placeholder that the table has a column of too, with another value."""
        names = (name for name in keys if name != "id" and self.table.has(name))
        cells = ((name, self.table.text(name)[row]) for name in names for row in rows)
        return next((name for name, cell in cells if meaning(cell) != meaning(keys[name])), None)
