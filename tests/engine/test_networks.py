"""A user's own network, in the forms that networkx and Gephi give it."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from abm.market import Market
from abm.runtime.errors import InputError
from abm.scenario import load_scenario
from tests.engine.markets import jars

CLUB = nx.karate_club_graph()
LINKS = nx.to_numpy_array(CLUB)
NAMED = nx.relabel_nodes(CLUB, "member_{:02}".format)


def as_gephi(graph, path):
    table = nx.to_pandas_edgelist(graph).rename(columns=str.capitalize)
    table.assign(Type="Undirected", Id=range(len(table)), Label="").to_csv(path, index=False)


WRITERS = {
    "pandas.csv": lambda graph, path: nx.to_pandas_edgelist(graph).to_csv(path),
    "gephi.csv": as_gephi,
    "dicts.edgelist": nx.write_edgelist,
    "weights.txt": nx.write_weighted_edgelist,
    "graph.graphml": nx.write_graphml,
    "graph.gexf": nx.write_gexf,
}


def links_of(edges, count=34, **changes):
    return Market(jars(count, network={"edges": edges}, **changes)).network.toarray()


@pytest.mark.parametrize("graph", [CLUB, nx.relabel_nodes(CLUB, lambda node: node + 1), NAMED])
def test_every_form_gives_the_same_links(graph, tmp_path):
    assert np.array_equal(links_of(graph), LINKS)
    for name, write in WRITERS.items():
        write(graph, tmp_path / name)
        assert np.array_equal(links_of(tmp_path / name), LINKS), name


def test_lone_nodes_keep_their_place_and_a_repeated_link_counts_once():
    graph = nx.MultiGraph([("b", "c"), ("c", "b")])
    graph.add_node("a")
    assert links_of(graph, 3).tolist() == [[0, 0, 0], [0, 0, 1], [0, 1, 0]]


def test_listed_consumers_are_matched_by_id():
    people = pd.DataFrame({"customer": ["a", *NAMED]})
    assert np.array_equal(links_of(NAMED, consumers=people)[1:, 1:], LINKS)
    with pytest.raises(InputError, match="no customer 'member_33'"):
        links_of(NAMED, consumers=people[:-1])


@pytest.mark.parametrize("count", [20, 1000])
def test_a_graph_of_another_size_is_refused(count):
    with pytest.raises(InputError, match=r"Set `consumers\.count` to 34"):
        links_of(CLUB, count)


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("bare.csv", "1,2\n2,3\n", "head its columns `source` and `target`"),
        ("minus.csv", "source,target,weight\n1,2,-1\n", "row 2, column 'weight'"),
        ("cut.graphml", "<graphml><gra", "cannot be read as a graph"),
    ],
)
def test_a_bad_file_is_named(tmp_path, name, text, words):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name}.*{words}"):
        links_of(tmp_path / name)


def test_edges_and_kinds_replace_each_other():
    base = jars(34, network={"kind": "small_world"})
    for own in (
        load_scenario({"extends": base, "network": {"edges": CLUB}}),
        load_scenario(base, {"network.edges": CLUB}),
    ):
        assert np.array_equal(Market(own).network.toarray(), LINKS)
        assert Market(load_scenario(own, ["network.kind=none"])).network.nnz == 0
        assert Market({"extends": own, "network": {"kind": "none"}}).network.nnz == 0
    with pytest.raises(InputError, match="Remove `kind` or `edges`"):
        load_scenario(jars(network={"kind": "random", "edges": CLUB}))
