"""Time from a click on Step to the redrawn charts, in Chromium: the app against Mesa's SolaraViz.

The app steps 100,000 consumers and redraws shares, the product map and the network. SolaraViz steps the plain
Mesa model with 1,000 consumers on the same shelf, and redraws one Matplotlib chart of the eight brands'
shares. Clicks alternate between the two, and the first few are not timed.
Run: python -m benchmarks.app [--quick]
"""

import argparse
import json
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from tests.app.serving import chromium, footfall_app, solara_script

WARM_STEPS = 3
BASELINE = """
import mesa
import numpy as np
from mesa.visualization import SolaraViz, make_plot_component

from abm.market import Market
from tests.oracle import PlainMarket


class Charted(PlainMarket):
    def __init__(self):
        super().__init__(Market("scenario.yaml"))
        self.shares = np.zeros(8)
        self.datacollector = mesa.DataCollector({f"brand{i}": lambda m, i=i: m.shares[i] for i in range(8)})

    def step(self):
        self.purchases.clear()
        super().step()
        brands = self.brand[[product for _, _, product, _ in self.purchases]]
        self.shares = np.bincount(brands, minlength=8) / len(brands)
        self.datacollector.collect(self)


page = SolaraViz(Charted(), components=[make_plot_component([f"brand{i}" for i in range(8)])])
"""
# Each side lists what stands for its charts' content. The clock stops once all of it is new and painted.
APP_CHARTS = """[...document.querySelectorAll('.plot, .web')].map(
    chart => chart._fullData || chart.closest('.web')?.innerHTML)"""
MESA_CHARTS = "[...document.querySelectorAll('img.widget-image')].map(image => image.complete && image.src)"
TIMED_CLICK = """async button => {
    const charts = () => CHARTS, frame = () => new Promise(requestAnimationFrame);
    const before = charts(), start = performance.now();
    button.click();
    const redrawn = now => before.every((old, i) => now[i] && now[i] !== old);
    while (!redrawn(charts())) await frame();
    await frame();
    return performance.now() - start;
}"""


def folder_with_market(folder: Path, consumers: int, products: int) -> Path:
    folder.mkdir()
    scenario = {"steps": 52, "products": {"generate": products}, "consumers": {"count": consumers}}
    (folder / "scenario.yaml").write_text(json.dumps(scenario))
    return folder


def measure(products: int, steps: int) -> list[list[float]]:
    with ExitStack() as stack:
        scratch, root = Path(stack.enter_context(TemporaryDirectory())), str(Path(__file__).parents[1])
        ours = footfall_app(folder_with_market(scratch / "app", 100_000, products), "scenario.yaml")
        theirs = solara_script(
            folder_with_market(scratch / "mesa", 1000, products), BASELINE, PYTHONPATH=root
        )
        browser, sides = stack.enter_context(chromium()), []
        for server, charts, count in ((ours, APP_CHARTS, 3), (theirs, MESA_CHARTS, 1)):
            page = browser.new_page(viewport={"width": 1440, "height": 1000})
            page.goto(stack.enter_context(server), timeout=120_000)
            page.wait_for_function(f"{charts}.filter(Boolean).length == {count}", timeout=120_000)
            sides.append((page, TIMED_CLICK.replace("CHARTS", charts), []))
        for _ in range(WARM_STEPS + steps):
            for page, click, times in sides:
                page.wait_for_timeout(300)  # neither side's tail runs into the other's turn
                times.append(page.get_by_role("button", name="Step").evaluate(click))
        return [times[WARM_STEPS:] for _, _, times in sides]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    quick = parser.parse_args().quick
    print("Milliseconds from Step to redraw: median (least to most)")
    for products in [96] if quick else [96, 450]:
        ours, theirs = measure(products, 5 if quick else 15)
        print(f"{products} products")
        for name, times in (("app, 100,000 consumers", ours), ("SolaraViz, 1,000 consumers", theirs)):
            print(f"  {name:<28}{median(times):5.0f} ({min(times):.0f} to {max(times):.0f})")
        print(f"  {'app / SolaraViz':<28}{median(ours) / median(theirs):5.2f}")


if __name__ == "__main__":
    main()
