"""Who sees whose purchases: a symmetric sparse matrix, generated within each local market."""

from itertools import pairwise
from typing import Annotated, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field, model_validator
from scipy import sparse

from abm.io.schema import Names, Strict, TableSource
from abm.io.tables import snake_case
from abm.runtime.draws import keys_of, normal
from abm.runtime.errors import InputError, positions_of
from abm.runtime.kernels import kernel
from abm.state.edge_lists import graph_as_table, read_edges
from abm.state.population import Population

MAX_LINKS = 400_000_000
Edges = tuple[np.ndarray, np.ndarray]
_NOT_TRAITS = (
    "customer",
    "market",
    "purchase_rate",
    "buy_probability",
    "quantity",
    "segment",
    "counted",
    "first_step",
    "last_step",
    "price_sensitivity",
    "stock",
)


class NetworkSpec(Strict):
    kind: Literal[
        "small_world", "scale_free", "random", "complete", "spatial", "similarity", "edges", "none"
    ] = "small_world"
    """`spatial` links the nearest consumers, and `similarity` those alike in location and demographics."""
    degree: int = Field(default=10, ge=1, le=1000)
    """About how many neighbours a consumer has."""
    rewire: float = Field(default=0.1, ge=0, le=1)
    """The share of a small world's links that lead to a stranger."""
    columns: Names | None = None
    """The consumer columns that `similarity` compares; by default location and all demographics."""
    edges: Annotated[TableSource, BeforeValidator(graph_as_table)] | None = None
    """Your own links: a table of `source`, `target` and optionally `weight`; an edge list, GraphML or GEXF
    file from networkx or Gephi; or in Python a networkx graph. Links count in both directions."""

    @model_validator(mode="after")
    def _edges_go_with_their_kind(self) -> Self:
        if self.edges is not None and "kind" not in self.model_fields_set:
            self.kind = "edges"
        if self.kind == "edges" and self.edges is None:
            raise ValueError("give the edge list's path in `edges`")
        if self.kind != "edges" and self.edges is not None:
            raise ValueError(f"a {self.kind} network has no use for `edges`. Remove `kind` or `edges`")
        return self

    @property
    def is_generated(self) -> bool:
        return self.kind not in ("complete", "edges", "none")

    def count_links(self, consumers: int) -> int:
        """About how many are generated, counted from both ends."""
        links = consumers * self.degree if self.is_generated else 0
        if links > MAX_LINKS:
            raise InputError(f"this makes over {MAX_LINKS:,} links. Lower `degree`, or use kind: complete.")
        return links


def _small_world(count: int, spec: NetworkSpec, generator: np.random.Generator) -> Edges:
    reach = max(1, spec.degree // 2)
    source = np.repeat(np.arange(count, dtype=np.int32), reach)
    target = (source + np.tile(np.arange(1, reach + 1, dtype=np.int32), count)) % count
    moved = generator.random(len(source), np.float32) < spec.rewire
    target[moved] = generator.integers(count, size=moved.sum())
    return source, target


def _random(count: int, spec: NetworkSpec, generator: np.random.Generator) -> Edges:
    source, target = generator.integers(count, size=(2, count * spec.degree // 2), dtype=np.int32)
    return source, target


def _scale_free(count: int, spec: NetworkSpec, generator: np.random.Generator) -> Edges:
    source = np.repeat(np.arange(1, count, dtype=np.int32), max(1, spec.degree // 2))
    return source, _attach(source, generator.random(len(source)))


@kernel
def _attach(source: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Preferential attachment: an end of an earlier link, picked at random, is picked by its degree."""
    target, earlier = np.zeros_like(source), 0
    for link in range(len(source)):
        if source[link] != source[earlier]:
            earlier = link
        if earlier:
            end = int(draws[link] * 2 * earlier)
            target[link] = source[end // 2] if end % 2 else target[end // 2]
    return target


def _nearest(points: np.ndarray, degree: int) -> Edges:
    from scipy.spatial import KDTree

    # Most links are mutual, so fewer than `degree` from each side give about `degree` in all.
    wanted = min(max(1, round(0.8 * degree)) + 1, len(points))
    _, target = KDTree(points).query(points, k=list(range(1, wanted + 1)), eps=0.5 * (points.shape[1] > 2))
    return np.repeat(np.arange(len(points), dtype=np.int32), wanted), target.ravel().astype(np.int32)


def _traits(population: Population, spec: NetworkSpec, seed: int) -> np.ndarray:
    """Consumers as points in a few dimensions, where a tree can search. NaN if nothing is known of them."""
    table = population.table
    names = [name for name in table if name not in _NOT_TRAITS and not name.startswith("segment_")]
    if spec.columns is not None:
        names = list(
            table.columns[positions_of([*map(snake_case, spec.columns)], table.columns, "consumer column")]
        )
    if not names:
        return population.location
    dimensions = range(8)
    # A little noise spreads the links among consumers who are exactly alike.
    points = 0.01 * np.column_stack([normal(population.keys, seed, "likeness", d) for d in dimensions])
    for name in sorted(names):
        column = table[name]
        if column.dtype.kind == "f":
            direction = np.array([normal(keys_of([name]), seed, "trait", d)[0] for d in dimensions])
            standard = ((column - column.mean()) / (column.std(ddof=0) or 1)).fillna(0).to_numpy()
            points += np.outer(standard, direction)
        else:
            codes, levels = pd.factorize(column)
            places = np.column_stack([normal(keys_of(levels), seed, "trait", name, d) for d in dimensions])
            points += np.vstack([places, np.zeros(len(dimensions))])[codes] * (2 if name == "store" else 1)
    points[table[names].isna().all(axis=1)] = np.nan
    return points


def _generate(spec: NetworkSpec, population: Population, seed: int) -> Edges:
    generators = {"small_world": _small_world, "random": _random, "scale_free": _scale_free}
    points = None
    if spec.kind not in generators:
        sizes = population.table.select_dtypes("number").abs().max()
        for column in sizes.index[sizes > 1e100]:
            raise InputError(f"the consumers' {column} holds a number that is too large to compare.")
        points = population.location if spec.kind == "spatial" else _traits(population, spec, seed)
    links = [(np.zeros(0, np.int32), np.zeros(0, np.int32))]
    for local, (first, last) in enumerate(pairwise(population.edges)):
        members = np.arange(first, last, dtype=np.int32)
        if points is not None:
            members = members[np.isfinite(points[members, 0])]
        if len(members) > 1:
            if points is None:
                source, target = generators[spec.kind](
                    len(members), spec, np.random.default_rng([seed, 2, local])
                )
            else:
                source, target = _nearest(points[members], spec.degree)
            links.append((members[source], members[target]))
    return np.concatenate([link[0] for link in links]), np.concatenate([link[1] for link in links])


def build_network(spec: NetworkSpec, population: Population, seed: int) -> sparse.csr_array:
    """The links and their weights. `complete` has no matrix of its own: terms use the market's totals."""
    shape = len(population), len(population)
    if spec.kind in ("none", "complete"):
        return sparse.csr_array(shape, dtype=np.float32)
    if spec.edges is not None:
        source, target, weight = read_edges(spec.edges, population)
    else:
        (source, target), weight = _generate(spec, population, seed), None
    other = source != target
    # Booleans add up to True, so that a link which is listed twice counts once.
    strength = other[other] if weight is None else weight[other]
    links = sparse.csr_array((strength, (source[other], target[other])), shape=shape)
    return links.maximum(links.T).tocsr().astype(np.float32)


def edge_list(network: sparse.csr_array, ids: pd.Index) -> pd.DataFrame:
    links = sparse.triu(network).tocoo()
    return pd.DataFrame({"customer": ids[links.row], "neighbour": ids[links.col], "weight": links.data})
