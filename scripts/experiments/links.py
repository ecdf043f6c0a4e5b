"""Link prediction on two gene-disease networks, and on planted ones."""

import json
import subprocess
import sys
import time
from itertools import product
from tempfile import TemporaryDirectory

import numpy as np

from brainmine.core.arrays import generator
from brainmine.numerics.links.collective import Options, fit
from brainmine.numerics.links.network import Network
from brainmine.numerics.links.ranking import recovery
from brainmine.pipeline.links.keys import read_links
from brainmine.pipeline.links.run import LinksRun
from scripts.common import CONFIGS, ROOT, on_all_cores, peak_megabytes
from scripts.planted_links import planted

NETWORKS = {"DisGeNET": "disgenet", "Hetionet": "hetionet"}
PLANTED_SEEDS = range(10)


def _links(config, **changes):
    return read_links(CONFIGS / f"links/{config}.yaml").model_copy(update=changes)


def _variant(config, suffix, **changes):
    output = f"{_links(config).output}-{suffix}"
    return LinksRun(_links(config, output=output, **changes), workers=1).score()


def _cost(config):
    """Of a whole run from nothing, in a process of its own."""
    command = [sys.executable, "-m", __name__, config]
    return json.loads(subprocess.run(command, cwd=ROOT, capture_output=True, check=True).stdout)


def _row(network, method, scores):
    titles = {"average_precision": "Average precision", "auc": "AUC", "recall": "Recall at 50"}
    cells = {titles[k]: "{value:.4f} ({low:.4f} to {high:.4f})".format(**scores[k]) for k in titles}
    return {"Network": network, "Method": method} | cells


def held_out_precision(network, seed, rounds, alone=False):
    """On planted links. Every version ranks the same pairs: those that one relation can reach."""
    name = "associates"
    hidden = network.relations[name].sample(0.2, 10_000, generator(seed, "held out"))
    known = network.without({name: hidden})
    single = Network({name: known.relations[name]})
    found = fit(single if alone else known, name, Options(rounds=rounds, seed=seed))
    scorer = found.classifier.scorer(found.network)

    def common(rows):
        return single.unknown_only(name, rows, scorer(rows))

    scored = single.reachable(name, hidden)
    return recovery(single, name, common, scored, 1, 0, seed).average_precision[0]


def _planted_row(density, coupled):
    versions = {
        "One relation": (0, True),
        "Both, zero rounds": (0, False),
        "Both, `auto`": (None, False),
        "Both, five rounds": (5, False),
    }
    row = {"Density": f"{density:.0%}", "Drug targets": "coupled" if coupled else "unrelated"}
    for title, version in versions.items():
        found = [
            held_out_precision(planted(s, coupled, density), s, *version) for s in PLANTED_SEEDS
        ]
        row[title] = f"{np.mean(found):.4f} ± {np.std(found, ddof=1) / len(found) ** 0.5:.4f}"
    return row


def tables() -> dict[str, list[dict]]:
    scores, runs = [], []
    for network, config in NETWORKS.items():
        found = LinksRun(_links(config), workers=1).execute()
        methods = {
            "Degree product": found["scores"]["degree_product"],
            "Fitted degrees (`length: 0`)": _variant(config, "degrees", length=0, rounds=0)[
                "scores"
            ]["collective"],
            "Zero rounds": found["scores"]["zero_rounds"],
            f"Default (took {found['rounds']} rounds)": found["scores"]["collective"],
            "`rounds: 5`": _variant(config, "five", rounds=5)["scores"]["collective"],
            "Default less degree product": found["gain_over"]["degree_product"],
        }
        scores += [_row(network, *method) for method in methods.items()]
        counts = {"Held out": "held_out", "Ranked": "scored", "Unknown pairs": "candidates"}
        sizes = {title: f"{found[key]:,}" for title, key in counts.items()}
        prevalence = {"Prevalence": f"{found['prevalence']:.2g}"}
        runs.append({"Network": network} | sizes | prevalence | _cost(config))
    return {
        "links scores": scores,
        "links runs": runs,
        "links planted": on_all_cores(_planted_row, product((0.05, 0.1), (True, False))),
    }


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        LinksRun(_links(sys.argv[1], output=folder), workers=1).execute()
    cost = {"CPU time": f"{time.process_time():.0f} s", "Peak memory": f"{peak_megabytes():.0f} MB"}
    print(json.dumps(cost))
