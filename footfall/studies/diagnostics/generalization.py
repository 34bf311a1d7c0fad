"""Whether experience carries over to other restaurants: of a similar cuisine, or in the same city."""

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, leaves_list, linkage
from scipy.spatial.distance import squareform

from footfall.studies.diagnostics.estimates import Findings, correlation_of_points, difference, mean, varies

MOST_CUISINES, MOST_CLUSTERS = 20, 7
FEWEST_MOVES = 100
FEWEST_CITY_ORDERS, LARGEST_CITY_SAMPLE, SPLITS = 100, 2000, 5


def across_cuisines(log: pd.DataFrame, found: Findings) -> None:
    moves, names = _consecutive_explorations(log)
    if len(moves) < FEWEST_MOVES or len(names) < 2:
        return
    counts = np.bincount(moves["from"] * len(names) + moves["to"], minlength=len(names) ** 2)
    joint = counts.reshape(len(names), -1) / len(moves)
    before, after = joint.sum(axis=1), joint.sum(axis=0)
    spread = np.sqrt(np.outer(before * (1 - before), after * (1 - after)))
    links = np.divide(joint - np.outer(before, after), spread, out=np.zeros_like(joint), where=spread > 0)
    # The last terms cancel on average. They carry the error of the estimated shares into the interval.
    repeats = (moves["from"] == moves["to"]) - after[moves["from"]] - before[moves["to"]] + before @ after
    found.estimates["same_cuisine_lift"] = mean(repeats, moves["customer"])

    tree = linkage(squareform(1 - (links + links.T) / 2, checks=False), "average")
    cluster = fcluster(tree, max(2, round(len(names) * MOST_CLUSTERS / MOST_CUISINES)), "maxclust")
    order = leaves_list(tree)
    pairs = pd.MultiIndex.from_product([names[order]] * 2, names=["cuisine", "next_cuisine"])
    found.tables["cuisine_links"] = pairs.to_frame(index=False).assign(
        correlation=links[np.ix_(order, order)].ravel()
    )
    found.tables["cuisine_clusters"] = pd.DataFrame({"cluster": cluster[order], "cuisine": names[order]})
    if cluster.max() > 1:
        _moves_after_surprises(moves, cluster[moves["from"]], cluster[moves["to"]], found)


def _consecutive_explorations(log: pd.DataFrame) -> tuple[pd.DataFrame, pd.Index]:
    """Pairs of one customer's successive new restaurants, with their places among the common cuisines."""
    tried = log.loc[log["new"] == 1, ["customer", "cuisine", "error"]]
    counts = tried["cuisine"].value_counts(sort=False)
    common = counts[counts > 0].nlargest(MOST_CUISINES).index
    tried["from"] = common.get_indexer(tried["cuisine"])
    tried["to"] = tried["from"].shift(-1, fill_value=-1)
    same_customer = tried["customer"] == tried["customer"].shift(-1)
    return tried[same_customer & (tried["from"] >= 0) & (tried["to"] >= 0)], common.astype(str)


def _moves_after_surprises(moves: pd.DataFrame, origin: np.ndarray, to: np.ndarray, found: Findings) -> None:
    """Against all moves from the same cluster, whether rated or not."""
    stays = pd.Series(origin == to, moves.index, dtype=float)
    excess = stays - stays.groupby(origin).transform("mean")
    shares = pd.crosstab(origin, to, normalize="index").rename_axis(index="cluster", columns="next_cluster")
    changes = []
    for surprise, rows in {"good": moves["error"] > 0, "bad": moves["error"] < 0}.items():
        change = difference(excess.where(rows), excess, moves["customer"])
        found.estimates[f"stay_in_cluster_after_{surprise}"] = change._replace(observations=int(rows.sum()))
        if change.observations:
            after = pd.crosstab(origin[rows], to[rows], normalize="index")
            after = after.reindex(columns=shares.columns, fill_value=0).reindex(shares.index)
            changes.append((after - shares).stack().reset_index(name="change").assign(surprise=surprise))
    if changes:
        found.tables["cluster_moves"] = pd.concat(changes, ignore_index=True)


def across_cities(log: pd.DataFrame, found: Findings, seed: int) -> None:
    if log["market"].nunique() < 2:
        return
    by_city = log.groupby("market", observed=True)
    restaurants = log.groupby(["market", "product"], observed=True)["mean_rating"].mean()
    cities = pd.DataFrame(
        {
            "orders": by_city.size(),
            "mean_rating": restaurants.groupby("market", observed=True).mean(),
            "exploration": by_city["explores"].mean(),
            "rating_new": log["rating"].where(log["new"] == 1).groupby(log["market"], observed=True).mean(),
        }
    )
    cities = cities[cities["orders"] >= FEWEST_CITY_ORDERS]
    cities["predictability"] = pd.Series(_predictability(log, seed), dtype=float)
    found.tables["cities"] = cities.rename_axis("market").reset_index()
    found.estimates |= {
        "city_exploration_by_rating": correlation_of_points(cities["mean_rating"], cities["exploration"]),
        "city_success_by_predictability": correlation_of_points(
            cities["predictability"], cities["rating_new"]
        ),
    }


def _predictability(log: pd.DataFrame, seed: int) -> dict[str, float]:
    """How held-out ratings correlate with a linear fit on visible features, on equal samples of each city."""
    visible = ["relative_price", "delivery_time", "mean_rating", "rating_count"]
    features = [name for name in visible if varies(log[name].dropna())]
    rated = log[["market", "rating", *features]].dropna()
    members = rated.groupby("market", observed=True).indices
    sizes = [len(rows) for rows in members.values() if len(rows) >= FEWEST_CITY_ORDERS]
    if not (features and sizes):
        return {}
    size = int(min(np.quantile(sizes, 0.1, method="lower"), LARGEST_CITY_SAMPLE))
    x, y = np.column_stack([np.ones(len(rated)), rated[features]]), rated["rating"].to_numpy()
    random = np.random.default_rng(seed)

    def score(rows: np.ndarray) -> float:
        learn, test = np.array_split(random.choice(rows, size, replace=False), 2)
        predicted = x[test] @ np.linalg.lstsq(x[learn], y[learn])[0]
        return np.corrcoef(predicted, y[test])[0, 1] if varies(predicted) and varies(y[test]) else 0.0

    large = {city: rows for city, rows in members.items() if len(rows) >= size}
    return {city: float(np.mean([score(rows) for _ in range(SPLITS)])) for city, rows in large.items()}
