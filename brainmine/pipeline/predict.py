"""Applying a saved model to a new cohort."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from brainmine.core.arrays import Array, codes
from brainmine.core.cohort import Cohort
from brainmine.core.errors import InputError, listing
from brainmine.core.layouts import Edges
from brainmine.core.series import Series, frames_in
from brainmine.core.target import Target
from brainmine.core.view import View
from brainmine.core.voxels import Voxels
from brainmine.evaluation.metrics import Predictions
from brainmine.evaluation.shift import recalibrate
from brainmine.evaluation.summary import Estimates
from brainmine.formats.tables import meaning
from brainmine.imaging.forms import form_of
from brainmine.methods.registry import lookup
from brainmine.methods.tensors.signatures import FORM, signature_layout
from brainmine.pipeline import mismatches
from brainmine.pipeline.columns import align_columns, encode_columns
from brainmine.pipeline.folder import is_run
from brainmine.pipeline.participants import dropped_by
from brainmine.pipeline.problem import describe_target
from brainmine.pipeline.replay import replayed_study
from brainmine.pipeline.results import describe_scores, prediction_table
from brainmine.pipeline.run import Run
from brainmine.pipeline.samples import Samples
from brainmine.pipeline.saved import SavedModel, SavedView, read_model
from brainmine.pipeline.study import Keep
from brainmine.pipeline.targets import class_codes
from brainmine.pipeline.units import INTERNAL

MARKER = f"{INTERNAL}/predictions"


@dataclass
class Prediction:
    run: Run
    table: pd.DataFrame
    shift: dict[str, Any]
    metrics: dict[str, Any] | None
    notes: list[str] = field(default_factory=list)


def _absent_view(saved: SavedView, rows: int) -> View:
    layout, form = saved.layout, saved.form
    if form and isinstance(layout, Voxels):
        layout = signature_layout(layout, int(form.removeprefix(FORM)))
    elif form and isinstance(layout, Edges):
        frames = frames_in(form)
        layout = Series(layout.regions, frames) if frames else form_of(form).layout(layout)
    return View.of(np.full((rows, len(layout.features)), np.nan, dtype=np.float32), layout)


def _cohort(model: SavedModel, run: Run, samples: Samples, notes: list[str]) -> Cohort:
    table, views = samples.table[samples.kept], {}
    for name, saved in model.views.items():
        if source := run.sources.get(name):
            views[name] = samples.rows_of(name, source.view(saved.form, saved.layout))
        else:
            views[name] = _absent_view(saved, len(table))
    variables = encode_columns(
        table, list(dict.fromkeys(model.variables.sources)), [model.site or ""]
    )
    sites = np.full(len(table), "")
    if model.site and table.has(model.site):
        known = {meaning(site): site for site in model.harmonised_sites}
        sites = np.array(
            [known.get(meaning(s), s or "unknown") for s in table.categories(model.site)]
        )
    if model.harmonised_sites and (unseen := set(sites) - set(model.harmonised_sites)):
        notes.append(
            f"ComBat has not seen the site {listing(sorted(unseen)) or 'of these samples'}, "
            "and leaves it as it is."
        )
    if model.site in model.variables.sources:
        trained = {meaning(name.partition("=")[2]) for name in model.variables.names}
        if unseen := {site for site in table.text(model.site) if meaning(site) not in trained}:
            notes.append(
                f"the site {listing(sorted(unseen))} is new, so its effect is not removed."
            )
    return Cohort.of(
        views,
        people=codes(samples.ids[samples.kept]),
        sites=sites,
        variables=align_columns(variables, model.variables, "the participants table", model.site),
        present={
            name: samples.present(name) if name in run.sources else np.zeros(len(table), bool)
            for name in views
        },
    )


def _known_target(model: SavedModel, samples: Samples) -> Target:
    """The target's values for every sample, where the new cohort has them.

    If the tasks are visits, later visits only give values, and are excluded as samples.
    """
    names, classes = model.target["names"], model.target.get("classes")
    table, visit = samples.table, model.target.get("visit")
    values = np.full((len(table), len(names)), np.nan)
    if visit and not table.has(visit):
        return model.target_with(values)
    for task, name in enumerate(names):
        column, _, label = name.rpartition("@") if visit else (name, "", "")
        at = (
            np.array([meaning(cell) == meaning(label) for cell in table.text(visit)])
            if visit
            else None
        )
        if table.has(column):
            found = (
                class_codes(table, [column], classes)[:, 0]
                if classes
                else table.measurements(column)
            )
            if at is not None:
                found = pd.Series(samples.ids).map(
                    dict(zip(samples.ids[at], found[at], strict=True))
                )
            values[:, task] = found
        if at is not None and task == 0:
            samples.exclude_where(~at, f"is not from {visit} {label}")
    return model.target_with(values)


def _check_shift(
    model: SavedModel, cohort: Cohort, outputs: Array, target: Target
) -> dict[str, Any]:
    assert model.scores
    people = len(set(cohort.people))
    views = {
        name: saved.reference.check(cohort.views[name], people)
        for name, saved in model.views.items()
        if cohort.present[name].any()
    }
    scores = model.scores.check(outputs, target, people)
    large = [
        name
        for name, check in (*views.items(), ("the scores", scores))
        if check["shift"] > check["limit"]
    ]
    return {"shifted": bool(large), "in": large, "views": views, "scores": scores}


def predict(
    folder: Path, study_file: Path, output: Path, calibrate_on: Keep | None = None, **options: Any
) -> Prediction:
    """Write `predictions.tsv`, `shift.json` and, if the cohort has labels, `metrics.json`."""
    model, output = read_model(folder), output.resolve()
    if is_run(output) and not (output / MARKER).exists():
        raise InputError(f"{output} holds a run. Give predictions a folder of their own.")
    study, notes = replayed_study(model, folder, study_file, output)
    run = Run(study, output, study_file=study_file, **options)
    with run.claimed():
        (output / MARKER).touch()
        for name in ("predictions.tsv", "metrics.json", "shift.json"):
            (output / name).unlink(missing_ok=True)
        notes += _process(model, run)
        prediction = _apply(model, run, calibrate_on, notes)
        if seen := model.trained_on.among(prediction.table["id"]):
            notes.append(
                f"{len(seen)} IDs ({listing(seen, 3)}) are among those that the model was trained "
                "on. If they are the same people, scores on them say nothing about new ones."
            )
        if prediction.metrics:
            prediction.metrics["ids_in_training"] = len(seen)
        run.runner.save("shift.json", prediction.shift)
        if prediction.metrics:
            run.runner.save("metrics.json", prediction.metrics)
        run.runner.save("predictions.tsv", prediction.table)
    return prediction


def _process(model: SavedModel, run: Run) -> list[str]:
    """Make the new cohort's features. Gives notes on how its files differ from training's."""

    def refuse_early() -> None:
        for name, source in run.sources.items():
            mismatches.once_loaded(model.views[name].recipe, source)

    run.layouts = {name: saved.layout for name, saved in model.views.items()}
    run.visits = [model.target["visit"]] if "visit" in model.target else []
    run.runner.before_work = refuse_early
    run.process()
    return [
        f"{name}: {note}"
        for name, source in run.sources.items()
        for note in mismatches.once_processed(model.views[name], source)
    ]


def _apply(model: SavedModel, run: Run, calibrate_on: Keep | None, notes: list[str]) -> Prediction:
    assert model.scores
    samples = Samples(run.sources, run.roster)
    if "missing views" not in lookup(model.method).tolerates:
        samples.require_views(list(model.views))
    if absent := sorted({name for name in model.variables.sources if not samples.table.has(name)}):
        raise InputError(f"the model needs {listing(absent)}. Add a participants table with them.")
    samples.require_columns(model.variables.sources)
    known = _known_target(model, samples)
    notes += [
        f"no prediction for {count} samples: each {why}."
        for why, count in samples.exclusions().items()
    ]
    if not len(samples.kept):
        raise InputError(notes[-1])
    cohort, table = _cohort(model, run, samples, notes), samples.table[samples.kept]
    outputs, target = model.predictor.predict(cohort), known[samples.kept]
    shift = _check_shift(model, cohort, outputs, target)

    labelled = ~np.isnan(target.values).all(axis=1)
    identity = pd.DataFrame(
        {"id": samples.ids[samples.kept], "sample": samples.names[samples.kept]}
    )
    prior = model.scores.prior
    if calibrate_on:
        rows = np.flatnonzero((dropped_by(calibrate_on, table) == "") & labelled)
        outputs = recalibrate(outputs, target[rows], rows, model.scores)
        identity["calibration"] = used = np.isin(cohort.people, cohort.people[rows])
        labelled &= ~used
        shift["recalibrated_on"] = len(rows)
    predictions = Predictions(target, outputs, np.broadcast_to(prior, outputs.shape))
    result = prediction_table(predictions, identity)
    shift["withheld"] = withheld = shift["shifted"] and not calibrate_on and bool(target.classes)
    if shift["shifted"] and not calibrate_on:
        consequence = (
            "class calls are withheld; scores still rank people"
            if withheld
            else "predictions may be offset"
        )
        notes.append(
            f"this cohort differs from the training one in {listing(shift['in'])}, so "
            f"{consequence}. "
            "Process it as the training data was, or recalibrate with --calibrate-on."
        )
    if withheld:
        result[[c for c in result if c == "predicted" or c.startswith("probability")]] = ""
    metrics = _metrics(predictions, cohort, np.flatnonzero(labelled), run.study.seed, withheld)
    return Prediction(run, result, shift, metrics, notes)


def _metrics(
    predictions: Predictions, cohort: Cohort, rows: Array, seed: int, withheld: bool
) -> dict[str, Any] | None:
    if len(rows) < 2:
        return None
    repeats, cohort = [predictions[rows]], cohort[rows]
    estimates = Estimates.of(repeats, cohort, seed, cross_validated=False)
    if not withheld:
        return describe_scores(repeats, cohort, estimates)
    ranking = {name: values for name, values in estimates.values.items() if name.endswith("auc")}
    summary = Estimates(estimates.target, ranking, estimates.groups, estimates.widening).summary()
    return {
        "target": describe_target(predictions.target),
        "samples": len(rows),
        "primary": "auc",
    } | summary
