"""How a view was made. A setting without a sentence of its own is listed as it was given."""

from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

import pandas as pd

from brainmine.report.paragraph.references import ATLASES, WORKS, References
from brainmine.report.wording import listed

SOURCES = {
    "bold": "preprocessed BOLD images",
    "fmriprep": "BOLD images that were preprocessed with fMRIPrep",
    "timeseries": "regional time series",
    "table": "tables of measures",
    "columns": "the participants table",
    "matrices": "connectivity matrices",
    "graphs": "labelled graphs",
    "images": "images",
}
CONNECTIVITY = {
    "correlation": ("Pearson correlation", ()),
    "spearman": ("Spearman correlation", ()),
    "spatial-sign": ("correlation of the frames' spatial signs", ("signs",)),
    "shrunk": ("Ledoit-Wolf correlation", ("shrinkage",)),
    "partial": ("partial correlation", ()),
    "tangent": ("covariance, in the tangent space of each training set", ("tangent",)),
    "matrix-log": ("matrix logarithm of the correlations, shrunk halfway to the identity", ()),
}
SIGNALS = {
    "motion": "the six motion parameters",
    "wm_csf": "the white matter and CSF signals",
    "global_signal": "the global signal",
}
EXPANSIONS = {
    "basic": "",
    "derivatives": " with derivatives",
    "power2": " with squares",
    "full": " with derivatives and the squares of both",
}
ACTIVITIES = {
    "amplitude": "amplitude (the SD of its signal)",
    "timescale": "timescale (the SD of its signal over that of its steps)",
}
CITED_PROGRAMS = ("fmriprep", "xcp-d")
CIFTI = (".dtseries.nii", ".ptseries.nii", ".dlabel.nii")
FISHER_Z = ("correlation", "spearman", "spatial-sign", "shrunk", "partial")
DESCRIBED = {
    *("atlas", "tr", "denoise", "connectivity", "bootstrap", "combine", "measures"),
    *("max_missing", "max_scrubbed", "min_frames", "min_coverage", "parcellation", "smooth"),
    *("conditions", "condition_column", "lag"),
}
ABOUT_FILES = {
    *("id", "ids", "variable", "orientation", "missing", "real"),
    *("region_names", "region_positions", "named_by"),
}


def settings_text(settings: dict[str, Any]) -> str:
    def text(value: Any) -> str:
        if isinstance(value, dict):
            return f"({settings_text(value)})"
        if isinstance(value, list):
            return f"[{', '.join(map(text, value))}]"
        return f"{value:g}" if isinstance(value, float) else PurePath(str(value)).name

    return ", ".join(f"{key} = {text(value)}" for key, value in settings.items())


def _span(scans: pd.DataFrame, column: str) -> str:
    """The range of what the included scans had; empty if it is unknown."""
    if column not in scans or scans[column].isna().all():
        return ""
    return " to ".join(dict.fromkeys(f"{v:g}" for v in (scans[column].min(), scans[column].max())))


def _regions(keys: dict[str, Any], refs: References) -> Iterator[str]:
    if smooth := keys.get("smooth"):
        yield f"Volumes were smoothed by a Gaussian of {smooth:g} mm FWHM."
    atlas = {key: value for key, value in (keys.get("atlas") or {}).items() if value}
    name = atlas.get("name", "")
    work = ATLASES.get(name) or ATLASES.get(name.partition("-")[0])
    files = [atlas.pop(key) for key in ("name", "image", "coordinates", "labels") if key in atlas]
    if files:
        details = f" ({settings_text(atlas)})" * bool(atlas)
        details += f" {refs.cite(work)}" if work else ""
        yield f"Regions were those of the atlas {PurePath(files[0]).name}{details}."
    if keys.get("parcellation", "means") != "means":
        yield "Each scan's nodes were shaped around those regions by network discovery."
    if keys.get("mask_file"):
        yield "Only voxels in each scan's brain mask were used."
    if "min_coverage" in keys:
        yield f"A region was missing if a scan covered under {keys['min_coverage']:.0%} of it."


def _regressors(steps: dict[str, Any]) -> Iterator[str]:
    """Takes from `steps` what it describes."""
    for key, signals in SIGNALS.items():
        if (expansion := steps.pop(key, "none")) != "none":
            yield signals + EXPANSIONS[expansion]
    if kind := steps.pop("compcor", None):
        count = steps.pop("n_compcor", "all")
        yield f"CompCor components ({kind.replace('_', ' ')}, {count} of each mask)"
    if steps.get("ica_aroma") == "basic" and steps.pop("ica_aroma"):
        yield "ICA-AROMA's noise components"
    yield from (*steps.pop("confounds", ()), *steps.pop("extra", ()))


def _denoising(steps: dict[str, Any], scans: pd.DataFrame, refs: References) -> Iterator[str]:
    steps = {key: value for key, value in steps.items() if value is not None}
    if strategy := steps.pop("strategy", None):
        yield f"Denoising was based on the strategy '{strategy}'."
    if steps.get("ica_aroma") == "full" and steps.pop("ica_aroma"):
        yield "The images had been cleaned by ICA-AROMA."
    done = ["detrended"] * steps.pop("detrend")
    if band := steps.pop("band", None):
        done.append(f"band-pass filtered from {band[0]:g} to {band[1]:g} Hz")
    if high_pass := steps.pop("high_pass", None):
        done.append(f"high-pass filtered at {high_pass:g} Hz")
    names = list(_regressors(steps))
    if (cosines := _span(scans, "cosines")) not in ("", "0"):
        names.append(f"{cosines} cosines for slow drifts")
    if (count := _span(scans, "confounds")) not in ("", "0"):
        done.append(f"freed of {count} nuisance regressors" + f": {'; '.join(names)}" * bool(names))
    if done:
        yield f"Signals were {listed(done)}."
    limits = []
    if scrub := steps.pop("scrub", None):
        limits.append(f"a framewise displacement {refs.cite('displacement')} above {scrub:g} mm")
    if dvars := steps.pop("std_dvars", None):
        limits.append(f"a standardised DVARS above {dvars:g}")
    if limits:
        least = steps.pop("min_stretch", 0)
        between = f", as were stretches of under {least} frames between them" * bool(least)
        yield f"Frames with {listed(limits, 'or')} were dropped{between}."
    if steps:
        yield f"Denoising also had these settings: {settings_text(steps)}."


def _conditions(keys: dict[str, Any]) -> Iterator[str]:
    if keys.get("events_file"):
        which = listed(keys["conditions"]) or f"given by {keys['condition_column']}"
        yield f"Each run was cut into the conditions {which}, with a lag of {keys['lag']:g} s."


def _limits(keys: dict[str, Any], scans: pd.DataFrame) -> Iterator[str]:
    limits = []
    if "max_missing" in keys:
        limits.append(f"over {keys['max_missing']:.0%} of its regions missing")
    if _span(scans, "dropped_frames"):
        limits.append(f"over {keys['max_scrubbed']:.0%} of its frames dropped")
    if "min_frames" in keys:
        limits.append(f"fewer than {keys['min_frames']} frames left")
    if limits:
        yield f"A scan was excluded if it had {listed(limits, 'or')}."


def _programs(programs: dict[str, str], refs: References) -> Iterator[str]:
    names = []
    for name, version in programs.items():
        work = name.casefold().replace("_", "-")
        cited = refs.cite(work) if work in CITED_PROGRAMS else ""
        names.append(" ".join(filter(None, (name, version, cited))))
    if names:
        yield f"Its data set was generated by {listed(names)}."


def _activity(keys: dict[str, Any]) -> Iterator[str]:
    averaged = f", averaged over {listed(keys['combine'])}" * bool(keys["combine"])
    yield (
        f"The features were each region's {listed(map(ACTIVITIES.__getitem__, keys['measures']))}, "
        f"as the logarithm of its ratio to the scan's median region{averaged}."
    )


def _connectivity(keys: dict[str, Any], refs: References) -> Iterator[str]:
    if kind := keys.get("connectivity"):
        name, works = CONNECTIVITY.get(kind, (f"{kind} connectivity", ()))
        name = " ".join([name, *map(refs.cite, works)])
        if bootstrap := keys.get("bootstrap"):
            yield (
                f"Each edge was the share of {bootstrap['resamples']} block resamples of the scan "
                f"in which the {name} passed {bootstrap['threshold']:g}."
            )
        else:
            yield f"Connectivity was the {name}{', as Fisher z' * (kind in FISHER_Z)}."
    if keys.get("combine"):
        yield f"A person's connectomes were averaged over {listed(keys['combine'])}."
    if keys.get("measures"):
        yield f"The features were each region's {listed(keys['measures'])}."


def sentences(
    name: str, view: dict[str, Any], ran: dict[str, Any], scans: pd.DataFrame, refs: References
) -> Iterator[str]:
    """`view` is from cohort.json, `ran` from the provenance, and `scans` are those included."""
    keys, source = ran["settings"], view["source"]
    facts = [f"{view['included']:,} usable of {view['included'] + view['excluded']:,}"]
    facts += [f"TR {tr} s"] if (tr := _span(scans, "tr")) else []
    origin = SOURCES.get(source, f"{source} files")
    is_folder = source in ("timeseries", "matrices") and not ("{id}" in keys[source] or keys["ids"])
    if is_folder and not ran["programs"]:
        origin += " in the derivatives of XCP-D or giga_connectome"
    if any(ending in f"{keys[source]} {keys.get('atlas')}" for ending in CIFTI):
        origin = origin.replace("images", "CIFTI series")
    origin += f" {refs.cite(source)}" if source in WORKS else ""
    yield f"The view {name} ({view['size']}) came from {origin} ({'; '.join(facts)})."
    yield from _programs(ran["programs"], refs)
    yield from _regions(keys, refs)
    if isinstance(steps := keys.get("denoise"), dict):
        yield from _denoising(steps, scans, refs)
    elif steps:
        yield "The signals were not denoised further."
    yield from _conditions(keys)
    yield from _limits(keys, scans)
    of_signals = ACTIVITIES.keys() & keys.get("measures", ())
    yield from _activity(keys) if of_signals else _connectivity(keys, refs)
    said = {source, *DESCRIBED, *ABOUT_FILES}
    others = {k: v for k, v in ran["chosen"].items() if k not in said and not k.endswith("_file")}
    if others:
        yield f"Its other settings were {settings_text(others)}."
