"""Cutting denoised runs into the conditions of their events files."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from brainmine.core.arrays import Array
from brainmine.core.errors import InputError, listing, suggest
from brainmine.formats import bids
from brainmine.formats.events import during, read_events
from brainmine.formats.tables import meaning
from brainmine.pipeline.keys.views import ViewSettings
from brainmine.pipeline.sources.base import Item, sample_names
from brainmine.pipeline.sources.cleaning import check_frames, check_regions, timing_file
from brainmine.pipeline.sources.graph_files import GraphFiles
from brainmine.pipeline.units import Result

KEY = "condition"


@dataclass(frozen=True, eq=False)
class Cut:
    """One condition of one run."""

    run: Item
    condition: str
    file: Path
    spans: Array


def events_of(source: GraphFiles, run: Item) -> Path:
    """A run's events file, by a pattern or from the raw BIDS folder."""
    assert source.settings.events_file
    root = source.path(source.settings.events_file)
    if not root.is_dir():
        return source.companion(run, "events_file")
    name = bids.parse(run.path)
    if not name or "sub" not in name.entities:
        raise InputError(
            f"{run.path} has no BIDS name to look for in {root}. Write `events_file` as a path "
            "with the scans' placeholders."
        )
    folders = [root]
    for entity in filter(name.entities.get, ("sub", "ses")):
        folders.append(folders[-1] / f"{entity}-{name.entities[entity]}")
    if found := bids.inherited(name, [*folders, folders[-1] / "func"], "events", ".tsv"):
        return found[-1]
    raise InputError(f"{run.path} has no events file in {root}. Give the raw BIDS folder.")


def plan_cuts(source: GraphFiles) -> dict[Item, Cut | None]:
    """An item for each condition of each run. A run that is excluded stays whole."""
    settings, read = source.settings, cache(read_events)
    if KEY in source.items[0].keys:
        raise source.error(f"`events_file` makes the placeholder {{{KEY}}}. Rename the path's own.")

    def events_in(run: Item) -> tuple[Path, dict[str, Array]]:
        return (file := events_of(source, run)), read(file, settings.condition_column)

    events = source.each(events_in)
    spellings = {meaning(name): name for _, spans in events.values() for name in spans}
    for name in settings.conditions:
        if meaning(name) not in spellings:
            raise source.error(
                f"no events file has the condition '{name}'. {suggest(name, spellings.values())}"
            )
    wanted = {meaning(name) for name in settings.conditions} or spellings.keys()

    cuts: dict[Item, Cut | None] = {}
    for run in source.items:
        file, spans = events.get(run, (run.path, {}))
        own = [
            Cut(run, spellings[meaning(n)], file, spans[n]) for n in spans if meaning(n) in wanted
        ]
        if not own:
            run.reason = run.reason or f"has no events of {listing(settings.conditions)}"
            cuts[Item(run.keys | {KEY: ""}, run.path, "", run.reason, run.failed)] = None
        cuts |= {Item(run.keys | {KEY: cut.condition}, run.path): cut for cut in own}
    for item, name in zip(cuts, sample_names([item.keys for item in cuts]), strict=True):
        item.sample = name
    return dict(sorted(cuts.items(), key=lambda pair: pair[0].sample))


def cut_series(output: str, whole: Path, cut: Cut, settings: ViewSettings) -> Result:
    """The frames of a condition. Those that censoring left are placed at their true times."""
    what = f"the condition {cut.condition} of {cut.run.path}"
    if np.isnan(cut.spans).any():
        raise InputError(
            f"{cut.file} has an event of {cut.condition} with no onset or duration. Fill it in, "
            "or leave it out of `conditions`."
        )
    with np.load(timing_file(str(whole))) as timing:
        times, kept, displacement = timing["times"], timing["kept"], timing.get("displacement")
    if np.median(cut.spans[:, 0]) > times[-1]:
        raise InputError(
            f"{cut.file} has {cut.condition} at {cut.spans[:, 0].max():g} s, but its run ends at "
            f"{times[-1]:g} s. Write onsets in seconds, and check the TR."
        )
    inside = during(cut.spans + settings.lag, times)
    check_frames(what, kept[inside], settings)
    series = np.load(whole)[inside[kept]]
    quality = check_regions(what, series, settings)
    quality["dropped_frames"] = np.count_nonzero(inside & ~kept)
    if displacement is not None:
        quality["mean_fd"] = np.nanmean(displacement[inside])
    return Result({output: series}, {"quality": quality})
