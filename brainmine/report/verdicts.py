"""What is said of one method's checks, on the page and in the terminal."""

from dataclasses import dataclass
from typing import Any

from brainmine.report.results import MethodResult
from brainmine.report.standing import (
    ALPHA,
    beats,
    findings,
    is_inconclusive,
    least_recurrence,
    predicts,
)
from brainmine.report.wording import BASELINES, estimate, listed, number

NOTABLE_R = 0.3


@dataclass(frozen=True)
class Sentence:
    text: str
    warns: bool = False
    tested: bool = True


def _baselines(metrics: dict[str, Any]) -> list[Sentence]:
    primary, clauses = metrics["primary"], []
    for beaten, verb in ((True, "It beats"), (False, "It does not clearly beat")):
        names = [name for name in metrics["baselines"] if beats(metrics, name) == beaten]
        scores = [
            f"{BASELINES[name]} ({number(metrics['baselines'][name][primary])})" for name in names
        ]
        if scores:
            clauses.append(f"{verb} {listed(scores, 'and' if beaten else 'or')}.")
    beats_all = all(beats(metrics, name) for name in metrics["baselines"])
    return [Sentence(" ".join(clauses), not beats_all)]


def _significance(metrics: dict[str, Any]) -> list[Sentence]:
    if "permutation" not in metrics:
        text = "No permutation test was run; `permutations: 999` asks for one."
        return [Sentence(text, tested=False)]
    test = metrics["permutation"]
    figures = f"p = {test['p']:.3g}, {test['count']:,} permutations"
    if predicts(metrics):
        subject = "It" if test["statistic"] == "score" else "Its gain over the covariates"
        return [Sentence(f"{subject} is better than with shuffled labels ({figures}).")]
    if is_inconclusive(test["count"]):
        return [Sentence(f"Too few permutations were run to reach significance ({figures}).", True)]
    claim = "it is not shown to beat chance"
    if test["p"] <= ALPHA:
        claim = "it beats shuffled labels, but its score is no better than chance"
    elif test["statistic"] != "score":
        claim = "the views are not shown to add to the covariates"
    elif beats(metrics, "chance"):
        claim = "it is not shown to beat labels that are shuffled among like samples"
    return [Sentence(f"This is a null result: {claim} ({figures}).", True)]


def _within_sites(metrics: dict[str, Any]) -> list[Sentence]:
    name, chance = (
        ("within_site_auc", 0.5) if metrics["primary"] == "auc" else ("within_site_wr", 0)
    )
    if name not in metrics:
        return []
    if metrics[name] is None:
        return [
            Sentence(
                "The target does not vary within any site, so it cannot be told from site.", True
            )
        ]
    holds = (metrics["intervals"][name][0] or 0) > chance
    verb = "holds" if holds else "is not shown to hold"
    label = "AUC" if chance else "correlation"
    return [Sentence(f"It {verb} within sites: {label} {estimate(metrics, name)}.", not holds)]


def _confounds(metrics: dict[str, Any]) -> list[Sentence]:
    found = {name: values["r"] for name, values in metrics["confound_correlations"].items()}
    strong = [f"{name} (r = {number(r)})" for name, r in found.items() if abs(r) >= NOTABLE_R]
    return [Sentence(f"Its scores also follow {', '.join(strong)}.", True)] if strong else []


def _overlap(subject: str, among: str, found: dict[str, Any]) -> Sentence:
    figures = (
        f"two halves of the cohort share {found['overlap']:.0%} of {among}, "
        f"against {found['shuffled_overlap']:.0%} (at most "
        f"{found['highest_shuffled_overlap']:.0%}) with shuffled labels"
    )
    midway = (found["shuffled_overlap"] + found["highest_shuffled_overlap"]) / 2
    if found["replicates"]:
        claim = "replicate beyond chance"
    elif found["overlap"] > found["highest_shuffled_overlap"]:
        claim = "mostly do not replicate"
    elif found["overlap"] > midway:
        claim = "are not shown to replicate"
    else:
        claim = "replicate no better than chance"
    return Sentence(f"Its {subject} {claim}: {figures}.", not found["replicates"])


def _replication(metrics: dict[str, Any]) -> list[Sentence]:
    if not (found := metrics.get("replication")):
        return []
    top = f"their top {found['top']}"
    if not (selection := found.get("selection")):
        return [_overlap("biomarkers", top, found)]
    among = f"the {selection['size']:,.0f} that each selects"
    sentences = [_overlap("selected features", among, selection)]
    for subject, name in (("largest weights", "weights"), ("strongest patterns", "ranking")):
        # With no more features than the top holds, these would only say the same again.
        if (part := found.get(name)) and part["overlap"] != selection["overlap"]:
            sentences.append(_overlap(subject, top, part))
    return sentences


def _convergence(metrics: dict[str, Any]) -> list[Sentence]:
    """A model that is fitted task by task has details for each task."""
    fits = [metrics["details"], *(fold["details"] for fold in metrics["folds"])]
    fits += [part for fit in fits for part in fit.values() if isinstance(part, dict)]
    gaps = [f["duality_gap"] for f in fits if "duality_gap" in f and not f.get("converged", True)]
    if not gaps:
        return []
    text = f"{len(gaps)} of its fits stopped short, at a duality gap of up to {max(gaps):.1g}."
    return [Sentence(f"{text} Treat its weights as approximate, or set a larger `alpha`.", True)]


def _biomarkers(result: MethodResult) -> list[Sentence]:
    metrics = result.summary
    if not len(result.biomarkers):
        return [Sentence("It names no biomarkers.", tested=False)]
    if not predicts(metrics):
        return [Sentence("It is not shown to predict, so its biomarkers are not findings.", True)]
    if "replication" not in metrics:
        return [Sentence("Whether its biomarkers replicate was not tested.", tested=False)]
    sentences = _replication(metrics)
    if metrics["replication"]["replicates"]:
        text = (
            f"Its findings are the {len(findings(result)):,} that were in the top of both halves "
            f"in at least {least_recurrence(metrics):.0%} of the splits."
        )
        sentences.append(Sentence(text))
    return sentences


def checks(result: MethodResult) -> dict[str, list[Sentence]]:
    """What is said of a model, by topic; topics that do not apply are left out."""
    metrics = result.summary
    topics = {
        "Baselines": _baselines(metrics),
        "Significance": _significance(metrics),
        "Within sites": _within_sites(metrics),
        "Biomarkers": _biomarkers(result),
        "Confounds": _confounds(metrics),
        "Convergence": _convergence(metrics),
    }
    return {topic: sentences for topic, sentences in topics.items() if sentences}


def mark(sentences: list[Sentence]) -> str:
    """Whether a topic's check passed: `yes`, `no` or `untested`."""
    if any(sentence.warns for sentence in sentences):
        return "no"
    return "yes" if sentences and all(sentence.tested for sentence in sentences) else "untested"


def mined_verdict(result: MethodResult) -> str:
    summary = result.summary
    covered = f" {summary['coverage']}" if "coverage" in summary else ""
    if "significant" not in summary:
        return f"{summary['found']:,} found; they were not tested against shuffled labels.{covered}"
    # A search tests far more patterns than it lists.
    among = f"{summary['tests']:,}" if "tests" in summary else f"the {summary['found']:,} listed"
    text = (
        f"{summary['significant']:,} of {among} are significant "
        f"at a family-wise 5% ({summary['permutations']:,} permutations)"
    )
    if "significant_fdr" in summary:
        text += f", and {summary['significant_fdr']:,} at a false discovery rate of 5%"
    if is_inconclusive(summary["permutations"]):
        text = f"Too few permutations were run to reach significance: {text}"
    elif not summary["significant"] and not summary.get("significant_fdr"):
        text = f"This is a null result: {text}"
    return f"{text}.{covered}"
