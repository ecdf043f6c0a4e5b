"""What every source of a view provides."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

from brainmine.core.errors import InputError, listing
from brainmine.core.layouts import Layout
from brainmine.core.view import View
from brainmine.pipeline.folder import check_input
from brainmine.pipeline.identifiers import Unmatched, briefly, refuse_lookalikes, unmatched
from brainmine.pipeline.keys.views import ViewSettings
from brainmine.pipeline.participants import Keys, Roster, refuse_repeats
from brainmine.pipeline.patterns import explain_no_match, find, locate, placeholders
from brainmine.pipeline.runner import Runner
from brainmine.pipeline.units import Record, Result, Unit

HEADERS_VERSION = "2"
Found = TypeVar("Found")


@dataclass(eq=False)
class Item:
    """One file or table row of a view."""

    keys: Keys
    path: Path
    sample: str = ""
    reason: str = ""
    """Why it is excluded."""
    failed: bool = False
    """Whether that is for a fault in its data, rather than by the study's choice."""
    quality: dict[str, Any] = field(default_factory=dict)
    fingerprint: str = ""
    """Of its data as the latest stage left it."""

    def fail(self, reason: str) -> None:
        self.reason, self.failed = reason, True


def sample_names(keys: Sequence[Keys]) -> list[str]:
    """The ID when each person has one sample, or else with the other keys: `p1_run-2`."""
    alone = len({key["id"] for key in keys}) == len(keys)

    def name(key: Keys) -> str:
        others = (f"{k}-{v}" for k, v in key.items() if k != "id" and v and not alone)
        return "_".join([key["id"], *others])

    names = [name(key) for key in keys]
    for repeated, count in Counter(names).most_common(1):
        if count > 1:
            raise InputError(
                f"{count} samples would be named '{repeated}'. Rename one of their IDs."
            )
    return names


def _file_name(sample: str) -> str:
    """A sample's name as one component of a path."""
    return "".join(c if c.isalnum() or c in " _-+.,=()" else quote(c, safe="") for c in sample)


class Source(ABC):
    """A view on its way through the stages. A stage that it does not need does nothing."""

    def __init__(
        self, name: str, settings: ViewSettings, runner: Runner, roster: Roster | None
    ) -> None:
        self.name, self.settings, self.runner, self.roster = name, settings, runner, roster
        self.peers: Mapping[str, Source] = {name: self}
        """The views that it may share work with, itself included."""
        self.items: list[Item] = []
        self.notes: list[str] = []
        self.unmatched: list[Unmatched] = list(roster.unmatched) if roster else []

    @abstractmethod
    def load(self) -> None:
        """Find the items, and check what can be checked quickly."""

    def adopt(self, layout: Layout) -> None:  # noqa: B027
        """Take a model's layout, if each scan is processed by it."""

    def parcellate(self) -> None:  # noqa: B027
        """Images to region time series."""

    def connect(self) -> None:  # noqa: B027
        """Time series to graphs."""

    def files(self) -> dict[str, Any]:
        """Descriptive files for the view's folder."""
        return {}

    @property
    def included(self) -> list[Item]:
        return [item for item in self.items if not item.reason]

    @property
    def samples(self) -> list[Item]:
        """The rows of the view."""
        return self.included

    @property
    @abstractmethod
    def layout(self) -> Layout: ...

    @abstractmethod
    def view(self, form: str | None = None, like: Layout | None = None) -> View:
        """The samples' values, converted to `form`, with the features of `like` if it is given."""

    @property
    @abstractmethod
    def fingerprint(self) -> str:
        """Of the layout and of every sample's values."""

    def summary(self) -> dict[str, Any]:
        return {
            "representation": self.layout.representation,
            "size": self.layout.size,
            "included": len(self.included),
            "excluded": len(self.items) - len(self.included),
        }

    def recipe(self) -> dict[str, Any]:
        """The settings that a new cohort must be processed with, for a model to apply."""
        return {}

    def attachments(self) -> dict[str, Path]:
        """Files of the recipe, by their key, that travel with a model."""
        return {}

    def path(self, given: str) -> Path:
        path = locate(self.runner.root, given)
        check_input(self.runner.root, path)
        return path

    def note(self, text: str) -> None:
        self.notes.append(f"{self.name}: {text}")

    def note_scans(self, items: Iterable[Item], text: str) -> None:
        if names := [item.sample for item in items]:
            self.note(f"{len(names)} scans ({listing(names, 3)}) {text}")

    def place(self, step: str, item: Item) -> str:
        """The name of an item's unit, which is also the stem of its files."""
        return f"views/{self.name}/{step}/{_file_name(item.sample)}"

    def error(self, text: str) -> InputError:
        return InputError(f"views.{self.name}: {text}")

    def find_files(self, pattern: str) -> list[Item]:
        if "id" not in placeholders(pattern):
            raise self.error(f"'{pattern}' has no {{id}}. Write it where the person's ID stands.")
        found = find(self.runner.root, pattern)
        if not found:
            raise self.error(explain_no_match(self.runner.root, pattern))
        items: dict[tuple, Item] = {}
        for path, keys in found:
            check_input(self.runner.root, path)
            first = items.setdefault(tuple(keys.values()), Item({"id": keys["id"]} | keys, path))
            if first.path != path:
                raise self.error(
                    f"{first.path} and {path} are the same sample. Replace the `*` that they "
                    "differ in with a placeholder, such as {run}, or with the text to match."
                )
        return list(items.values())

    def admit(self, items: list[Item]) -> None:
        """Take the items in name order, excluding those that the participants table does."""
        if self.roster:
            self._check_against(self.roster, items)
        elif self.settings.named_by:
            raise self.error(
                "`named_by` is a column of the participants table. Add `participants`."
            )
        refuse_lookalikes((item.keys["id"] for item in items), f"views.{self.name}")
        for item, name in zip(items, sample_names([item.keys for item in items]), strict=True):
            item.sample = name
        self.items = sorted(items, key=lambda item: item.sample)

    def _check_against(self, roster: Roster, items: list[Item]) -> None:
        column = self.settings.named_by
        named = roster.keys_by(column, items[0].keys) if column else None
        for item in items:
            name = item.keys["id"]
            item.keys |= named(name) if named else {"id": roster.identify(name)}
        ids = {item.keys["id"] for item in items}
        strangers, absent = unmatched(ids, roster.rows, self.name, roster.table.path.name)
        if len(strangers) == len(ids):
            raise self.error(
                f"none of its IDs, such as {briefly(strangers, 3)}, is in {roster.table.path}, "
                f"which has {listing(roster.rows, 3)}. IDs are text, so `007` is not `7`."
            )
        hints, rowless = {one.id: one.hint for one in strangers}, []
        for item in items:
            rows = roster.matching(item.keys)
            refuse_repeats(roster.table, roster.keys, rows)
            if key := roster.contradiction(item.keys, rows):
                raise self.error(
                    f"{item.path} has the {key} '{item.keys[key]}', but {roster.table.path} says "
                    "otherwise. Rename the placeholder, or give the table a row for each."
                )
            if not rows:
                item.reason = "not in the participants table" + hints.get(item.keys["id"], "")
                if item.keys["id"] not in hints:
                    rowless.append(" ".join(item.keys.values()))
            elif all(roster.dropped[rows]):
                item.reason = f"not kept: {roster.dropped[rows[0]]}"
        self.unmatched += strangers + absent
        where = f"views/{self.name}/unmatched.tsv lists them."
        if strangers:
            self.note(
                f"{len(strangers)} not in the participants table: {briefly(strangers)}; {where}"
            )
        if rowless:
            self.note(f"{len(rowless)} samples have no row in the table: {listing(rowless)}.")
        if absent:
            self.note(f"no data for {len(absent)} of the table's IDs: {briefly(absent)}; {where}")

    def each(self, find: Callable[[Item], Found]) -> dict[Item, Found]:
        """What is found for each included item. An InputError excludes that item alone."""
        found = {}
        for item in self.included:
            try:
                found[item] = find(item)
            except InputError as error:
                item.fail(str(error))
        self.check_any_left()
        return found

    def probe(
        self, check: Callable[[Any], Result], argument: Callable[[Item], Any] = attrgetter("path")
    ) -> dict[Item, Mapping[str, Any]]:
        """What `check` finds in each scan's header; those it refuses are excluded."""
        shared = {"source": self.settings.source, "code": HEADERS_VERSION}
        units = {
            item: Unit(
                self.place("headers", item),
                {"scan": item.fingerprint} | shared,
                partial(check, argument(item)),
            )
            for item in self.included
        }
        records = self._complete("headers", units, even_if_dry=True)
        self.check_any_left()
        return {item: record.info for item, record in records.items()}

    def _complete(
        self, step: str, units: dict[Item, Unit], even_if_dry: bool = False
    ) -> dict[Item, Record]:
        """The records of the items that succeeded; the others are excluded."""
        records = self.runner.complete(
            f"{self.name}: {step}", list(units.values()), even_if_dry=even_if_dry
        )
        self.runner.sweep(f"views/{self.name}/{step}", units.values())
        finished = {
            item: records[unit.name] for item, unit in units.items() if unit.name in records
        }
        for item, record in finished.items():
            item.quality |= record.info.get("quality", {})
            if record.error:
                item.fail(record.error)
        return {item: record for item, record in finished.items() if not record.error}

    def check_any_left(self) -> None:
        if not self.included:
            reasons = [item.reason for item in self.items if item.failed]
            raise self.error(
                f"nothing usable is left. The first cause: {(reasons or [self.items[0].reason])[0]}"
            )


class Loaded(Source):
    """A source whose view is whole after `load`."""

    _view: View

    @property
    def layout(self) -> Layout:
        return self._view.layout

    def view(self, form: str | None = None, like: Layout | None = None) -> View:
        return self._view if like is None else self.aligned(like)

    @abstractmethod
    def aligned(self, like: Layout) -> View:
        """The view, with the features that a model was trained on."""
