"""What a network of copiers is worth, from how long lines of descent on it take to meet."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

from handaxe.envs.artifact.config import Culture
from handaxe.theory.arguments import Floats

MAX_NODES = 1000  # for meeting times, of which there is one for each pair


class Network:
    """Row i of `weights` says how often individual i looks at each of the others."""

    def __init__(self, weights: Any) -> None:
        self.weights, self.size = weights, weights.shape[0]
        self._degrees: Floats = weights.sum(axis=1)
        self.connected = bool(csgraph.connected_components(weights, connection="strong")[0] == 1)

    def __repr__(self) -> str:
        return f"<network of {self.size:,} with {self.weights.nnz:,} links>"

    @cached_property
    def regular(self) -> bool:
        """Whether all are looked at equally often, so that copies cross any border evenly."""
        return self.connected and np.allclose((1 / self._degrees) @ self.weights, 1, rtol=1e-12)

    def require_regular(self, models: int) -> None:
        if models > 1:
            raise ValueError("no exact law is known for several models on a network")
        if not self.regular:
            raise ValueError(
                "no exact law is known on a network that is not "
                + ("regular; diffusion is for small steps" if self.connected else "connected")
            )

    @cached_property
    def effective_size(self) -> float:
        """The N of a well-mixed population that tells small differences in payoff apart as well.

        It is 1 plus the mean meeting time of the two ends of a link.
        """
        if self.regular:
            return float(self.size)
        return float(1 + self.weights.multiply(self._meeting_times).sum() / self._degrees.sum())

    @property
    def meeting_time(self) -> float:
        """The mean over all pairs."""
        return float(self._meeting_times.sum() / (self.size * (self.size - 1)))

    @cached_property
    def _meeting_times(self) -> Floats:
        """[i, j] How many steps two random walks from there take, between them, until they meet."""
        if not self.connected:
            raise ValueError("no theory is known for a network that is not connected")
        if abs(self.weights - self.weights.T).max() > 1e-12:
            raise ValueError("no theory is known for a directed network that is not regular")
        if self.size > MAX_NODES:
            raise ValueError(f"this theory takes a network of up to {MAX_NODES:,} individuals")
        # Scaled by the roots of the degrees, the equations are symmetric and positive definite.
        roots = np.sqrt(self._degrees)
        walk = sparse.diags_array(1 / roots) @ self.weights @ sparse.diags_array(1 / roots)
        scale = np.outer(roots, roots)
        apart = 1 - np.eye(self.size)

        def left_side(flat: Floats) -> Any:
            times = flat.reshape(apart.shape)
            stepped = walk @ times
            return (apart * (times - (stepped + stepped.T) / 2)).ravel()

        equations = linalg.LinearOperator((apart.size,) * 2, left_side, dtype=float)
        times, failure = linalg.cg(equations, (apart * scale).ravel(), rtol=1e-8, maxiter=3000)
        if failure:
            raise ValueError("this network is too loosely connected for its theory to be solved")
        return np.asarray(times.reshape(apart.shape) / scale)


def network_of(culture: Culture) -> Network | None:
    """None stands for a network in which all are linked alike."""
    weights, size = culture.weights, culture.population
    if weights is None or (weights.nnz == size * (size - 1) and (weights.data == 1).all()):
        return None
    return Network(weights)
