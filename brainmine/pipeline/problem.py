"""An analysis made concrete: its samples, target, folds, and each method's cohort."""

from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from brainmine.core.arrays import Array, codes, members
from brainmine.core.cohort import Cohort
from brainmine.core.errors import InputError, listing
from brainmine.core.layouts import Columns
from brainmine.core.target import Target
from brainmine.core.view import View
from brainmine.evaluation import splits
from brainmine.evaluation.twins import twins
from brainmine.evaluation.validation import Unlabelled
from brainmine.methods import fitting
from brainmine.methods.base import Method
from brainmine.methods.biomarkers import correlations
from brainmine.methods.members import member_versions
from brainmine.methods.preparation import Preparation
from brainmine.pipeline.columns import encode_columns
from brainmine.pipeline.participants import Roster, dropped_by
from brainmine.pipeline.samples import Samples
from brainmine.pipeline.sources.base import Source
from brainmine.pipeline.study import Adjustment, Analysis, MethodSettings
from brainmine.pipeline.targets import by_visit, read_target
from brainmine.pipeline.units import digest

VERSION = "1"
COPY_OF_TARGET = 0.9999


def linked(*labels: Array) -> Array:
    """Groups in which two rows are together if any of the labels joins them, however indirectly."""
    groups = np.arange(len(labels[0]))
    while True:
        before = groups
        for label in map(codes, labels):
            lowest = np.full(len(groups), len(groups))
            np.minimum.at(lowest, label, groups)
            groups = lowest[label]
        if np.array_equal(groups, before):
            return codes(groups)


class Problem:
    """Making one reads tables only, so it is also the quick check of an analysis's keys."""

    def __init__(
        self,
        name: str,
        analysis: Analysis,
        sources: Mapping[str, Source],
        roster: Roster | None,
        seed: int,
    ) -> None:
        self.name, self.analysis, self.seed = name, analysis, seed
        self.folder = f"analyses/{name}"
        self.notes: list[str] = []
        adjustments = [analysis.adjustment(m) for m in (*analysis.models, *analysis.mine)] or [
            analysis
        ]
        used = {view for adjustment in adjustments for view in adjustment.views or sources}
        self.sources = {name: source for name, source in sources.items() if name in used}
        columns = (
            c
            for a in (analysis, *adjustments)
            for c in (*(a.confounds or ()), *(a.covariates or ()))
        )
        self.variables = tuple(dict.fromkeys(columns))
        self.samples = Samples(self.sources, roster)
        self.everyone = self.samples
        """The samples, and any unlabelled ones that a model can learn from."""
        self._whole_view = cache(self._view)
        self.target = self._choose_samples()
        self.labelled = np.searchsorted(self.everyone.kept, self.samples.kept)
        self.table = self.samples.table[self.samples.kept]
        self.ids, self.names = (
            self.samples.ids[self.samples.kept],
            self.samples.names[self.samples.kept],
        )
        self._unlinked = self._describe_samples()
        if self.target:
            fitting.check_target(self._unlinked[self.labelled], self.target)
            self._refuse_copies_of_target("the confounds and covariates", self._unlinked.variables)
        for adjustment in adjustments:
            if adjustment.confounds_from == "controls" and not (
                self.target and self.target.kind == "binary"
            ):
                raise InputError("`confounds_from: controls` needs a target with two classes.")

    def note(self, text: str) -> None:
        if (note := f"{self.name}: {text}") not in self.notes:
            self.notes.append(note)

    def make_views(self, others: Iterable[MethodSettings]) -> None:
        """Have each source convert its scans to every form that a method wants."""
        for settings in (*self.analysis.mine, *self.analysis.models, *others):
            for name, form in self.forms(
                settings.build(), self.analysis.adjustment(settings)
            ).items():
                self.sources[name].view(None)
                self.sources[name].view(form)

    @property
    def _fold_column(self) -> str | None:
        cv = self.analysis.cv
        if cv.leave_out == "site" and self.analysis.site:
            return self.analysis.site
        return None if cv.leave_out == "subject" else cv.leave_out or cv.column

    def _choose_samples(self) -> Target | None:
        analysis, samples = self.analysis, self.samples
        samples.exclude(dropped_by(analysis.keep, samples.table), "not kept: ")
        views = list(filter(analysis.requires, self.sources))
        needed = [c for c in (analysis.site, self._fold_column, *self.variables) if c]
        if analysis.visit:
            samples.require_columns([analysis.visit])
            has = [samples.places[name] >= 0 for name in views]
            usable = np.all(
                [samples.ids != "", *has, *(samples.table.text(c) != "" for c in needed)], 0
            )
            return by_visit(samples, self._read_target(), analysis.visit, usable)
        samples.require_views(views)
        if any("unlabelled rows" in model.entry.tolerates for model in analysis.models):
            self.everyone = copy(samples)
            self.everyone.reasons = samples.reasons.copy()
            self.everyone.require_columns([c for c in (analysis.site, *self.variables) if c])
            labelled = np.any([samples.table.text(name) != "" for name in analysis.target], axis=0)
            if self._fold_column:
                self.everyone.exclude_where(
                    labelled & (samples.table.text(self._fold_column) == ""), "no fold"
                )
        if analysis.target:
            unknown = np.all([samples.table.text(name) == "" for name in analysis.target], axis=0)
            samples.exclude_where(unknown, f"has no value of {listing(analysis.target)}")
        samples.require_columns(needed)
        return self._read_target() if analysis.target or not len(samples.kept) else None

    def _read_target(self) -> Target:
        if not len(self.samples.kept):
            causes = (f"{count} x {reason}" for reason, count in self.samples.exclusions().items())
            raise InputError(f"no sample is left: {listing(causes)}.")
        return read_target(self.samples.table[self.samples.kept], self.analysis)

    def _describe_samples(self) -> Cohort:
        analysis, kept = self.analysis, self.everyone.kept
        table, ids = self.everyone.table[kept], self.everyone.ids[kept]
        people = codes(ids)
        groups = people
        if analysis.group:
            family = table.categories(analysis.group)
            groups = linked(people, np.where(family == "", "\0" + ids, family))
        sites = (
            table.categories(analysis.site).astype(str)
            if analysis.site
            else np.full(len(table), "")
        )
        variables = encode_columns(table, self.variables, [analysis.site or ""])
        present = {name: self.everyone.present(name) for name in self.sources}
        return Cohort({}, people, groups, sites, variables, present)

    @cached_property
    def described(self) -> Cohort:
        """The samples without any view."""
        return self._linked[self.labelled]

    def view(self, name: str, form: str | None) -> View:
        return self._whole_view(name, form)[self.labelled]

    def unlabelled(self, settings: MethodSettings) -> Unlabelled | None:
        if "unlabelled rows" not in settings.entry.tolerates or len(self._linked) == len(self.ids):
            return None
        count = len(self._linked) - len(self.ids)
        self.note(f"{settings.name} also learns from {count} unlabelled samples.")
        forms = self.forms(settings.build(), self.analysis.adjustment(settings))
        views = {name: self._whole_view(name, form) for name, form in forms.items()}
        return Unlabelled(self._linked.with_views(views), self.labelled)

    @cached_property
    def _linked(self) -> Cohort:
        """Everyone, with copies of one scan put in one group."""
        names = self.everyone.names[self.everyone.kept]
        cohort, copies = self._unlinked, []
        for name in self.sources:
            pairs = twins(self._whole_view(name, None), cohort.people)
            for first, second in pairs:
                copies.append(
                    np.where(np.arange(len(cohort)) == second, first, np.arange(len(cohort)))
                )
            if pairs:
                named = (" = ".join(names[list(pair)]) for pair in pairs)
                self.note(
                    f"the same {name} data stands under two IDs ({listing(named)}). "
                    "Each pair is kept in one fold; remove the copy."
                )
        return replace(cohort, groups=linked(cohort.groups, *copies))

    def _view(self, name: str, form: str | None) -> View:
        view = self.everyone.rows_of(name, self.sources[name].view(form))
        if not isinstance(self.sources[name].layout, Columns) or not isinstance(
            view.layout, Columns
        ):
            return view
        answers = {c.casefold() for c in (*self.analysis.target, self.analysis.cv.column) if c}
        kept = np.array([source.casefold() not in answers for source in view.layout.sources])
        if not kept.all():
            dropped = dict.fromkeys(view.layout.pick(~kept).sources)
            self.note(f"{listing(dropped)} is left out of the features of {name}.")
            view = View.of(view.values[:, kept], view.layout.pick(kept))
        if not kept.any():
            raise InputError(f"the view {name} holds only the target. Leave it out with `views`.")
        self._refuse_copies_of_target(f"the view {name}", view)
        return view

    def _refuse_copies_of_target(self, where: str, view: View) -> None:
        if self.target is None or not view.width:
            return
        values, target = view[self.labelled].values, self.target
        # With the roles swapped, gaps in the features are skipped.
        likeness = np.abs(correlations(np.nan_to_num(target.responses), values)).max(axis=0)
        if target.kind == "multiclass":  # a code for the class: constant in each, but not in all
            parts = (values[rows] for rows in members(target.labels))
            varies = np.any([np.fmax.reduce(part) > np.fmin.reduce(part) for part in parts], axis=0)
            likeness[~varies & (likeness > 0)] = 1
        likeness *= np.isfinite(values).sum(axis=0) > len(values) / 2
        if likeness.max() > COPY_OF_TARGET:
            raise InputError(
                f"{view.layout.features['name'].iloc[likeness.argmax()]} in {where} is the target "
                "under another name, so a model would only read it off. Leave it out."
            )

    def forms(self, method: Method, adjustment: Adjustment) -> dict[str, str | None]:
        return {
            name: method.form(self.sources[name].layout)
            for name in adjustment.views or self.sources
        }

    def setting(
        self, settings: MethodSettings
    ) -> tuple[Method, Cohort, Preparation, dict[str, str]]:
        """A method, the cohort and preparation that it asks for, and their fingerprints."""
        method, adjustment = settings.build(), self.analysis.adjustment(settings)
        forms = self.forms(method, adjustment)
        cohort = self.described.with_views(
            {name: self.view(name, form) for name, form in forms.items()}
        )
        preparation = Preparation(
            harmonise=adjustment.harmonise == "combat",
            confounds=adjustment.confounds or (),
            controls_only=adjustment.confounds_from == "controls" and bool(adjustment.confounds),
            covariates=adjustment.covariates or (),
            scaling=method.scaling,
        )
        views = [
            (
                name,
                form,
                self.sources[name].fingerprint,
                self.everyone.places[name][self.everyone.kept],
                cohort.views[name].layout
                if isinstance(self.sources[name].layout, Columns)
                else None,
            )
            for name, form in forms.items()
        ]
        inputs = self.inputs | {
            "data": digest(views),
            "preparation": digest(preparation, cohort.design(preparation.nuisance)),
            "method": digest(
                settings.method, settings.entry.version, method, *member_versions(method)
            ),
        }
        if self.unlabelled(settings):
            everyone = self._linked
            inputs["unlabelled"] = digest(
                everyone.groups, everyone.sites, everyone.variables.values
            )
        return method, cohort, preparation, inputs

    @cached_property
    def inputs(self) -> dict[str, str]:
        """Fingerprints of what every method of the analysis depends on."""
        cohort = self.described
        return {
            "samples": digest(
                self.names, cohort.people, cohort.groups, cohort.sites, cohort.present
            ),
            "target": digest(self.target),
            "seed": str(self.seed),
            "code": VERSION,
        }

    @cached_property
    def fold_names(self) -> list[Array]:
        """For each repeat, the fold in which each sample is tested."""
        cv, cohort = self.analysis.cv, self.described
        if self._fold_column:
            return [self.table.categories(self._fold_column)]
        if cv.leave_out:
            return [self.ids[[rows[0] for rows in members(cohort.groups)]][codes(cohort.groups)]]
        return [
            splits.draw(cohort, self.target, cv.folds, self.seed, r) + 1 for r in range(cv.repeats)
        ]

    @cached_property
    def splits(self) -> list[Array]:
        assert self.target
        column = self._fold_column or "cv"
        numbered = [
            splits.given(names, self.described, self.ids, column) for names in self.fold_names
        ]
        for split, names in zip(numbered, self.fold_names, strict=True):
            splits.check_training_sets(split, self.target, names)
        return numbered

    def summary(self) -> dict[str, Any]:
        cohort = self.described
        summary: dict[str, Any] = {
            "name": self.name,
            "samples": len(cohort),
            "people": len(set(cohort.people)),
            "groups": len(set(cohort.groups)),
            "sites": len(set(cohort.sites)) if self.analysis.site else 0,
            "excluded": self.samples.exclusions(),
        }
        if self.target:
            summary["target"] = describe_target(self.target)
            if self.target.has_classes:
                counts = np.bincount(self.target.labels).tolist()
                summary["class_sizes"] = dict(zip(self.target.classes, counts, strict=True))
        return summary


def describe_target(target: Target) -> dict[str, Any]:
    described: dict[str, Any] = {"kind": target.kind, "names": target.names}
    if target.classes:
        described["classes"] = target.classes
    if len(target.classes) == 2:
        described["positive"] = target.classes[1]
    return described
