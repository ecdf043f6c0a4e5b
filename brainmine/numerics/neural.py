"""A network with one gated branch per view. The forward pass runs on NumPy or on JAX.

Parameters are nested dictionaries of arrays. `gate` multiplies each input, `weights` and
`biases` are a stack of layers, and a recurrent branch also has `memory`.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise, product
from typing import Any, Literal

import numpy as np

from brainmine.core.arrays import Array

Kind = Literal["dense", "convolutional", "recurrent"]
Parameters = dict[str, Any]
CHANNELS = 8
MOST_POSITIONS = 64
STATE = 16


def windows(box: Array) -> list[Array]:
    """For each convolution (width 3, stride 2), positions x the inputs that each one sees.

    `box` numbers the inputs from 1, with 0 outside the mask; 0 also stands for padding.
    Windows wholly outside the mask are left out. The image halves until few positions remain.
    """
    layers: list[Array] = []
    while not layers or len(layers[-1]) > MOST_POSITIONS:
        padded = np.pad(box, 1)
        shifts = (
            tuple(
                slice(start, start + size, 2) for start, size in zip(starts, box.shape, strict=True)
            )
            for starts in product(range(3), repeat=box.ndim)
        )
        seen = np.stack([padded[shift] for shift in shifts], axis=-1)
        inside = seen.any(axis=-1)
        layers.append(seen[inside].astype(np.int32))
        box = np.cumsum(inside).reshape(inside.shape) * inside
    return layers


def layers(shapes: Sequence[tuple[int, int]], rng: np.random.Generator) -> Parameters:
    return {
        "weights": [(rng.standard_normal(s) / np.sqrt(s[0])).astype(np.float32) for s in shapes],
        "biases": [np.zeros(shape[1], dtype=np.float32) for shape in shapes],
    }


def branch(
    kind: Kind, inputs: int, seen: Sequence[Array], units: Sequence[int], rng: np.random.Generator
) -> Parameters:
    """Starting values. `inputs` counts features, or for a recurrent branch the regions."""
    own: Parameters = {"gate": np.ones(inputs, dtype=np.float32)}
    first = [(w.shape[1] * (CHANNELS if at else 1), CHANNELS) for at, w in enumerate(seen)]
    if kind == "convolutional":
        inputs = len(seen[-1]) * CHANNELS
    elif kind == "recurrent":
        own["memory"] = layers([(STATE, 2 * STATE)], rng)["weights"][0]
        first, inputs = [(inputs, 2 * STATE)], 2 * STATE
    return own | layers(first + list(pairwise([inputs, *units])), rng)


def loop(step: Callable, state: Any, inputs: Array) -> tuple[Any, Array]:
    """`jax.lax.scan`, for NumPy."""
    results = []
    for item in inputs:
        state, result = step(state, item)
        results.append(result)
    return state, np.stack(results)


def states(own: Parameters, series: Array, xp: Any = np, scan: Callable = loop) -> Array:
    """Samples x frames x units of a recurrent layer with an update gate."""
    drive = (series * own["gate"]) @ own["weights"][0] + own["biases"][0]

    def step(state: Array, frame: Array) -> tuple[Array, Array]:
        mixed = xp.tanh(frame + state @ own["memory"])
        state = state + (1 + mixed[:, :STATE]) / 2 * (mixed[:, STATE:] - state)
        return state, state

    start = xp.zeros((len(series), STATE), dtype=drive.dtype)
    return scan(step, start, drive.swapaxes(0, 1))[1].swapaxes(0, 1)


def encode(
    own: Parameters, values: Array, seen: Sequence[Array], xp: Any = np, scan: Callable = loop
) -> Array:
    """A view's code. `values` is samples x features, or samples x frames x regions."""
    stack = list(zip(own["weights"], own["biases"], strict=True))
    if "memory" in own:
        hidden, stack = states(own, values, xp, scan), stack[1:]
        # Series have no mean to speak of, so what tells people apart is mostly in the squares.
        values = xp.concatenate([hidden, 4 * hidden**2 - 1], axis=2).mean(axis=1)
    else:
        values = values * own["gate"]
    for window, (weights, biases) in zip(seen, stack, strict=False):
        channels = values.reshape(len(values), values.shape[1], -1)
        patches = xp.pad(channels, ((0, 0), (1, 0), (0, 0)))[:, window]
        values = xp.maximum(patches.reshape(len(values), len(window), -1) @ weights + biases, 0)
    values = values.reshape(len(values), -1)
    for weights, biases in stack[len(seen) :]:
        values = xp.tanh(values @ weights + biases)
    return values


def forward(
    net: Parameters,
    views: Sequence[Array],
    present: Array,
    seen: Sequence[Sequence[Array]],
    xp: Any = np,
    scan: Callable = loop,
) -> Array:
    """Samples x responses. A view that a sample lacks gives a code of zeros."""
    parts = zip(net["branches"], views, seen, present.T, strict=True)
    codes = [encode(own, values, w, xp, scan) * has[:, None] for own, values, w, has in parts]
    values = xp.concatenate(codes, axis=1)
    *hidden, last = zip(net["head"]["weights"], net["head"]["biases"], strict=True)
    for weights, biases in hidden:
        values = xp.tanh(values @ weights + biases)
    return values @ last[0] + last[1]


def mean_loss(scores: Array, responses: Array, classify: bool, xp: Any = np) -> Any:
    """Cross-entropy, or half the squared error."""
    if not classify:
        return ((scores - responses) ** 2).mean() / 2
    if scores.shape[1] == 1:
        return (xp.logaddexp(0, scores) - scores * responses).mean()
    scores = scores - scores.max(axis=1, keepdims=True)
    return (xp.log(xp.exp(scores).sum(axis=1)) - (scores * responses).sum(axis=1)).mean()
