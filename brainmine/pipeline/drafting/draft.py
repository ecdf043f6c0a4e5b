"""A study file for a folder. Whatever the files do not settle is marked, for the user to check."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from brainmine.core.errors import InputError, listing
from brainmine.formats import workbooks
from brainmine.formats.nifti import IMAGES
from brainmine.pipeline.drafting import derivatives, scans
from brainmine.pipeline.drafting.keys import Key, comment
from brainmine.pipeline.drafting.people import Sheet, analyses_key, participants_key
from brainmine.pipeline.folder import is_run
from brainmine.pipeline.identifiers import Spellings, bare
from brainmine.pipeline.patterns import find
from brainmine.pipeline.run import Run
from brainmine.pipeline.study_file import SCHEMA_FILE, build_study, parse_yaml

SCHEMA = "brainmine.schema.json"
MAX_FILES = 2_000_000
TABLES = (".csv", ".tsv", ".txt", ".data")
MOST_TABLES_IN_A_FOLDER = 30
SKIPPED = re.compile(r"[.~].*|sourcedata|code|figures|logs?|work|fsaverage\d?|__pycache__")
ATLAS = re.compile(r"(?i)^(?!sub-).*(atlas|parcel|schaefer|(?<![a-z])aal|dseg|roi_mni)")
USUAL_ATLAS = "schaefer-100"


class Draft:
    def __init__(self, root: Path, file: Path) -> None:
        self.root, self.file = root.resolve(), file.parent.resolve() / file.name
        if os.path.lexists(self.file):
            raise InputError(f"{file} exists, and is left as it is. Name another with --output.")
        self.found: list[str] = []
        self.unused: list[str] = []
        self.pipelines: list[derivatives.Output] = []
        self.views: dict[str, Key] = {}
        self.sizes: dict[str, int] = {}
        """How many people each view has."""
        self.names = list(self._walk())
        self.sheets = self._read_tables()
        tables = {sheet.table.path for sheet in self.sheets}
        kinds = (*IMAGES, *scans.NUMBERS)
        files = [n for n in self.names if n.lower().endswith(kinds) and self.root / n not in tables]
        self.atlases = [n for n in files if n.endswith(IMAGES) and ATLAS.search(Path(n).name)]
        files = sorted(set(files) - set(self.atlases))
        self.people, self.id_column, ids = self._choose_people(files)
        self._add_scans(files, ids)
        self._add_tables()
        if not self.views:
            raise InputError(
                f"{root} has no scans, time series, matrices or tables of measures that brainmine "
                f"knows. {' '.join(self.unused[:5])} Give the folder that holds them."
            )
        self.keys = [*self._participants(), Key("views", list(self.views.values()))]
        self.keys.append(analyses_key(self.people, self.id_column))
        self._try_out()

    def _walk(self) -> Iterator[str]:
        """The files, as paths below the root. Of a pipeline's folder, only those at its top."""
        count = 0
        for top, folders, files in os.walk(self.root):
            folder = Path(top)
            if output := derivatives.Output.of(folder):
                self.pipelines.append(output)
            folders[:] = sorted(
                name
                for name in folders
                if not (SKIPPED.fullmatch(name) or output)
                and os.access(folder / name, os.R_OK | os.X_OK)
                and not is_run(folder / name)
                and not (folder / name / "mri").is_dir()  # FreeSurfer's, for one person
            )
            if (count := count + len(files)) > MAX_FILES:
                raise InputError(f"{self.root} has over {MAX_FILES:,} files. Give a folder in it.")
            above = folder.relative_to(self.root)
            yield from ((above / n).as_posix() for n in sorted(files) if not SKIPPED.fullmatch(n))

    def _read_tables(self) -> list[Sheet]:
        names = [
            n for n in self.names if n.lower().endswith(TABLES) or workbooks.is_workbook(Path(n))
        ]
        crowds = Counter(name.rpartition("/")[0] for name in names)
        shapes = Counter(re.sub(r"\d+", "", name) for name in names)
        paths = [
            self.root / name
            for name in names
            if shapes[re.sub(r"\d+", "", name)] < 3
            and (
                crowds[name.rpartition("/")[0]] <= MOST_TABLES_IN_A_FOLDER
                or not re.search(r"\d", name)
            )
        ]
        if self.root.parent.name == "derivatives" or self.root.name == "derivatives":
            raw = next(p for p in (self.root, self.root.parent) if p.name == "derivatives").parent
            paths += raw.glob("participants.tsv")
        sheets: list[Sheet] = []
        for path in paths:
            try:
                parts = workbooks.sheet_paths(path) if workbooks.is_workbook(path) else [path]
                sheets += filter(None, map(Sheet.read, parts))
            except InputError as error:
                if path.suffix != ".txt":
                    self.unused.append(str(error))
        return sheets

    def _choose_people(self, files: list[str]) -> tuple[Sheet | None, str, dict[str, str]]:
        """The participants table, its ID column, and the ID in each file's path that has one."""
        seen = {bare(span) for name in files for span in scans.spans(name)}
        seen |= {bare(person) for output in self.pipelines for person in output.people}
        options = []
        for sheet in (sheet for sheet in self.sheets if not sheet.is_freesurfer):
            for rank, column in enumerate(sheet.identifiers):
                counts = Counter(map(bare, sheet.table.text(column)))
                shared = counts.keys() & seen
                # Files cannot be told to one of several rows, except by a visit.
                clear = all(counts[key] == 1 for key in shared) or sheet.apart(column) is not None
                matches = len(shared) if clear and len(shared) > 1 else 0
                options.append((matches, -rank, sheet, column))
        if not options:
            return None, "", {}
        most = max(option[0] for option in options)
        options = [option for option in options if 2 * option[0] >= most]
        *_, sheet, column = max(options, key=lambda option: (option[2].likeness, *option[:2]))
        known, ids = set(map(bare, sheet.table.text(column))), {}
        for name in files:
            if own := [span for span in scans.spans(name) if bare(span) in known]:
                ids[name] = max(own, key=lambda span: (len(span), span)).removeprefix("sub-")
        return sheet, column, ids

    def _path(self, path: Path) -> str:
        """Relative where the study file lies near its data, so that they can move together."""
        relative = os.path.relpath(path, self.file.parent)
        return str(path) if relative.startswith("../../") else relative

    def _add(self, name: str, keys: list[Key], people: int, what: str) -> None:
        name = re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-").lower()[:40] or "data"
        free = (name, *(f"{name}-{number}" for number in range(2, len(self.views) + 3)))
        name = next(own for own in free if own not in self.views)
        self.views[name], self.sizes[name] = Key(name, keys), people
        self.found.append(f"{what}, of {people} people: the view {name}")

    def _add_scans(self, files: list[str], ids: dict[str, str]) -> None:
        for output in self.pipelines:
            where = self._path(output.folder)
            if output.source:
                keys = output.keys(where) + (self._atlas() if output.source == "fmriprep" else [])
                self._add(output.source, keys, len(output.people), f"{output.kind} in {where}")
            else:
                self.unused.append(f"{where} holds raw BIDS runs. Preprocess them first.")
        families = scans.families(self.root, ids)
        taken = {path for family in families for path, _ in find(self.root, family.pattern)}
        rest = [name for name in files if self.root / name not in taken]
        families += scans.families(self.root, scans.evident_ids(rest))
        for family in (family for family in families if not family.is_companion):
            pattern = self._path(self.root / family.pattern)
            if not (keys := scans.source_keys(family, pattern)):
                self.unused.append(f"{pattern} are neither scans, time series nor matrices.")
                continue
            source = keys[0].name
            if source in ("bold", "timeseries") and (own := scans.confounds_of(family, families)):
                keys[0].check = ""
                check = "they are regressed out; remove this if that was done already."
                keys.append(Key("confounds_file", self._path(self.root / own.pattern), "", check))
            if source == "bold":
                keys[0].check = "they must be preprocessed, and in the atlas's space."
                keys += self._atlas()
            name = family.pattern.partition("/")[0]
            name = source if "{" in name else name
            what, people = f"{len(family.files)} files like {pattern}", len(family.ids)
            if (matches := self._matches(family.pattern)) and max(matches.values()) > people:
                column = max(matches, key=matches.__getitem__)
                what, people = f"files like {pattern}", matches[column]
                keys.append(Key("named_by", column, check="it names more of them than the ID."))
            self._add(name, keys, people, what)

    def _matches(self, pattern: str) -> dict[str, int]:
        """How many of a pattern's IDs each other column of the participants table holds."""
        if not self.people:
            return {}
        found = {bare(keys["id"]) for _, keys in find(self.root, pattern)}
        others = (name for name in self.people.identifiers if name != self.id_column)
        return {name: len(found & set(map(bare, self.people.table.text(name)))) for name in others}

    def _atlas(self) -> list[Key]:
        if not (images := [self.root / name for name in self.atlases]):
            check = "a usual choice, in MNI space. It is downloaded on first use."
            return [Key("atlas", USUAL_ATLAS, check=check)]
        stem = images[0].name.partition(".")[0]
        keys = [Key("image", self._path(images[0]))]
        tables = (images[0].with_name(stem + suffix) for suffix in TABLES)
        keys += [Key("labels", self._path(path)) for path in tables if path.is_file()][:1]
        return [
            Key("atlas", keys, check=f"chosen by its name, from {listing(p.name for p in images)}.")
        ]

    def _add_tables(self) -> None:
        people, groups = self.people, defaultdict(list)
        known = set(people.table.text(self.id_column)) if people else set()
        spelt = Spellings(known)
        for sheet in (sheet for sheet in self.sheets if sheet is not people):
            shared = {n: set(map(spelt, sheet.table.text(n))) for n in sheet.identifiers}
            shared = {name: ids & known if people else ids for name, ids in shared.items()}
            column = max(shared, key=lambda name: len(shared[name]))
            name, others = self._path(sheet.table.path), set(sheet.columns) - {column}
            if not shared[column]:
                self.unused.append(f"{name} shares no ID with the participants table.")
            elif not sheet.is_freesurfer and (
                len(others) < 2 or others - set(sheet.measures) - sheet.constants
            ):
                self.unused.append(
                    f"{name} is no table of measures. `participants.file` may list it."
                )
            else:
                place = sheet.table.path.parent if sheet.is_freesurfer else sheet.table.path
                groups[place, "" if sheet.is_freesurfer else column].append((name, shared[column]))
        for (place, column), tables in groups.items():
            keys = [Key("table", [name for name, _ in tables])]
            if column:
                keys.append(Key("id", column))
            else:
                zero = "FreeSurfer writes 0 for a structure that it could not measure."
                keys += [Key("groups", "freesurfer"), Key("missing", [0], zero, active=False)]
            what = (
                f"measures in {self._path(place)}"
                if column
                else f"{len(tables)} FreeSurfer tables in {self._path(place)}"
            )
            count = len(set().union(*(ids for _, ids in tables)))
            name = place.suffix.partition("#")[2] or place.stem
            self._add(name if column else "freesurfer", keys, count, what)
        if people and not self.views and people.measures:
            check = "take out the target's relatives, such as the scores that define a diagnosis."
            columns = [Key("columns", people.measures, check=check)]
            self._add("measures", columns, len(known), f"{len(people.measures)} columns of numbers")

    def _participants(self) -> list[Key]:
        if not (people := self.people):
            return []
        name, by = self._path(people.table.path), people.apart(self.id_column)
        self.found.insert(
            0, f"participants in {name}: {len(people.table)} rows, by {self.id_column}"
        )
        stands_alone = all(view.children[0].name == "columns" for view in self.views.values())
        by = ["row"] * stands_alone if by is None else by
        return [participants_key(people, name, self.id_column, by)]

    def _try_out(self) -> None:
        """Switch off what a dry run refuses, and views that would cost most of the people."""
        analyses, views = self.keys[-1], self.views
        faults = {name: self._fault([view]) for name, view in views.items()}
        most = max((self.sizes[name] for name in views if not faults[name]), default=0)
        for name, view in views.items():
            if faults[name]:
                view.check, view.active = f"this needs a correction. {faults[name]}", not most
            elif 2 * self.sizes[name] < most:
                view.check = f"left out, since only {self.sizes[name]} people have it."
                view.active = False
        if most and analyses.active and (fault := self._fault(list(views.values()), analyses)):
            analyses.check, analyses.active = f"this needs a correction. {fault}", False

    def _fault(self, views: list[Key], *others: Key) -> str:
        if any(key.value == USUAL_ATLAS for view in views for key in view.children):
            return ""  # a look would download the atlas
        keys = [*self.keys[:-2], Key("views", views), *others]
        text = "\n".join(line for key in keys for line in key.lines())
        root = self.file.parent / f".{self.file.stem}-trial"  # a dry run never makes it
        try:
            study = build_study(parse_yaml(text, "the draft"), "the draft", self.file.parent, root)
            Run(study, root, workers=1, dry=True).execute("load")
        except InputError as error:
            return str(error).removeprefix(f"views.{views[0].name}: ")
        return ""

    @property
    def checks(self) -> list[str]:
        return [check for key in self.keys for check in key.checks()]

    @property
    def text(self) -> str:
        head = [f"# yaml-language-server: $schema={SCHEMA}"]
        head += comment(
            "Drafted by `brainmine init`. Read each CHECK. Paths are relative to this file."
        )
        head += comment("Lines with one # are keys to switch on; lines with two are remarks.")
        parts = [head, *(key.lines() for key in self.keys)]
        return "\n\n".join("\n".join(lines) for lines in parts) + "\n"

    def write(self) -> None:
        """Neither the study file nor the schema beside it replaces a file."""
        schema = self.file.with_name(SCHEMA)
        files = {} if os.path.lexists(schema) else {schema: SCHEMA_FILE.read_text()}
        self.file.parent.mkdir(parents=True, exist_ok=True)
        for path, text in (files | {self.file: self.text}).items():
            with path.open("x", encoding="utf-8") as stream:
                stream.write(text)
