"""Prints megabytes (of a wide cohort, of the idle process, at its peak) and a fit's seconds."""

import numpy as np

from brainmine.core.cohort import Cohort
from brainmine.core.layouts import Edges
from brainmine.core.regions import Regions
from brainmine.core.target import Target
from brainmine.core.view import View
from brainmine.evaluation.validation import Learner
from brainmine.methods.preparation import Preparation
from brainmine.methods.sparse.penalised import Lasso
from scripts.bench._race import timed
from scripts.common import peak_megabytes

if __name__ == "__main__":
    rng, layout = np.random.default_rng(0), Edges(Regions.numbered(401), "fisher-z")
    small = Cohort.of({"v": View.of(rng.random((20, 3)), Edges(Regions.numbered(3), "fisher-z"))})
    Learner(Lasso(), small).fit(Target.of_classes(np.arange(20) % 2)).path()  # loads the code
    idle = peak_megabytes()
    values = rng.standard_normal((1000, len(layout.pairs[0])), dtype=np.float32)
    target = Target.of_classes(values[:, :20].sum(axis=1) + 2 * rng.standard_normal(1000) > 0)
    cohort = Cohort.of({"v": View.of(values, layout)})

    def work() -> None:
        fit = Learner(Lasso(), cohort, Preparation(scaling=Lasso.scaling)).fit(target)
        fit.biomarkers(), fit.pipeline(), fit.path()

    seconds = timed(work)[0]
    print(values.nbytes / 2**20, idle, peak_megabytes(), seconds)
