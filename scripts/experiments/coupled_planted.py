"""The coupled models beside their uncoupled versions on planted data, and their false alarms."""

from itertools import product

from scipy.stats import binomtest

from scripts.common import on_all_cores
from scripts.experiments._coupled import CONTESTS, false_alarms, paired_gain

SEEDS, COHORTS = range(200, 260), 300
CLAIMS = {
    "joint": ("joint-subgraphs", "`p_corrected`, over all five kinds", "Neither view"),
    "both": ("joint-subgraphs", "`p_both`", "The first view"),
    "factors": ("coupled-factors", "`p_corrected`", "Who has an image"),
    "pairing": ("coupled-factors", "`holds_in: both`, at rank 6", "Neither view"),
}


def _contest(name: str, real: bool) -> dict:
    aucs = CONTESTS[name].aucs(real, SEEDS)
    return {
        "Model": f"`{name}`",
        "Coupling": "real" if real else "none",
        "AUC": aucs[:, 0].mean(),
        "Uncoupled": aucs[:, 1].mean(),
        "Gain (95%)": "{:+.3f} ({:+.3f} to {:+.3f})".format(*paired_gain(aucs)),
    }


def _null(case: str) -> dict:
    alarms = binomtest(sum(false_alarms(case, seed) for seed in range(COHORTS)), COHORTS)
    name, claim, differs = CLAIMS[case]
    error = "{:.3f} ({:.3f} to {:.3f})".format(alarms.statistic, *alarms.proportion_ci())
    return {
        "Miner": f"`{name}`",
        "Claim": claim,
        "What differs by class": differs,
        "Family-wise error (95%)": error,
    }


def tables() -> dict[str, list[dict]]:
    return {
        "coupled planted": on_all_cores(_contest, product(CONTESTS, (True, False))),
        "coupled nulls": on_all_cores(_null, zip(CLAIMS)),
    }
