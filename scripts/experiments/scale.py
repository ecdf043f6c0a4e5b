"""What each stage costs for 1,000 and 10,000 simulated people with 400 regions."""

from pathlib import Path

import yaml

from brainmine.pipeline.run import STAGES
from brainmine.simulation.cohort import Simulation
from scripts.common import RUNS
from scripts.costs import Cost, stage_cost

SMALL, LARGE = 1_000, 10_000


def _study(people: int) -> Path:
    simulation = Simulation(people=people, regions=400, frames=150, effect=0.3, images=False)
    written = simulation.write(RUNS / f"scale-{people}")
    keys = yaml.safe_load(written.read_text())
    diagnosis = keys["analyses"]["diagnosis"]
    diagnosis["mine"] = [{"method": "edgewise", "confounds": diagnosis.pop("confounds")}]
    study = written.with_name("scale.yaml")
    study.write_text(yaml.safe_dump(keys | {"analyses": {"diagnosis": diagnosis}}, sort_keys=False))
    return study


def _costs(people: int) -> dict[str, Cost]:
    study = _study(people)
    return {stage: stage_cost(study, stage, study.parent / f"{stage}.json") for stage in STAGES}


def tables() -> dict[str, list[dict]]:
    small, large = _costs(SMALL), _costs(LARGE)
    return {
        "scale": [
            {
                "Stage": f"`{stage}`",
                f"Seconds, {SMALL:,}": f"{small[stage].seconds:.1f}",
                f"Seconds, {LARGE:,}": f"{large[stage].seconds:.0f}",
                "Ratio": f"{large[stage].seconds / small[stage].seconds:.1f}",
                f"GB, {SMALL:,}": f"{small[stage].megabytes / 1024:.1f}",
                f"GB, {LARGE:,}": f"{large[stage].megabytes / 1024:.1f}",
            }
            for stage in STAGES
        ]
    }
