"""How much of a simulation's planted truth a run found."""

from pathlib import Path

from brainmine.formats.output import read_json, read_tsv
from brainmine.simulation.cohort import TRUTH


def recovery(simulated: Path, run: Path) -> list[str]:
    """A sentence for each method of the diagnosis analysis."""
    truth = read_json(simulated / TRUTH)
    planted = {*truth["edges"], *truth["features"]}
    lines = [
        f"Planted truth: {len(truth['edges'])} edges and {len(truth['features'])} thinned regions."
    ]
    for path in sorted(run.glob("analyses/diagnosis/*/*/biomarkers.tsv")):
        table = read_tsv(path)
        is_planted = table["edges"].fillna(table["name"]).isin(planted)
        if "p_corrected" in table:
            chosen = table["p_corrected"] <= 0.05
            how = f"as significant, with {(chosen & ~is_planted).sum()} false positives"
        else:
            chosen, how = table.index < len(planted), f"among its top {len(planted)} biomarkers"
        hits = (chosen & is_planted).sum()
        lines.append(f"  {path.parent.name} found {hits} of {len(planted)} {how}.")
    return lines
