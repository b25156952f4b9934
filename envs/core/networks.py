"""Read the setting `network`, which says who can look at whom, for simulation and theory alike."""

import math
import reprlib
from functools import lru_cache
from typing import Any

import numpy as np

from handaxe.envs.core.checks import choice, fits_in_memory
from handaxe.envs.core.names import resolve
from handaxe.envs.core.progress import waiting

NETWORKS = ("complete", "ring", "lattice", "star", "small_world")
_BYTES_PER_NODE = 3000  # while NetworkX builds a named network

Weights = Any  # a SciPy sparse array; row i says how often individual i looks at each of the others


def read_network(network: Any, population: int) -> Weights | None:
    """The weights of a network, scaled so that the largest is 1, or None for "complete".

    It is one of `NETWORKS`, a graph, a matrix, a function of the population's size that gives a
    graph or a matrix, or the `module:name` of any of these.
    """
    found = resolve("network", network) if isinstance(network, str) and ":" in network else network
    if found is None or isinstance(found, str):
        name = choice("network", found or "complete", NETWORKS)
        with waiting("Building the network"):
            return None if name == "complete" else _named(name, population).copy()
    if not callable(found):
        return _weights(found, population)
    first, second = (_weights(found(population), population) for _ in range(2))
    if (first != second).nnz:
        raise ValueError(f"network {network!r} gives another graph at each call: give it a seed")
    return first


@lru_cache(maxsize=4)
def _named(name: str, population: int) -> Weights:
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
    return _weights(graph, population)


def _weights(graph: Any, population: int) -> Weights:
    from scipy import sparse

    matrix = adjacency_matrix(graph)
    rows, columns = matrix.shape
    if rows != columns:
        raise ValueError(f"network must be a square adjacency matrix, got the shape {matrix.shape}")
    if rows != population:
        raise ValueError(f"network has {rows} nodes, but population is {population}")
    matrix = sparse.csr_array(matrix, dtype=np.float64, copy=True)
    if not (np.isfinite(matrix.data) & (matrix.data >= 0)).all():
        raise ValueError("network must have weights that are finite and not below 0")
    matrix = matrix - sparse.diags_array(matrix.diagonal())  # nobody copies themselves
    matrix.eliminate_zeros()
    matrix.sum_duplicates()  # this also sorts them, so that the order of edges does not matter
    fits_in_memory(12 * matrix.nnz, network=f"{matrix.nnz} links")
    matrix.data /= matrix.data.max(initial=0)
    return matrix


def adjacency_matrix(graph: Any) -> Any:
    """A NetworkX graph, a pandas table or a matrix, as a NumPy array or a SciPy sparse one."""
    import networkx as nx
    import pandas as pd
    from scipy import sparse

    if isinstance(graph, pd.DataFrame):
        graph = _columns_in_order_of_rows(graph)
    try:
        if isinstance(graph, nx.Graph):
            matrix = nx.to_scipy_sparse_array(graph, dtype=float) if graph else np.empty((0, 0))
        elif isinstance(graph, pd.DataFrame):
            matrix = graph.to_numpy(float)
        else:
            matrix = graph if sparse.issparse(graph) else np.asarray(graph)
        if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
            raise TypeError
    except (TypeError, ValueError):
        raise ValueError(
            f"network must be one of {', '.join(NETWORKS)}, or a NetworkX graph or an adjacency "
            f"matrix whose weights are numbers, got {reprlib.repr(graph)}"
        ) from None
    return matrix


def _columns_in_order_of_rows(table: Any) -> Any:
    # Labels are compared as text, since read_csv gives 0 for a row and "0" for its column.
    rows, columns = table.index.map(str), table.columns.map(str)
    if rows.is_unique and sorted(rows) == sorted(columns):
        return table.iloc[:, columns.get_indexer(rows)]
    unlabelled = [str(number) for number in range(len(table))]
    if unlabelled in (rows.tolist(), columns.tolist()):
        return table
    raise ValueError(
        "network must have the same labels on its rows as on its columns, each once, got the rows "
        f"{reprlib.repr(rows.tolist())} and the columns {reprlib.repr(columns.tolist())}"
    )
