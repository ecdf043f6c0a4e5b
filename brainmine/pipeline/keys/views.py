"""The keys of a view, by the stage that they belong to."""

from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    SerializerFunctionWrapHandler,
    ValidationInfo,
    field_validator,
    model_serializer,
    model_validator,
)

from brainmine.core.errors import suggest
from brainmine.core.settings import Several
from brainmine.formats.bids import SYNONYMS
from brainmine.imaging.connectivity import Kind
from brainmine.imaging.strategies import STRATEGIES, Strategy
from brainmine.pipeline.keys import atlases, graphs, images
from brainmine.pipeline.keys.denoising import Denoise
from brainmine.pipeline.keys.types import File, Share, SourceKind, rebased
from brainmine.pipeline.patterns import placeholders


class Loading(images.Loading, graphs.Loading):
    bold: File | None = None
    """4D NIfTI runs: a path with `{id}`, perhaps other `{placeholders}`, and `*`."""
    fmriprep: File | None = None
    """The folder that fMRIPrep wrote. Its sessions and runs are the placeholders `session` and
    `run`."""
    timeseries: File | None = None
    """Region time series (.1D, .tsv, .csv, .txt, .npy, .mat): a path like that of `bold`, the
    folder that XCP-D or giga_connectome wrote, or one stack of people."""
    table: Several[File] = ()
    """Tables of measures, one row a person."""
    columns: Several[str] = ()
    """Columns of the participants table, or of `table`; `*` matches any text."""
    confounds_file: File | None = None
    """Each scan's confounds: a path with the scan's placeholders."""
    named_by: str | None = None
    """The column of the participants table that holds each person's `{id}` in this view, where
    scans are not named by the person's own ID."""
    task: Several[str] = ()
    """The BIDS task to take from a folder. With several, `task` is a placeholder."""
    space: str | None = None
    """The BIDS space to take from a folder, such as `MNI152NLin2009cAsym` or `fsLR`."""
    entities: dict[str, Several[str]] = Field(default_factory=dict)
    """Other entities to choose by, such as `{res: 2, dir: [AP, PA]}`. A list makes a
    placeholder, and `none` takes the files without that entity."""
    variable: str | None = None
    """What to read from .mat files, such as `Z` or `results.Z`; by default the only matrix."""
    ids: str | None = None
    """Who is in a stack of people, in its order: a variable of the .mat file, or a .txt file
    with an ID on each line."""
    events_file: File | None = None
    """Cut each run into the placeholder `condition` by its events: a path with some of the
    scan's placeholders, or the raw BIDS folder."""
    condition_column: str = "trial_type"
    """The column of the events files that names the conditions."""
    conditions: Several[str] = ()
    """The conditions to keep; by default, all."""
    lag: Annotated[float, Field(ge=-30, le=30)] = 5.0
    """Seconds by which the BOLD response follows an event."""
    orientation: Literal["time-by-region", "region-by-time"] | None = None
    """What the rows and columns of the time series are, if the files do not show it."""
    id: str | None = None
    """The tables' ID column. By default the participants table's, or else the first."""
    drop: Several[str] = ()
    """Columns to leave out."""
    missing: Several[str] = ()
    """Values that mean "no value" in this view, besides those of `participants`."""
    real: Several[float] = ()
    """Far-out values that are measurements in this view."""
    groups: str | None = None
    """Which columns measure one region: `freesurfer`, a regular expression whose first group
    is the region, or a .tsv or .csv file of column and region."""

    @field_validator("ids")
    @classmethod
    def _rebase_ids(cls, ids: str | None, info: ValidationInfo) -> str | None:
        return rebased(ids, info) if ids and ids.endswith(".txt") else ids

    @property
    def ids_are_a_file(self) -> bool:
        return bool(self.ids and self.ids.endswith(".txt"))

    @field_validator("entities", mode="before")
    @classmethod
    def _from_name(cls, given: Any) -> Any:
        """At the shell they are written as in a file's name: `res-2_dir-AP`."""
        if isinstance(given, str):
            return dict(part.partition("-")[::2] for part in given.split("_"))
        return given

    @property
    def wanted_entities(self) -> dict[str, tuple[str, ...]]:
        given = {"task": self.task, "space": (self.space,) if self.space else ()}
        given = {key: labels for key, labels in given.items() if labels} | self.entities
        return {
            (entity := SYNONYMS.get(key, key)): tuple(
                label.removeprefix(f"{entity}-") for label in labels
            )
            for key, labels in given.items()
        }

    @field_validator("groups")
    @classmethod
    def _rebase_file(cls, groups: str | None, info: ValidationInfo) -> str | None:
        return rebased(groups, info) if groups and groups.endswith((".tsv", ".csv")) else groups


class Parcellation(images.Parcellation, atlases.Parcellation):
    tr: Annotated[float, Field(ge=0.05, le=20)] | None = None
    """Seconds between volumes. By default from each scan's JSON sidecar, or else its header."""
    denoise: Literal["none"] | Strategy | Denoise | None = None
    """`none`, a strategy's name, or the steps to take. By default `simple` for `fmriprep`,
    `{high_pass: 0.01}` for `bold`, and for time series `none` unless they have a confounds file."""
    max_missing: Share = 0.25
    """Exclude a scan in which a larger share of the regions is missing or flat."""
    max_scrubbed: Share = 0.5
    """Exclude a scan that loses a larger share of its frames."""
    min_frames: int = Field(default=10, ge=3)
    """Exclude a scan with fewer frames left."""

    @field_validator("denoise", mode="before")
    @classmethod
    def _known_name(cls, given: Any) -> Any:
        if isinstance(given, str) and given not in (names := ["none", *STRATEGIES]):
            raise ValueError(f"no strategy is named '{given}'. {suggest(given, names)}")
        return given


class Connection(graphs.Connection):
    connectivity: Kind = "correlation"
    """`correlation` (Pearson), `spearman`, `spatial-sign` (every frame counts alike), `shrunk`
    (Ledoit-Wolf) and `partial` are Fisher z. `tangent` keeps shrunk covariances, which each fold
    maps to its own tangent space. `matrix-log` is the logarithm of the correlations, shrunk
    halfway to the identity."""
    combine: Several[str] = ()
    """Placeholders, such as `run`, to average the graphs over."""


_EVENT_KEYS = ("events_file", "condition_column", "conditions", "lag")
_SCAN_KEYS = {"confounds_file", *_EVENT_KEYS, *Parcellation.model_fields, *Connection.model_fields}
_VOXEL_KEYS = {*atlases.Parcellation.model_fields, *images.Parcellation.model_fields} - {"atlas"}
_BIDS_KEYS = {"task", "space", "entities"}
_ARRAY_KEYS = _BIDS_KEYS | {"variable", "ids"}
_COLUMN_KEYS = {"columns", "drop", "missing", "real", "groups"}
SOURCES = {
    "bold": SourceKind("bold:Bold", _SCAN_KEYS),
    "fmriprep": SourceKind("fmriprep:FMRIPrep", _SCAN_KEYS | _BIDS_KEYS),
    "timeseries": SourceKind(
        "timeseries:TimeSeries", _SCAN_KEYS - _VOXEL_KEYS | _ARRAY_KEYS | {"orientation"}
    ),
    "table": SourceKind("tables:Measures", _COLUMN_KEYS | {"id"}),
    **graphs.SOURCES,
    **images.SOURCES,
    "columns": SourceKind("tables:Measures", _COLUMN_KEYS),
}
SOURCES["matrices"] = replace(SOURCES["matrices"], keys=SOURCES["matrices"].keys | _ARRAY_KEYS)
for _name in ("bold", "fmriprep", "timeseries", "matrices", "images"):
    SOURCES[_name] = replace(SOURCES[_name], keys=SOURCES[_name].keys | {"named_by"})
SOURCE_KEYS = {name: kind.keys for name, kind in SOURCES.items()}


class ViewSettings(Connection, Parcellation, Loading):
    @property
    def source(self) -> str:
        return next(source for source in SOURCE_KEYS if getattr(self, source))

    @property
    def location(self) -> str:
        """The source's path or pattern, if it has one."""
        given = getattr(self, self.source)
        return given if isinstance(given, str) else ""

    @property
    def placeholders(self) -> list[str]:
        """What may tell its samples apart."""
        names = placeholders(self.location)
        if not names and not self.ids and "entities" in SOURCE_KEYS[self.source]:
            listed = [key for key, labels in self.wanted_entities.items() if len(labels) > 1]
            names = ["id", "session", "run", *(k for k in listed if k not in ("sub", "ses", "run"))]
        return names + ["condition"] * bool(self.events_file)

    @property
    def cleaning(self) -> Denoise | None:
        if isinstance(self.denoise, Denoise):
            return self.denoise
        if self.denoise is not None:
            return None if self.denoise == "none" else Denoise(strategy=self.denoise)
        if self.fmriprep:
            return Denoise(strategy="simple")
        if self.source != "timeseries":
            return Denoise(high_pass=0.01)
        return Denoise() if self.confounds_file else None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if not any(getattr(self, source) for source in SOURCE_KEYS):
            raise ValueError(f"a view needs one source: {', '.join(SOURCE_KEYS)}")
        given = {key for key in self.model_fields_set if getattr(self, key) not in (None, ())}
        for key in sorted(given - SOURCE_KEYS[self.source] - {self.source}):
            raise ValueError(f"`{key}` does not go with the source `{self.source}`; remove one")
        if self.bootstrap and self.connectivity in ("tangent", "matrix-log"):
            raise ValueError("`bootstrap` needs a `connectivity` that is a correlation")
        if self.cleaning and not (self.confounds_file or self.fmriprep):
            for key in self.cleaning.uses_confounds:
                raise ValueError(f"`denoise.{key}` needs a `confounds_file`")
        for key in _EVENT_KEYS if not self.events_file else ():
            if getattr(self, key) != Loading.model_fields[key].default:
                raise ValueError(f"`{key}` needs an `events_file`")
        for key, labels in self.entities.items():
            if key in ("task", "space"):
                raise ValueError(f"`{key}` is a key of the view; move it out of `entities`")
            if not labels or not all(labels):
                raise ValueError(f"`entities.{key}` needs a label, or `none`")
        return self

    @model_serializer(mode="wrap")
    def _own_keys(self, handler: SerializerFunctionWrapHandler) -> dict[str, Any]:
        keys, dumped = {self.source} | SOURCE_KEYS[self.source], handler(self)
        if "denoise" in keys:
            dumped["denoise"] = self.cleaning.model_dump(mode="json") if self.cleaning else "none"
        if not self.events_file:
            keys -= set(_EVENT_KEYS)
        return {key: value for key, value in dumped.items() if key in keys}
