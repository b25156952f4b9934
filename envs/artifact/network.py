"""Who can look at whom: a NetworkX graph or an adjacency matrix, as flat arrays for kernels."""

import math
import reprlib
from copy import deepcopy
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from handaxe.envs.artifact.config import Floats, loaded
from handaxe.envs.compiler.kernels import inline
from handaxe.envs.core.checks import fits_in_memory
from handaxe.envs.core.draws import uniform
from handaxe.envs.streams import Stream, below, next_bits

NETWORKS = ("complete", "ring", "lattice", "star", "small_world")
_BYTES_PER_NODE = 3000  # while NetworkX builds one of those

Indices = NDArray[np.int64]


class Links(NamedTuple):
    """Individual i can look at `neighbours[starts[i]:starts[i + 1]]`."""

    starts: NDArray[np.int32]  # empty if everyone can look at everyone
    neighbours: NDArray[np.int32]
    weights: Floats  # one for each neighbour, or empty if all are equal


def links_of(network: Any, population: int) -> Links:
    """`network` is one of `NETWORKS`, a graph, a matrix, or a function of N that gives either."""
    found = loaded("network", network)
    if isinstance(found, str):
        return deepcopy(_named_links(found, population))
    if not callable(found):
        return _links(found, population)
    made: list[Any] = [_links(found(population), population) for _ in range(2)]
    if not all(map(np.array_equal, *made)):
        raise ValueError(f"network {network!r} gives another graph at each call: give it a seed")
    return Links(*made[0])


def adjacency(links: Links) -> Any:
    """The links as a SciPy sparse array."""
    from scipy import sparse

    weights = links.weights if links.weights.size else np.ones(links.neighbours.size)
    return sparse.csr_array((weights, links.neighbours, links.starts), (links.starts.size - 1,) * 2)


@lru_cache(maxsize=4)
def _named_links(name: str, population: int) -> Links:
    if name == "complete":
        return Links(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0))
    fits_in_memory(_BYTES_PER_NODE * population, network=name, population=population)
    import networkx as nx

    if name == "ring":
        graph = nx.cycle_graph(population)
    elif name == "star":
        graph = nx.star_graph(population - 1)
    elif name == "small_world":
        graph = nx.connected_watts_strogatz_graph(population, min(4, population), 0.1, seed=0)
    else:
        rows = max(n for n in range(1, math.isqrt(population) + 1) if population % n == 0)
        if rows == 1 and population > 3:
            raise ValueError(
                f"network='lattice' needs a population that fills rows and columns, "
                f"and {population} is prime"
            )
        graph = nx.grid_2d_graph(rows, population // rows, periodic=True)
    return _links(graph, population)


def _links(graph: Any, population: int) -> Links:
    import networkx as nx
    from scipy import sparse

    try:
        if isinstance(graph, nx.Graph):
            matrix = nx.to_scipy_sparse_array(graph, dtype=float) if graph else np.empty((0, 0))
        else:
            matrix = graph if sparse.issparse(graph) else np.asarray(graph)
        if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
            raise TypeError
    except (TypeError, ValueError):
        raise ValueError(
            f"network must be one of {', '.join(NETWORKS)}, or a NetworkX graph or an adjacency "
            f"matrix whose weights are numbers, got {reprlib.repr(graph)}"
        ) from None
    rows, columns = matrix.shape
    if rows != columns:
        raise ValueError(f"network must be a square adjacency matrix, got the shape {matrix.shape}")
    if rows != population:
        raise ValueError(f"network has {rows} nodes, but population is {population}")
    matrix = sparse.csr_array(matrix, dtype=np.float64, copy=True)
    if not (np.isfinite(matrix.data) & (matrix.data >= 0)).all():
        raise ValueError("network must have weights that are finite and not below 0")
    matrix = matrix - sparse.diags_array(matrix.diagonal())  # nobody is their own model
    matrix.eliminate_zeros()
    matrix.sum_duplicates()  # which sorts them too, so that the order of edges does not matter
    fits_in_memory(12 * matrix.nnz, network=f"{matrix.nnz} links")  # and so int32 will do
    weights = matrix.data / matrix.data.max(initial=0)
    return Links(
        matrix.indptr.astype(np.int32),
        matrix.indices.astype(np.int32),
        weights if (weights != 1).any() else np.empty(0),
    )


@inline
def _reach(links: Links, population: int, learner: int) -> tuple[Any, Any]:
    """Where a learner's neighbours begin, and how many they are."""
    if not links.starts.size:
        return 0, population - 1
    first = np.int64(links.starts[learner])
    return first, links.starts[learner + 1] - first


@inline
def _neighbour(links: Links, learner: int, first: int, place: int) -> int:
    return links.neighbours[first + place] if links.starts.size else place + (place >= learner)


@inline
def any_neighbour(stream: Stream, links: Links, population: int, learner: int) -> int:
    """`look_around` for one model and equal weights. With nobody to look at, it gives -1."""
    first, degree = _reach(links, population, learner)
    return _neighbour(links, learner, first, below(next_bits(stream), degree)) if degree else -1


@inline
def look_around(
    stream: Stream, links: Links, population: int, learner: int, models: Indices, taken: Any
) -> int:
    """Fill `models` with different neighbours, or as many as there are, and say how many.

    `taken` has a flag for each individual. They are all False before and after.
    """
    first, degree = _reach(links, population, learner)
    count = min(models.size, degree)
    for index in range(count):
        if links.weights.size:
            place = _weighted_place(stream, links.weights, first, degree, taken)
        else:  # Floyd's sample, which takes one draw for each model
            last = degree - count + index
            place = below(next_bits(stream), last + 1)
            if taken[place]:
                place = last
        models[index], taken[place] = place, True
    for index in range(count):
        taken[models[index]] = False
        models[index] = _neighbour(links, learner, first, models[index])
    return count


@inline
def _weighted_place(stream: Stream, weights: Floats, first: int, degree: int, taken: Any) -> int:
    total = 0.0
    for place in range(degree):
        if not taken[place]:
            total += weights[first + place]
    left, found = total * uniform(stream), 0
    for place in range(degree):
        if not taken[place] and left >= 0:
            left, found = left - weights[first + place], place
    return found
