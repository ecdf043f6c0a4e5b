"""The parts of a saved model that are known before its fit."""

from collections import Counter
from typing import Any

import numpy as np

from brainmine.core.layouts import Columns
from brainmine.evaluation.validation import Learner
from brainmine.pipeline.problem import Problem, describe_target
from brainmine.pipeline.recipes import codes_of, remembered
from brainmine.pipeline.saved import People
from brainmine.pipeline.study import MethodSettings


def _harmonised_sites(problem: Problem) -> tuple[str, ...]:
    cohort = problem.described
    sizes = Counter(site for site, _ in set(zip(cohort.sites, cohort.people, strict=True)))
    sites = sorted(str(site) for site, size in sizes.items() if size > 1)
    if len(sites) < len(sizes) or problem.analysis.cv.leave_out:
        problem.note("ComBat leaves a site as it is when training has under two people from it.")
    return tuple(sites)


def of_model(problem: Problem, settings: MethodSettings, learner: Learner) -> dict[str, Any]:
    variables, preparation = problem.described.variables.layout, learner.preparation
    assert isinstance(variables, Columns)
    assert problem.target
    visit = problem.analysis.visit
    return {
        "method": settings.method,
        "parameters": learner.model.model_dump(mode="json"),
        "target": describe_target(problem.target) | ({"visit": visit} if visit else {}),
        "trained_on": People.of(problem.everyone.ids[problem.everyone.kept]),
        "site": problem.analysis.site,
        "harmonised_sites": _harmonised_sites(problem) if preparation.harmonise else (),
        "variables": variables.pick(np.isin(variables.sources, preparation.nuisance)),
        "codes": codes_of(next(iter(problem.sources.values())).roster),
    }


def of_views(problem: Problem, settings: MethodSettings, learner: Learner) -> dict[str, dict]:
    forms = problem.forms(learner.model, problem.analysis.adjustment(settings))
    return {
        name: remembered(
            problem.sources[name], problem.everyone.places[name][problem.everyone.kept]
        )
        | {"layout": problem.view(name, None).layout, "form": forms[name]}
        for name in learner.model.predicts_from(learner.cohort)
    }
