"""A market with room for customers who are not in it yet."""

import numpy as np
import pandas as pd

from abm.market import Market
from abm.state.network import NetworkSpec, edge_list
from footfall.studies.export import consumer_table, ideal_point_table


def with_room(market: Market, room: np.ndarray) -> tuple[Market, list[list[str]]]:
    """The market with `room[i]` blank consumers in local market i, and their ids.

    What was generated is written out first, so that everyone else keeps their tastes and their neighbours.
    """
    scenario, population, markets = market.scenario, market.population, market.catalog.markets
    names = [[f"(guest {local}.{number})" for number in range(count)] for local, count in enumerate(room)]
    blank = pd.DataFrame({"customer": np.concatenate(names), "market": markets.repeat(room)})
    table = consumer_table(market)
    if population.membership.ndim == 2:
        table["segment"] = population.table.get("segment")
    table = pd.concat([table, blank.filter(table.columns)], ignore_index=True)
    consumers = {"count": None, "table": table, "ideal_points": ideal_point_table(market)}
    network = scenario.network
    if network.kind not in ("complete", "none"):
        network = NetworkSpec.model_validate({"edges": edge_list(market.network, population.ids)})
    changes = {"consumers": scenario.consumers.model_copy(update=consumers), "network": network}
    larger = Market(scenario.model_copy(update=changes))
    larger.population.keys[larger.population.rows(population.ids)] = population.keys
    return larger, names
