"""A user's own network: a networkx graph, a file that networkx or Gephi saved, or a table of links."""

import re
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np
import pandas as pd

from abm.io.tables import as_text, open_table
from abm.runtime.errors import InputError
from abm.state.population import Population

ENDS = [("customer", "neighbour"), ("customer", "neighbor"), ("source", "target"), ("from", "to")]
COLUMNS = ["customer", "neighbour", "weight"]
_SPACED = re.compile(r"([^\s,;]+) ([^\s,;]+)(?: (?:\{.*?'weight': (?:np\.\w+\()?([^,})]+).*|\{.*|(\S+)))?")
"""A line of `networkx.write_edgelist`: two nodes, then a weight or a dict that may hold one."""


def graph_as_table(source: Any) -> Any:
    """A graph's links, and one from each lone node to itself, so that it still counts as a node."""
    if not hasattr(source, "adj") or isinstance(source, pd.DataFrame):
        return source
    lone = [(node, node, 1) for node, degree in source.degree if not degree]
    links = pd.DataFrame([*source.edges(data="weight", default=1), *lone], columns=COLUMNS, dtype=object)
    return links.astype({"customer": str, "neighbour": str})


def _read_graph(path: Path) -> pd.DataFrame:
    import networkx as nx

    try:
        return graph_as_table((nx.read_gexf if path.suffix.lower() == ".gexf" else nx.read_graphml)(path))
    except (nx.NetworkXError, ParseError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path}: cannot be read as a graph ({error}).") from None


def _read_spaced(path: Path) -> pd.DataFrame | None:
    """None unless every line is a link with spaces between its parts."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = (line for line in map(str.strip, file) if line and not line.startswith("#"))
        links = []
        for line in lines:
            if not (link := _SPACED.fullmatch(line)):
                return None
            links.append((link[1], link[2], link[3] or link[4]))
    return pd.DataFrame([link for link in links if link[:2] not in ENDS], columns=COLUMNS)


def read_edges(source: Path | pd.DataFrame, population: Population) -> tuple[Any, ...]:
    """Each link's two rows of the population, and its weight, or None if all are 1."""
    name = str(source) if isinstance(source, Path) else "edges"
    if isinstance(source, Path) and source.is_file():
        links = (_read_graph if source.suffix.lower() in (".gexf", ".graphml") else _read_spaced)(source)
        source = source if links is None else links
    table = open_table(source, expected=[*np.ravel(ENDS), "weight"], name=name)
    pair = next((pair for pair in ENDS if all(map(table.find, pair))), None)
    if not pair:
        raise InputError(f"{name}: head its columns `source` and `target`, or `customer` and `neighbour`.")
    ends = [as_text(table.ids(table.require(header))) for header in pair]
    for end in ends:
        table.reject(end.isna(), end.name, "is blank. Fill it in or remove the row")
    weight = None
    if column := table.find("weight"):
        given = table.numbers(column, flags=True).fillna(1)
        table.reject(~given.between(0, 1e30), column, "cannot be a link's weight. Give 0 or more")
        weight = None if given.eq(1).all() else given.to_numpy(np.float32)
    codes, nodes = pd.factorize(pd.concat(ends))
    first, second = _rows_of(nodes, population)[codes].reshape(2, -1)
    return first, second, weight


def _rows_of(nodes: pd.Index, population: Population) -> np.ndarray:
    """Made-up consumers count from 1, so nodes that count from 0 or have names are dealt to them in order."""
    if "customer" in population.table or nodes.isin(population.ids).all():
        return population.rows(nodes)
    count, numbered = len(population), nodes.str.fullmatch("[0-9]{1,18}").all()
    keys = nodes.astype(np.int64).to_numpy() if numbered else nodes.to_numpy()
    rows = keys if numbered and keys.max() < count else keys.argsort().argsort()
    if not count / 2 < rows.max() + 1 <= count:
        raise InputError(
            f"it has {len(nodes):,} nodes, and there are {count:,} consumers. Set `consumers.count` to "
            f"{len(nodes):,}, or list the consumers in a table."
        )
    return rows.astype(np.int32)
