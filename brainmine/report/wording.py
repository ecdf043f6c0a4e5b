"""Results in plain words, for the page and the terminal."""

from dataclasses import dataclass
from typing import Any

from brainmine.report.results import MethodResult

ALPHA = 0.05
NOTABLE_R = 0.3
LABELS = {
    "auc": "AUC",
    "within_site_auc": "Within-site AUC",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "brier": "Brier score",
    "hamming_loss": "Hamming loss",
    "micro_f1": "Micro F1",
    "macro_f1": "Macro F1",
    "r2": "R²",
    "nmse": "nMSE",
    "wr": "Correlation",
    "r": "Correlation",
    "within_site_wr": "Within-site correlation",
    "mae": "Mean absolute error",
    "rmse": "RMSE",
}
BASELINES = {
    "chance": "chance",
    "site": "site alone",
    "confounds": "confounds alone",
    "availability": "knowing who has which view",
}


@dataclass(frozen=True)
class Sentence:
    text: str
    warns: bool = False


def number(value: Any, digits: int = 2) -> str:
    if value is None or value != value:
        return "n/a"
    return f"{round(value, digits) + 0:.{digits}f}"


def p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


def estimate(metrics: dict[str, Any], name: str) -> str:
    low, high = metrics["intervals"][name]
    return f"{number(metrics[name])} (95% interval {number(low)} to {number(high)})"


def outcome(target: dict[str, Any]) -> str:
    names = ", ".join(target["names"])
    if "positive" in target:
        return f"{names} = {target['positive']} against {target['classes'][0]}"
    return f"{names} ({len(target['classes'])} classes)" if "classes" in target else names


def headline(metrics: dict[str, Any]) -> str:
    primary = metrics["primary"]
    text = f"{LABELS[primary]} {estimate(metrics, primary)} for {outcome(metrics['target'])}"
    second = "accuracy" if "accuracy" in metrics else "wr" if "wr" in metrics else None
    return f"{text}; {LABELS[second].lower()} {number(metrics[second])}." if second else f"{text}."


def _beats(metrics: dict[str, Any], baseline: str) -> bool:
    """A baseline can score far below chance when single people are left out; that is no feat."""
    lows = (metrics["baselines"][name]["model_gain"]["low"] for name in (baseline, "chance"))
    return all(low is not None and low > 0 for low in lows)


def predicts(metrics: dict[str, Any]) -> bool:
    """By the permutation test if there is one, or else by beating every baseline."""
    if "p_permutation" in metrics:
        better = metrics[metrics["primary"]] > metrics["baselines"]["chance"][metrics["primary"]]
        return better and metrics["p_permutation"] <= ALPHA
    return all(_beats(metrics, baseline) for baseline in metrics["baselines"])


def is_finding(metrics: dict[str, Any]) -> bool:
    """Whether a model's biomarkers deserve to be read as more than a description of its fit."""
    return predicts(metrics) and metrics.get("replication", {}).get("replicates", False)


def _baselines(metrics: dict[str, Any]) -> Sentence:
    primary, clauses = metrics["primary"], []
    for beaten, verb in ((True, "It beats"), (False, "It does not clearly beat")):
        names = [name for name in metrics["baselines"] if _beats(metrics, name) == beaten]
        scores = [
            f"{BASELINES[name]} ({number(metrics['baselines'][name][primary])})" for name in names
        ]
        if scores:
            last = " and " if beaten else " or "
            clauses.append(
                f"{verb} {last.join(filter(None, [', '.join(scores[:-1]), scores[-1]]))}."
            )
    return Sentence(
        " ".join(clauses), not all(_beats(metrics, name) for name in metrics["baselines"])
    )


def _significance(metrics: dict[str, Any]) -> Sentence:
    if "permutation" not in metrics:
        return Sentence("No permutation test was run; `permutations: 999` asks for one.")
    test = metrics["permutation"]
    figures = f"p = {test['p']:.3g}, {test['count']:,} permutations"
    if predicts(metrics):
        subject = "That" if test["statistic"] == "score" else "Its gain over the covariates"
        return Sentence(f"{subject} is better than with shuffled labels ({figures}).")
    if test["statistic"] != "score":
        return Sentence(
            f"This is a null result: the views add nothing to the covariates ({figures}).", True
        )
    return Sentence(f"This is a null result: it does no better than chance ({figures}).", True)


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
    return [Sentence(f"It {verb} within sites: {estimate(metrics, name)}.", not holds)]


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


def model_verdict(result: MethodResult) -> list[Sentence]:
    metrics = result.summary
    first = [Sentence(headline(metrics)), _baselines(metrics), _significance(metrics)]
    checks = (_within_sites, _confounds, _replication, _convergence)
    return first + [sentence for check in checks for sentence in check(metrics)]


def mined_verdict(result: MethodResult) -> str:
    summary = result.summary
    covered = f" {summary['coverage']}" if "coverage" in summary else ""
    if "significant" not in summary:
        return f"{summary['found']:,} found; they were not tested against shuffled labels.{covered}"
    text = (
        f"{summary['significant']:,} of {summary.get('tests', summary['found']):,} are significant "
        f"at a family-wise 5% ({summary['permutations']:,} permutations)"
    )
    if "significant_fdr" in summary:
        text += f", and {summary['significant_fdr']:,} at a false discovery rate of 5%"
    return f"{text}.{covered}"
