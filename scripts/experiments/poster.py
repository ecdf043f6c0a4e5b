"""Altmann and Ng's design on a simulated cohort: 24 people, 4 states, 90 regions."""

import numpy as np

from scripts.experiments._sparse import classification, curves, inputs, run

PEOPLE, REGIONS, NETWORKS, FRAMES = 24, 90, 14, 300
STATES = ("rest", "memory", "music", "counting")


def simulate() -> None:
    """Each state couples eight regions of its own. People differ, and so do their scans."""
    rng, folder = np.random.default_rng(0), inputs("poster")
    networks = 0.8 * np.eye(NETWORKS)[np.arange(REGIONS) % NETWORKS]
    engaged = {state: rng.permutation(REGIONS) < 8 for state in STATES}
    for person in range(PEOPLE):
        own = networks + 0.15 * rng.standard_normal(networks.shape)
        for state in STATES:
            coupling = engaged[state] * rng.normal(0.5, 0.15, REGIONS)
            loadings = np.column_stack([own + 0.1 * rng.standard_normal(own.shape), coupling])
            series = rng.standard_normal((FRAMES, NETWORKS + 1)) @ loadings.T
            series += rng.standard_normal(series.shape)
            np.save(folder / f"p{person:02}_{state}.npy", series.astype(np.float32))


def tables() -> dict[str, list[dict]]:
    simulate()
    (states,) = run("poster", "states")
    return {
        "poster models": classification(states),
        "poster curves": curves(states, (10, 30, 50, 100, 150)),
    }
