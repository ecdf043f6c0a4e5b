"""How scores, numbers and lists are written."""

from collections.abc import Iterable
from typing import Any

NAMED_TARGETS = 4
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


def listed(words: Iterable[str], last: str = "and") -> str:
    *others, final = [*words] or [""]
    return f"{', '.join(others)} {last} {final}" if others else final


def counted(count: int, one: str, several: str = "") -> str:
    return f"{count:,} {one if count == 1 else several or one + 's'}"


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
    names = listed(target["names"])
    if len(target["names"]) > NAMED_TARGETS:
        names = f"{len(target['names'])} targets ({target['names'][0]} to {target['names'][-1]})"
    if "positive" in target:
        return f"{names} ({target['positive']} against {target['classes'][0]})"
    return f"{names} ({len(target['classes'])} classes)" if "classes" in target else names


def headline(metrics: dict[str, Any]) -> str:
    primary = metrics["primary"]
    text = f"{LABELS[primary]} {estimate(metrics, primary)} for {outcome(metrics['target'])}"
    second = "accuracy" if "accuracy" in metrics else "wr" if "wr" in metrics else None
    return f"{text}; {LABELS[second].lower()} {number(metrics[second])}." if second else f"{text}."
