"""A new cohort's study, with a saved model's recipes in place of its own keys."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from brainmine.core.errors import InputError, listing
from brainmine.formats.tables import meaning
from brainmine.methods.registry import lookup
from brainmine.pipeline.keys.views import SOURCE_KEYS, ViewSettings
from brainmine.pipeline.recipes import BINDING, CODES, DEFAULTS, Recipe
from brainmine.pipeline.saved import SavedModel, SavedView
from brainmine.pipeline.study import Study
from brainmine.pipeline.study_file import build_study, read_keys
from brainmine.pipeline.units import file_digest

SCANS = {"bold", "fmriprep"}
# With another value of one of these an edge is another quantity, which no file shows.
DEFINING = ("parcellation", "connectivity", "bootstrap")


def same_kind(source: str, other: str) -> bool:
    return source == other or {source, other} in (SCANS, {"table", "columns"})


def replayed_study(
    model: SavedModel, folder: Path, study_file: Path, output: Path
) -> tuple[Study, list[str]]:
    """The study that makes the model's features, and notes on where it is not as written."""
    keys: dict[str, Any] = read_keys(study_file) | {"analyses": {}}
    study = build_study(keys, study_file, study_file.parent, output)
    names = {name: name for name in model.views if name in study.views}
    if len(study.views) == len(model.views) == 1:
        names = dict(zip(model.views, study.views, strict=True))
    notes, views = [], {}
    if absent := [name for name in model.views if name not in names]:
        if not names or "missing views" not in lookup(model.method).tolerates:
            raise InputError(
                f"{study_file} lacks the view {listing(absent)}, which the model needs. Add it."
            )
        notes.append(f"the study lacks the view {listing(absent)}; the model does without it.")
    for name, own in names.items():
        saved, stated = model.views[name], study.views[own]
        if reason := _unfit(saved.recipe, stated):
            raise InputError(f"views.{own}: {reason}")
        views[name] = _replayed(keys["views"][own], stated, saved, folder)
    if study.participants:
        keys["participants"] = keys["participants"] | _codes(model.codes, study.participants)
    replayed = build_study(keys | {"views": views}, study_file, study_file.parent, output)
    for name, own in names.items():
        stated, recipe = study.views[own], model.views[name].recipe
        if not same_kind(recipe.source, stated.source):
            notes.append(
                f"{name}: the model saw another kind of file, so the study's denoising is used."
            )
        notes += [
            f"{name}: the model's `{key}` is used, not the study's."
            for key in _overruled(stated, replayed.views[name])
        ]
    return replayed, notes


def _overruled(stated: ViewSettings, used: ViewSettings) -> list[str]:
    own, now = stated.model_dump(), used.model_dump()
    # The model's copy of the atlas has another path, though it is mostly the same atlas.
    keys = (key for key in BINDING if key != "atlas")
    return [key for key in keys if key in stated.model_fields_set and own.get(key) != now.get(key)]


def _unfit(recipe: Recipe, view: ViewSettings) -> str:
    """Why a view's keys show that it cannot give the model's features, if they do."""
    allowed = SOURCE_KEYS[view.source]
    for key in DEFINING:
        plain = ViewSettings.model_fields[key].default
        if key not in allowed and recipe.keys.get(key, plain) != plain:
            return (
                f"the model's `{key}` cannot be applied to `{view.source}`. Give the new cohort "
                f"as `{recipe.source}`, as in training."
            )
    if "events_file" in allowed:
        trained = recipe.keys.get("conditions", ())
        if trained and "condition" not in view.placeholders:
            return (
                f"the model's scans were cut into conditions ({listing(trained)}), so this view "
                "needs an `events_file`."
            )
        if view.events_file and not trained and "denoise" in recipe.keys:
            return "the model's scans were whole runs, not conditions. Remove `events_file`."
        known = set(map(meaning, trained))
        if trained and (new := [name for name in view.conditions if meaning(name) not in known]):
            return (
                f"the model knows the conditions {listing(trained)}, not {listing(new)}. Remove "
                "`conditions`, and name them as in training in the events files."
            )
    denoises = same_kind(recipe.source, view.source) and recipe.keys.get("denoise") != "none"
    if denoises and recipe.facts.get("confounds") and not (view.fmriprep or view.confounds_file):
        return "the model's scans had confounds removed. Give a `confounds_file`."
    return ""


def _codes(trained: Mapping[str, Any], stated: Any) -> dict[str, list]:
    return {key: [*trained[key], *getattr(stated, key)] for key in CODES if key in trained}


def _replayed(
    keys: dict[str, Any], stated: ViewSettings, saved: SavedView, folder: Path
) -> dict[str, Any]:
    recipe, source = saved.recipe, stated.source
    trained = {key: value for key, value in recipe.keys.items() if key in SOURCE_KEYS[source]}
    trained.pop("atlas", None)
    if source != "fmriprep":
        trained.pop("space", None)
    if not stated.events_file:
        trained = {k: v for k, v in trained.items() if k != "lag" and "condition" not in k}
    if not same_kind(recipe.source, source):
        trained.pop("denoise", None)
    elif isinstance(steps := trained.get("denoise"), dict) and not recipe.facts["confounds"]:
        trained["denoise"] = steps | {"confounds": []}
    defaults = {key: trained[key] for key in DEFAULTS if key in trained}
    binding = {key: trained[key] for key in BINDING if key in trained} | _codes(trained, stated)
    if combined := binding.get("combine"):
        binding["combine"] = [name for name in combined if name in stated.placeholders]
        if len(binding["combine"]) < len(combined):  # the study may have its own name for runs
            binding["combine"] = list(dict.fromkeys([*binding["combine"], *stated.combine]))
        if "condition" in combined and "conditions" in trained:
            binding["conditions"] = trained["conditions"]
    if {recipe.source, source} <= SCANS:
        binding |= {"atlas": _atlas(saved, folder)} if "atlas" in recipe.keys else {}
        if "mask_file" in saved.attachments:
            binding["mask_file"] = _beside(saved, folder, "mask_file")
        elif not recipe.facts["masks"]:
            binding["mask_file"] = None
    elif source in ("timeseries", "matrices") and "atlas" not in keys:
        # It only names the files' columns, which a study may know better.
        defaults |= {"atlas": atlas} if (atlas := _atlas(saved, folder)) else {}
    return defaults | keys | binding


def _beside(saved: SavedView, folder: Path, key: str) -> str:
    """The path of a file that travels with the model, if it is still the one of training."""
    path, pin = folder.resolve() / Path(saved.attachments[key]).name, saved.recipe.xxh128.get(key)
    if not path.is_file() or (pin and file_digest(path) != pin):
        raise InputError(
            f"{path} is missing, or is not the {key.split('.')[0].removesuffix('_file')} that the "
            "model was trained with. Copy the model again."
        )
    return str(path)


def _atlas(saved: SavedView, folder: Path) -> dict[str, Any]:
    """The keys of the atlas that lies beside the model, if one does."""
    atlas = dict(saved.recipe.keys.get("atlas", {}))
    for key in (key for key in saved.attachments if key.startswith("atlas.")):
        path, (_, part, *number) = _beside(saved, folder, key), key.split(".")
        atlas[part] = path.rpartition(key)[0] + "atlas.image.*" if number else path
    return atlas
