"""How often signal-free cohorts are called significant, and how often intervals cover the truth."""

from dataclasses import dataclass

import numpy as np
from joblib import Parallel, delayed

from brainmine.core.arrays import generator
from brainmine.core.cohort import Cohort
from brainmine.core.layouts import Columns, Edges
from brainmine.core.regions import Regions
from brainmine.core.target import Target
from brainmine.core.view import View
from brainmine.evaluation import splits
from brainmine.evaluation.metrics import Predictions, primary
from brainmine.evaluation.resampling import Shuffler, permutation_split
from brainmine.evaluation.summary import Estimates
from brainmine.evaluation.validation import Learner, folds_of, gather, out_of_fold, permutation_test
from brainmine.methods.base import Shuffles
from brainmine.methods.linear.dense import Auto
from brainmine.methods.linear.edgewise import Edgewise
from brainmine.methods.preparation import Preparation

LAYOUT = Edges(Regions.numbered(20), "fisher-z")
FOLDS, FRESH_PEOPLE = 5, 1000


@dataclass(frozen=True)
class Scenario:
    """Unless `signal` is set, the features say nothing of the target beyond site and age."""

    people: int = 80
    prevalence: tuple[float, ...] = (0.5,)
    """At each site."""
    scans: int = 1
    """The most that a person has."""
    within: bool = False
    age_effect: float = 0.0
    preparation: Preparation = Preparation()  # noqa: RUF009
    scores: bool = False
    signal: float = 0.0

    def draw(self, seed: int, people: int) -> tuple[Cohort, Target]:
        world, rng = generator(seed, "world"), generator(seed, "people", people)
        width, sites = len(LAYOUT.pairs[0]), np.arange(people) % len(self.prevalence)
        site_shifts, loadings = (
            world.normal(0, 0.5, (len(self.prevalence), width)),
            world.normal(0, 0.4, (5, width)),
        )
        age = rng.standard_normal(people)
        prevalence = np.array(self.prevalence)[sites]
        liability = (
            np.log(prevalence / (1 - prevalence))
            + self.age_effect * age
            + rng.logistic(size=people)
        )
        own = rng.standard_normal((people, width)) + rng.standard_normal((people, 4)) @ loadings[:4]
        own += site_shifts[sites] + self.age_effect * age[:, None] * loadings[4]
        own[:, :20] += self.signal * (liability > 0)[:, None]
        person = np.repeat(np.arange(people), rng.integers(1 + self.within, self.scans + 1, people))
        values = own[person] + 0.5 * rng.standard_normal((len(person), width))
        outcome = liability[person] + 2 * self.within * rng.standard_normal(len(person))
        cohort = Cohort.of(
            {"v": View.of(values, LAYOUT)},
            people=person,
            sites=sites[person],
            variables=View.of(age[person, None], Columns.named(("age",))),
        )
        return cohort, Target.of_scores(outcome) if self.scores else Target.of_classes(outcome > 0)


SCENARIOS = {
    "one site": Scenario(),
    "two sites, 80% and 20% patients": Scenario(prevalence=(0.8, 0.2)),
    "the same, with ComBat": Scenario(
        prevalence=(0.8, 0.2), preparation=Preparation(harmonise=True)
    ),
    "eight small, unequal sites": Scenario(prevalence=(0.7, 0.3, 0.5, 0.4) * 2),
    "one to four scans a person": Scenario(people=50, scans=4, prevalence=(0.7, 0.3)),
    "target varies within people": Scenario(people=40, scans=3, within=True),
    "age confounds; regressed out": Scenario(
        age_effect=1.5, preparation=Preparation(confounds=("age",))
    ),
    "age confounds; a covariate": Scenario(
        age_effect=1.5, preparation=Preparation(covariates=("age",))
    ),
    "the same, at eight small sites": Scenario(
        prevalence=(0.6, 0.4) * 4, age_effect=1.5, preparation=Preparation(covariates=("age",))
    ),
    "a score; age a covariate": Scenario(
        age_effect=1.5, preparation=Preparation(covariates=("age",)), scores=True
    ),
}
WITH_SIGNAL = {"a real effect": Scenario(signal=0.7)}


def trial(scenario: Scenario, seed: int, permutations: int) -> dict[str, bool]:
    cohort, target = scenario.draw(seed, scenario.people)
    learner = Learner(Auto(), cohort, scenario.preparation, seed)
    nuisance = scenario.preparation.nuisance
    split = splits.draw(cohort, target, FOLDS, seed)

    # The truth is what the fold models score on many fresh people.
    fresh, fresh_target = scenario.draw(seed, FRESH_PEOPLE)
    outputs, truths = [], []
    for fold in folds_of(split):
        fit = fold.fit(learner, target)
        outputs.append(fit.predict(fold.test_cohort(learner)))
        predicted = fit.pipeline().predict(fresh)
        truths.append(primary(Predictions(fresh_target, predicted, np.full_like(predicted, 0.5))))
    summary = Estimates.of(
        [out_of_fold(target, split, gather(split, outputs))], cohort, seed
    ).summary()
    low, high = summary["intervals"]["r2" if scenario.scores else "auc"]

    tested, within = permutation_split(cohort, split, seed, bool(nuisance and target.classes))
    targets = [
        target,
        *Shuffler.of(cohort, target, seed, nuisance, within).targets(range(permutations)),
    ]
    shuffled = gather(tested, (fold.predict_many(learner, targets) for fold in folds_of(tested)))

    plain, training = Shuffler.of(cohort, target, seed), learner.training()
    orders = np.array([plain.order(number) for number in range(permutations)])
    found = Edgewise().mine(
        training, target, Edgewise().null(training, target, Shuffles(orders, []))
    )
    return {
        "permutation test": permutation_test(learner, targets, tested, shuffled)["p"] <= 0.05,
        "edgewise max-T": found.biomarkers["p_corrected"].min() <= 0.05,
        "edgewise FDR": found.biomarkers["q_fdr"].min() <= 0.05,
        "interval covers": low <= np.mean(truths) <= high,
    }


def rates(
    name: str, cohorts: int = 200, permutations: int = 199, jobs: int = 1
) -> dict[str, float]:
    scenario = (SCENARIOS | WITH_SIGNAL)[name]
    first = 1000 * list(SCENARIOS | WITH_SIGNAL).index(name)
    trials = Parallel(jobs)(
        delayed(trial)(scenario, first + n, permutations) for n in range(cohorts)
    )
    return {key: float(np.mean([each[key] for each in trials])) for key in trials[0]}


def tables() -> dict[str, list[dict]]:
    rows = [{"cohorts": name} | rates(name, jobs=-1) for name in SCENARIOS]
    overall = {key: float(np.mean([row[key] for row in rows])) for key in list(rows[0])[1:]}
    rows.append({"cohorts": f"**all {200 * len(rows):,}**"} | overall)
    return {"null cohorts": rows + [{"cohorts": n} | rates(n, jobs=-1) for n in WITH_SIGNAL]}
