"""Adam on the networks of `neural`, with JAX.

Batches have a fixed size and are drawn outside the compiled code, so that one compilation
serves every fold, seed and permutation.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from brainmine.core.arrays import Array
from brainmine.numerics import neural
from brainmine.numerics.neural import Parameters

BATCH = 32
ROUND = 25
"""Steps between looks at the validation loss."""
MOST_DRAWN_VALUES = 1 << 24
CORRUPTION = 0.2
WORTHWHILE_GAIN = 1e-3

Batches = Callable[[Array], Any]


def _supervised(net: Parameters, batch: Any, seen: Any, classify: bool) -> Any:
    views, present, responses, offsets = batch
    scores = offsets + neural.forward(net, views, present, seen, jnp, jax.lax.scan)
    return neural.mean_loss(scores, responses, classify, jnp)


def _classification(net: Parameters, batch: Any, seen: Any) -> Any:
    return _supervised(net, batch, seen, True)


def _regression(net: Parameters, batch: Any, seen: Any) -> Any:
    return _supervised(net, batch, seen, False)


def _denoising(net: Parameters, batch: Any, seen: Any) -> Any:
    """Each branch restores its own view from a damaged copy; a recurrent one, frame by frame."""
    total = 0
    for own, decoder, window, clean, kept in zip(*net.values(), seen, *batch, strict=True):
        own = own | {"gate": jax.lax.stop_gradient(own["gate"])}
        if "memory" in own:
            code = neural.states(own, clean * kept, jnp, jax.lax.scan)
        else:
            code = neural.encode(own, clean * kept, window, jnp)
        total += ((code @ decoder["weights"][0] + decoder["biases"][0] - clean) ** 2).mean()
    return total


@partial(jax.jit, static_argnums=0)
def _steps(loss: Callable, state: Any, batches: Any, seen: Any, rates: Array) -> Any:
    """Adam with weight decay in the loss, and a soft threshold that takes gates to exactly 0."""
    rate, sparsity, decay = rates

    def step(state: Any, batch: Any) -> tuple[Any, None]:
        net, first, second, count = state
        count += 1

        def pull(path: Any, gradient: Array, value: Array) -> Array:
            is_weight = any(getattr(key, "key", "") in ("weights", "memory") for key in path)
            return gradient + decay * value if is_weight else gradient

        def move(path: Any, value: Array, mean: Array, square: Array) -> Any:
            is_gate = getattr(path[-1], "key", "") == "gate"
            # Without the floor, a gate that has had no gradient yet would be shut in one step.
            size = rate / (jnp.sqrt(square / (1 - 0.999**count)) + 1e-8 + is_gate * sparsity)
            value = value - size * mean / (1 - 0.9**count)
            if not is_gate:
                return value
            return jnp.sign(value) * jnp.maximum(jnp.abs(value) - size * sparsity, 0)

        gradient = jax.tree.map_with_path(pull, jax.grad(loss)(net, batch, seen), net)
        first = jax.tree.map(lambda old, new: 0.9 * old + 0.1 * new, first, gradient)
        second = jax.tree.map(lambda old, new: 0.999 * old + 0.001 * new**2, second, gradient)
        return (jax.tree.map_with_path(move, net, first, second), first, second, count), None

    return jax.lax.scan(step, state, batches)[0]


@jax.jit
def slopes(net: Parameters, views: Sequence[Array], present: Array, seen: Any) -> list[Array]:
    """For each view, responses x samples x inputs: the derivatives of each sample's scores."""

    def totals(views: Sequence[Array]) -> Array:
        return neural.forward(net, views, present, seen, jnp, jax.lax.scan).sum(axis=0)

    return jax.jacrev(totals)(views)


@dataclass(frozen=True)
class Trainer:
    views: Callable[[Array], list[Array]]
    """Each view's values for an array of rows."""
    present: Array
    seen: Sequence[Sequence[Array]]
    rate: float
    decay: float
    rng: np.random.Generator

    def _rounds(self, loss: Callable, net: Any, draw: Batches, rows: Array, sparsity: float) -> Any:
        """The parameters after each round, without end."""
        zeros = jax.tree.map(np.zeros_like, net)
        state = net, zeros, zeros, np.zeros((), dtype=np.float32)
        rates = np.array([self.rate, sparsity, self.decay], dtype=np.float32)
        large = ROUND * BATCH * sum(view.size for view in self.views(rows[:1])) > MOST_DRAWN_VALUES
        while True:
            passes = [self.rng.permutation(rows) for _ in range(-(-ROUND * BATCH // len(rows)))]
            drawn = np.concatenate(passes)[: ROUND * BATCH].reshape(ROUND, BATCH)
            for part in np.split(drawn, ROUND if large else 1):
                state = jax.block_until_ready(_steps(loss, state, draw(part), self.seen, rates))
            yield jax.tree.map(np.asarray, state[0])

    def pretrain(self, branches: list[Parameters], rows: Array, steps: int) -> list[Parameters]:
        def draw(drawn: Array) -> Any:
            clean = self.views(drawn)
            return clean, [self.rng.random(c.shape, np.float32) > CORRUPTION for c in clean]

        decoders = []
        for own, view, seen in zip(branches, self.views(rows[:1]), self.seen, strict=True):
            size = neural.STATE if "memory" in own else neural.encode(own, view, seen).shape[1]
            decoders.append(neural.layers([(size, view.shape[-1])], self.rng))
        net = {"branches": branches, "decoders": decoders}
        rounds = self._rounds(_denoising, net, draw, rows, sparsity=0)
        for _ in range(0, steps, ROUND):
            net = next(rounds)
        return net["branches"]

    def fine_tune(
        self,
        net: Parameters,
        responses: Array,
        classify: bool,
        rows: Array,
        judge: Callable[[Parameters], float],
        sparsity: float,
        steps: int,
        patience: int,
        offsets: Array | float = 0,
    ) -> tuple[Parameters, int]:
        """The parameters that `judge` gives the lowest loss, and the steps taken to reach them.

        `offsets` are added to the scores, so that the network learns only what they do not say.
        """
        given = np.array(np.broadcast_arrays(responses, offsets), dtype=np.float32)

        def draw(drawn: Array) -> Any:
            return self.views(drawn), self.present[drawn], *given[:, drawn]

        rounds = self._rounds(
            _classification if classify else _regression, net, draw, rows, sparsity
        )
        lowest, best_step = np.inf, 0
        for step, trial in zip(range(ROUND, steps + ROUND, ROUND), rounds, strict=False):
            if (loss := judge(trial)) < lowest - WORTHWHILE_GAIN:
                net, lowest, best_step = trial, loss, step
            if step - best_step >= patience:
                break
        return net, best_step
