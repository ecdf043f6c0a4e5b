"""Differences from a model's training files that no recipe can undo.

One that changes what the features mean is refused. The others are given as notes.
"""

from collections.abc import Iterator

from brainmine.core.errors import listing
from brainmine.core.series import frames_in
from brainmine.formats.bids import comparable
from brainmine.pipeline.recipes import Recipe, entities_of, scans_averaged
from brainmine.pipeline.replay import SCANS, same_kind
from brainmine.pipeline.saved import SavedView
from brainmine.pipeline.sources.base import Source

SAME_TR = 0.01
# The editions of this template agree to a millimetre or two.
MNI = "mni152"


def once_loaded(recipe: Recipe, source: Source) -> list[str]:
    """What shows before any scan is processed."""
    return [*_entities(recipe, source), *_masks(recipe, source)] if recipe.facts else []


def once_processed(saved: SavedView, source: Source) -> list[str]:
    if not saved.recipe.facts:
        return []
    notes = [*once_loaded(saved.recipe, source), *_timing(saved, source)]
    then, now = saved.recipe.facts["averaged"], scans_averaged(source, source.samples)
    if then != now:
        notes.append(f"the model's samples were averages of {then} scans, and these are of {now}.")
    return notes


def _entities(recipe: Recipe, source: Source) -> Iterator[str]:
    settings = source.settings
    alike = same_kind(recipe.source, settings.source)
    for entity, labels in entities_of(source.included).items():
        trained = recipe.facts["entities"].get(entity, ())
        known = {comparable(entity, label) for label in trained}
        new = [label for label in labels if comparable(entity, label) not in known]
        if not (trained and new and (alike or entity == "task")):
            continue
        if entity == "space":
            differs = f"the model's scans were in {listing(trained)}, not {listing(new)}"
            is_mni = all(label.casefold().startswith(MNI) for label in (*trained, *new))
            if settings.source in (*SCANS, "images") and not is_mni:
                raise source.error(
                    f"{differs}, so its regions and voxels would lie elsewhere in the brain. Give "
                    "scans in the model's space."
                )
        else:
            differs = f"the model's files had the {entity} {listing(trained)}, not {listing(new)}"
            # Labs name one thing differently, so the study has the last word.
            in_path = all(f"-{label}" in settings.location for label in new)
            if not (in_path or entity in settings.wanted_entities):
                key = f"task: {new[0]}" if entity == "task" else f"entities: {{{entity}: {new[0]}}}"
                raise source.error(
                    f"{differs}. If that is another name for the same, say so: write "
                    f"`{entity}-{new[0]}` in the view's path or, for a folder, `{key}`."
                )
        yield f"{differs}."


def _masks(recipe: Recipe, source: Source) -> Iterator[str]:
    if {recipe.source, source.settings.source} <= SCANS:
        had, have = recipe.facts["masks"], source.recipe()["mask_file"]
        if had and not have:
            raise source.error(
                "the model's regions were cut to brain masks, and these scans have none. Give a "
                "`mask_file`, for each scan or for all."
            )
        if have and not had:
            yield "the model's scans had no brain masks, and these have them."


def _timing(saved: SavedView, source: Source) -> Iterator[str]:
    """A TR belongs to its scans, so the model's is never put in its place."""
    facts, settings = saved.recipe.facts, source.settings
    if not (trained := facts["tr"]):
        return
    low, high = (1 - SAME_TR) * min(trained), (1 + SAME_TR) * max(trained)
    timed = [item.quality for item in source.included if "tr" in item.quality]
    unlike = [quality for quality in timed if not low <= quality["tr"] <= high]
    then, now = (
        listing(f"{tr:g} s" for tr in sorted(set(trs)))
        for trs in (trained, (quality["tr"] for quality in unlike))
    )
    if frames_in(saved.form) and len(timed) < len(source.included):
        raise source.error(f"the model reads frames {then} apart, and these have no TR. Set `tr`.")
    if not unlike:
        return
    if frames_in(saved.form):
        raise source.error(
            f"the model reads frames {then} apart, not {now}. Resample the scans to its TR, or "
            "correct `tr`."
        )
    in_seconds = settings.events_file or (settings.cleaning and any(settings.cleaning.cutoffs))
    overruled = in_seconds and facts["tr_stated"] and not settings.tr
    if overruled and any(quality["tr_from"] == "header" for quality in unlike):
        raise source.error(
            f"the model's study set `tr` to {then}, and only headers, which are often wrong, give "
            f"{now} here. Set `tr` to these scans' own, or put it in their sidecars."
        )
    if overruled or settings.bootstrap or "timescale" in settings.measures:
        yield f"the model's scans had a TR of {then}, and these have {now}."
