"""Default fits to the store totals of a world with stock and a season, against its known answers."""

import argparse

import pandas as pd

import footfall
from tests.volume.questions import answers_of
from tests.volume.world import World

RELATIVE = {"own_elasticity": 0.2, "deal_lift": 0.2}
ABSOLUTE = {
    "category_elasticity": 0.2,
    "category_growth": 0.15,
    "left_after_dip": 0.15,
    "lost_on_delisting": 0.15,
}
WORLDS = {"with stock": {}, "no category-wide moves": {"category_moves": False}, "no stock": {"stock": False}}


def scored(world: World) -> pd.DataFrame:
    fit = footfall.calibrate({"data": {"sales": world.tables().totals}, "holdout": {"fraction": 0}})
    table = pd.DataFrame({"truth": vars(world.answers()), "fitted": answers_of(fit, world)}).dropna()
    allowed = pd.concat([pd.Series(ABSOLUTE), (pd.Series(RELATIVE) * table["truth"].abs()).dropna()])
    return table.assign(within=(table["fitted"] - table["truth"]).abs() <= allowed[table.index])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    seeds = range(100, 100 + parser.parse_args().seeds)
    for name, settings in WORLDS.items():
        runs = pd.concat(scored(World(seed, **settings)) for seed in seeds)
        print(f"{name}, means of {len(seeds)} seeds\n{runs.groupby(level=0).mean().round(2)}\n")


if __name__ == "__main__":
    main()
