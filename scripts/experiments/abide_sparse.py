"""ABIDE I: whether sparse models' edges replicate, and FreeSurfer to IQ, ADOS and SRS scores."""

from brainmine.report.results import MethodResult
from scripts.experiments._sparse import interval, regression, run


def _row(model: MethodResult) -> dict:
    found = model.summary["replication"]
    parts = {
        "Whole selection": found["selection"],
        "Top 100 by weight": found.get("weights"),
        "Top 100 by pattern": found["ranking"],
    }
    overlap = "{overlap:.3f} ({shuffled_overlap:.3f}, {highest_shuffled_overlap:.3f})"
    return {
        "Model": f"`{model.name}`",
        "AUC (95%)": interval(model.summary, "auc"),
        "Edges": model.summary["details"]["selected"],
    } | {name: overlap.format(**part) for name, part in parts.items() if part}


def tables() -> dict[str, list[dict]]:
    autism, scores = run("abide-sparse", "autism", "scores")
    return {"abide sparse": list(map(_row, autism.models)), "abide scores": regression(scores)}
