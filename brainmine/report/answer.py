"""An analysis's answer in a sentence or two, for a reader who stops there.

It is about the first model of the study, which was chosen before any score was known.
"""

from dataclasses import dataclass
from typing import Any

from brainmine.report.results import AnalysisResult
from brainmine.report.standing import beats, findings, is_inconclusive, predicts, standing
from brainmine.report.wording import BASELINES, LABELS, counted, estimate, listed, outcome

MORE_PERMUTATIONS = "Set `permutations: 999`."
NO_PROOF = (
    "That does not prove that there is no effect: more people or other measures may show one."
)


@dataclass(frozen=True)
class Answer:
    claim: str
    meaning: str
    level: str
    """`finding`, `unconfirmed` or `null`."""


def _meaning(metrics: dict[str, Any]) -> str:
    target, score = metrics["target"], metrics[metrics["primary"]]
    if metrics["primary"] != "auc":
        return f"In unseen people, the model explains {score:.0%} of the variance."
    pair = "one sample from each class"
    if target["kind"] == "multiclass":
        pair = "one sample from a class and one from outside it"
    return (
        f"Given {pair}, neither seen before, the model tells which is which {score:.0%} of the "
        "time; guessing gets 50%."
    )


def _unbeaten(metrics: dict[str, Any]) -> list[str]:
    return [BASELINES[name] for name in metrics["baselines"] if not beats(metrics, name)]


def _explanation(metrics: dict[str, Any]) -> str:
    """What may account for a score that is above chance, and yet fails its test."""
    return listed(_unbeaten(metrics), "or") or "what shuffled labels give"


def _of_models(analysis: AnalysisResult) -> Answer:
    first = analysis.models[0]
    metrics, what = first.summary, outcome(first.summary["target"])
    if "permutation" in metrics and is_inconclusive(metrics["permutation"]["count"]):
        claim = f"Inconclusive: too few permutations to tell whether these data predict {what}."
        return Answer(claim, MORE_PERMUTATIONS, "unconfirmed")
    if not predicts(metrics):
        if others := [model.name for model in analysis.models if predicts(model.summary)]:
            return Answer(
                f"Mixed result: the first model, {first.name}, is not shown to predict {what}.",
                f"{len(others)} of the {len(analysis.models)} models pass their test, which is "
                "not corrected for trying several.",
                "unconfirmed",
            )
        beyond = f" beyond {_explanation(metrics)}" if beats(metrics, "chance") else ""
        claim = f"Null result: no evidence that these data predict {what}{beyond}."
        return Answer(claim, NO_PROOF, "null")
    weak = f"Weak evidence that these data predict {what}."
    if not beats(metrics, "chance"):
        meaning = "The model passes its permutation test, but its interval reaches down to chance."
        return Answer(weak, meaning, "unconfirmed")
    if metrics[metrics["primary"]] <= 0:  # a training mean does worse still at an unseen site
        meaning = "The model beats the training mean, but explains none of the variance."
        return Answer(weak, meaning, "unconfirmed")
    if rivals := _unbeaten(metrics):
        claim = f"These data predict {what}, but not clearly better than {listed(rivals, 'or')}."
        return Answer(claim, _meaning(metrics), "unconfirmed")
    return Answer(f"These data predict {what}.", _meaning(metrics), "finding")


def _of_miners(analysis: AnalysisResult) -> Answer:
    levels = {standing(miner).level for miner in analysis.mined}
    if "finding" in levels:
        what = outcome(analysis.summary["target"])
        passed = sum(bool(len(findings(miner))) for miner in analysis.mined)
        meaning = "No model was tested, so this says nothing about predicting single people."
        if len(analysis.mined) > 1:
            meaning += (
                f" {passed} of the {len(analysis.mined)} methods found some, which is not "
                "corrected for trying several."
            )
        return Answer(f"Some features are associated with {what}.", meaning, "finding")
    if "null" in levels:
        what = outcome(analysis.summary["target"])
        claim = f"Null result: no association with {what} survives family-wise correction."
        return Answer(claim, NO_PROOF, "null")
    if any("significant" in miner.summary for miner in analysis.mined):
        claim = "Inconclusive: too few permutations to reach significance."
        return Answer(claim, MORE_PERMUTATIONS, "unconfirmed")
    meaning = "Nothing was tested against chance."
    return Answer("This analysis only describes the cohort.", meaning, "unconfirmed")


def answer(analysis: AnalysisResult) -> Answer:
    if analysis.models:
        return _of_models(analysis)
    if analysis.mined:
        return _of_miners(analysis)
    return Answer("There is no result: every method failed.", "", "null")


def picking(analysis: AnalysisResult) -> str:
    """What to quote if the best of several models is chosen."""
    if not analysis.best:
        return ""
    primary = analysis.models[0].summary["primary"]
    return (
        f"The highest of {len(analysis.models)} scores is optimistic. Picking the best model "
        f"inside each training set gives {LABELS[primary]} {estimate(analysis.best, primary)}, "
        "which is the figure to quote for that choice."
    )


def sample(summary: dict[str, Any]) -> str:
    """Who is in an analysis."""
    text = counted(summary["people"], "person", "people")
    if summary["samples"] != summary["people"]:
        text = f"{summary['samples']:,} samples of {text}"
    return text + (f" at {counted(summary['sites'], 'site')}" if summary["sites"] else "")
