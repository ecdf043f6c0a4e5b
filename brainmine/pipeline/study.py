"""The study file's keys. The CLI's options and the reference docs are made from these."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    SerializerFunctionWrapHandler,
    ValidationInfo,
    field_validator,
    model_serializer,
    model_validator,
)

from brainmine.core.errors import suggest
from brainmine.core.settings import Settings, Several
from brainmine.evaluation.splits import Validation
from brainmine.imaging.connectivity import Kind
from brainmine.methods.base import Method
from brainmine.methods.entry import Entry
from brainmine.methods.registry import lookup


def _rebase(path: str, info: ValidationInfo) -> str:
    return info.context["rebase"](path) if info.context else path


def _check_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.+-]{0,63}", name):
        raise ValueError(f"'{name}' will name a folder, so use letters, digits, '-' and '_' only")
    return name


File = Annotated[str, Field(min_length=1), AfterValidator(_rebase)]
Name = Annotated[str, AfterValidator(_check_name)]
Share = Annotated[float, Field(ge=0, le=1)]
Resamples = Annotated[int, Field(ge=0, le=1_000_000)]


class Bounds(Settings):
    below: float | None = None
    """Keep values under this."""
    above: float | None = None
    """Keep values over this."""


Keep = dict[str, Bounds | Several[str]]


class Participants(Settings):
    file: Several[File]
    """The table of people. Further tables are joined to the first on the ID."""
    id: str = "participant_id"
    """The ID column. IDs are text."""
    by: Several[str] = ()
    """Columns that tell one person's rows apart, or `row` if none does."""
    missing: Several[str] = ()
    """Values that mean "no value", besides blank, n/a, NA and NaN."""
    real: Several[float] = ()
    """Far-out values, such as 999, that are measurements."""
    keep: Keep = Field(default_factory=dict)
    """Keep the people whose column has a value, one of a list, or `{above, below}`."""


class AtlasFiles(Settings):
    image: File | None = None
    """A label image, in the scans' space."""
    labels: File | None = None
    """A table of its labels and names."""

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, given: Any) -> Any:
        return {"image": given} if isinstance(given, str) else given


class Denoise(Settings):
    detrend: bool = True
    """Remove the mean and the linear trend."""
    high_pass: PositiveFloat | None = None
    """Remove frequencies below this, in Hz."""
    band: tuple[PositiveFloat, PositiveFloat] | None = None
    """Keep frequencies between these, in Hz, instead."""
    confounds: Several[str] | None = None
    """Columns of the confounds file to regress out; `*` matches any text. By default, motion,
    white matter and CSF from an fMRIPrep file, or all columns of any other."""
    scrub: PositiveFloat | None = None
    """Drop frames that moved more than this, in mm of framewise displacement."""

    @model_validator(mode="after")
    def _rising_band(self) -> Self:
        if self.band and self.band[0] >= self.band[1]:
            raise ValueError("write `band` as [low, high]")
        return self

    @property
    def cutoffs(self) -> tuple[float | None, float | None]:
        return self.band or (self.high_pass, None)


class Loading(Settings):
    bold: File | None = None
    """4D NIfTI runs: a path with `{id}`, perhaps other `{placeholders}`, and `*`."""
    timeseries: File | None = None
    """Region time series (.1D, .tsv, .csv, .txt, .npy): a path like that of `bold`."""
    table: Several[File] = ()
    """Tables of measures, one row a person."""
    columns: Several[str] = ()
    """Columns of the participants table, or of `table`; `*` matches any text."""
    confounds_file: File | None = None
    """Each scan's confounds: a path with the scan's placeholders."""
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

    @field_validator("groups")
    @classmethod
    def _rebase_file(cls, groups: str | None, info: ValidationInfo) -> str | None:
        return _rebase(groups, info) if groups and groups.endswith((".tsv", ".csv")) else groups


class Parcellation(Settings):
    atlas: AtlasFiles | None = None
    """A label image, or `{image, labels}`. For time series it gives names and positions."""
    tr: Annotated[float, Field(ge=0.05, le=20)] | None = None
    """Seconds between volumes. By default from each scan's JSON sidecar, or else its header."""
    denoise: Literal["none"] | Denoise | None = None
    """`none`, or the steps to take. By default `{high_pass: 0.01}` for images, and for time
    series `none` unless they have a confounds file."""
    min_coverage: Share = 0.5
    """A region with less of its volume in the scan is missing."""
    max_missing: Share = 0.25
    """Exclude a scan in which a larger share of the regions is missing or flat."""
    max_scrubbed: Share = 0.5
    """Exclude a scan that loses a larger share of its frames."""
    min_frames: int = Field(default=10, ge=3)
    """Exclude a scan with fewer frames left."""


class Connection(Settings):
    connectivity: Kind = "correlation"
    """`correlation` (Pearson), `spearman`, `shrunk` (Ledoit-Wolf) and `partial` are Fisher z.
    `tangent` keeps shrunk covariances, which each fold maps to its own tangent space.
    `matrix-log` is the logarithm of the correlations, shrunk halfway to the identity."""
    combine: Several[str] = ()
    """Placeholders, such as `run`, to average the graphs over."""


_SCAN_KEYS = {"confounds_file", *Parcellation.model_fields, *Connection.model_fields}
_COLUMN_KEYS = {"columns", "drop", "missing", "real", "groups"}
SOURCE_KEYS = {
    "bold": _SCAN_KEYS,
    "timeseries": _SCAN_KEYS - {"min_coverage"} | {"orientation"},
    "table": _COLUMN_KEYS | {"id"},
    "columns": _COLUMN_KEYS,
}
"""The keys that go with each source."""


class ViewSettings(Connection, Parcellation, Loading):
    @property
    def source(self) -> str:
        return next(source for source in SOURCE_KEYS if getattr(self, source))

    @property
    def cleaning(self) -> Denoise | None:
        if self.denoise is not None:
            return None if self.denoise == "none" else self.denoise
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
        if isinstance(self.denoise, Denoise) and not self.confounds_file:
            for key in ("confounds", "scrub"):
                if getattr(self.denoise, key):
                    raise ValueError(f"`denoise.{key}` needs a `confounds_file`")
        return self

    @model_serializer(mode="wrap")
    def _own_keys(self, handler: SerializerFunctionWrapHandler) -> dict[str, Any]:
        keys, dumped = {self.source} | SOURCE_KEYS[self.source], handler(self)
        if "denoise" in keys:
            dumped["denoise"] = self.cleaning.model_dump(mode="json") if self.cleaning else "none"
        return {key: value for key, value in dumped.items() if key in keys}


class Adjustment(Settings):
    """Keys of an analysis that one of its methods may override."""

    views: Several[Name] | None = None
    """The views to use; by default, all."""
    harmonise: Literal["combat", "none"] | None = None
    """`combat` removes each site's shift and scale, as learned in each training set."""
    confounds: Several[str] | None = None
    """Columns whose linear effect is removed from the features."""
    confounds_from: Literal["all", "controls"] | None = None
    """Whom that effect is estimated on: `all`, or the `controls` (the negative class)."""
    covariates: Several[str] | None = None
    """Columns that enter the model unpenalised."""


class MethodSettings(Adjustment):
    """A method, or its name alone. Any other key is one of the method's parameters."""

    model_config = ConfigDict(extra="allow")

    method: str
    """A name from `brainmine methods`."""
    name: Name = ""
    """Names its folder; by default, the method's name."""

    @model_validator(mode="before")
    @classmethod
    def _resolve(cls, given: Any) -> Any:
        given = {"method": given} if isinstance(given, str) else given
        if not isinstance(given, dict) or not isinstance(given.get("method"), str):
            return given
        method = lookup(given["method"]).method
        known = [*cls.model_fields, *method.model_fields]
        for key in given.keys() - set(known):
            raise ValueError(f"{given['method']} has no key '{key}'. {suggest(str(key), known)}")
        own = {key: value for key, value in given.items() if key in cls.model_fields}
        parameters = method.model_validate({key: given[key] for key in given.keys() - own})
        return {"name": given["method"]} | own | parameters.model_dump(mode="json")

    @property
    def entry(self) -> Entry:
        return lookup(self.method)

    def build(self) -> Method:
        return self.entry.method.model_validate(self.model_extra)


class Analysis(Adjustment):
    target: Several[str] = ()
    """The column or placeholder to predict. Several columns make it multi-task."""
    positive: str | None = None
    """The class that high scores stand for; by default, the last in sorted order."""
    task: Literal["classification", "regression"] | None = None
    """By default, text and up to ten often repeated whole numbers are classes."""
    visit: str | None = None
    """A column that orders repeated scores; each visit becomes a task."""
    site: str | None = None
    """The column of sites. It stratifies folds and permutations, and adds within-site scores."""
    group: str | None = None
    """A column, such as family, whose members are never split across folds."""
    keep: Keep = Field(default_factory=dict)
    """As in `participants`, for this analysis."""
    require: Literal["all", "any"] = "all"
    """Whether a sample needs `all` of the views, or `any`."""
    cv: Validation = Validation()
    """The outer folds."""
    permutations: Resamples | None = None
    """Label shuffles. By default 999 for miners and for models that fit many at once, else 0."""
    bootstraps: Resamples = 0
    """Refits on resampled people, for each biomarker's `stability`."""
    halves: Resamples = 10
    """Random splits into halves, to see whether the biomarkers replicate."""
    mine: Several[MethodSettings] = ()
    """Methods that describe the whole cohort."""
    models: Several[MethodSettings] = ()
    """Methods to cross-validate; by default, `auto`."""

    @model_validator(mode="before")
    @classmethod
    def _default_model(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("target"):
            return {"models": ["auto"]} | given
        return given

    @model_validator(mode="after")
    def _methods_fit(self) -> Self:
        if not self.target and (self.models or not self.mine):
            raise ValueError("an analysis needs a `target`")
        for key, stage in (("mine", "mine"), ("models", "fit")):
            names = [settings.name.casefold() for settings in getattr(self, key)]
            for settings in getattr(self, key):
                if stage not in settings.entry.stages:
                    other = "models" if key == "mine" else "mine"
                    raise ValueError(f"{settings.method} belongs under `{other}`, not `{key}`")
                if names.count(settings.name.casefold()) > 1:
                    raise ValueError(f"two `{key}` are named {settings.name}; give one a `name`")
                self._check_adjustment(settings.entry, self.adjustment(settings))
        return self

    def _check_adjustment(self, entry: Entry, adjustment: Adjustment) -> None:
        used = (*(adjustment.confounds or ()), *(adjustment.covariates or ()))
        if {name.casefold() for name in used} & {name.casefold() for name in self.target}:
            raise ValueError("the target cannot also be a confound or covariate")
        if adjustment.harmonise == "combat" and not self.site:
            raise ValueError("`harmonise: combat` needs `site`")
        if adjustment.covariates and "covariates" not in entry.tolerates:
            raise ValueError(f"{entry.name} takes no `covariates`; give it `covariates: []`")

    def adjustment(self, method: MethodSettings) -> Adjustment:
        """The method's own keys, and the analysis's where it has none."""
        own = {key: getattr(method, key) for key in Adjustment.model_fields}
        return Adjustment(**{k: getattr(self, k) if v is None else v for k, v in own.items()})


class Study(Settings):
    output: File | None = None
    """The run folder; by default `runs/<study file's name>`."""
    seed: NonNegativeInt = 0
    """Fixes folds, permutations and bootstraps."""
    participants: Participants | None = None
    """Without it, IDs come from the file names."""
    views: dict[Name, ViewSettings] = Field(min_length=1)
    """Named kinds of measurement, each with one source."""
    analyses: dict[Name, Analysis] = Field(default_factory=dict)
    """Without any, a run ends after `connect`."""

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        for names in (self.views, self.analyses):
            if len({name.casefold() for name in names}) < len(names):
                raise ValueError(f"two of {', '.join(names)} differ in case only; rename one")
        for name, view in self.views.items():
            if view.source == "columns" and not self.participants:
                raise ValueError(f"views.{name} takes `columns`, which needs `participants`")
        for name, analysis in self.analyses.items():
            for part in (analysis, *analysis.mine, *analysis.models):
                for used in set(part.views or ()) - set(self.views):
                    raise ValueError(
                        f"analyses.{name}: no view '{used}'. {suggest(used, self.views)}"
                    )
        return self
