"""The commands, in the order of the help. Each calls the function of its name in `footfall`."""

import signal
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer, echo

import footfall
from footfall.cli.options import StrictCommand, with_common_options
from footfall.cli.runner import call, exit_statuses

MARKET = "A scenario file, or a fitted market's folder."
Scenario = Annotated[Path, Argument(metavar="SCENARIO", help=MARKET)]
Study = Annotated[Path, Argument(metavar="STUDY", help="A study file.")]
CostTable = Annotated[Path | None, Option(metavar="TABLE", help="A table of product and cost per unit.")]
Margin = Annotated[
    str | None, Option(metavar="SHARE", help="The assumed margin of products without a cost, such as 0.3.")
]

cli = Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Rich's help shows a flag as if it took a value
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
command = cli.command(cls=StrictCommand)


def _show_version(asked: bool) -> None:
    if asked:
        echo(f"footfall {footfall.__version__}")
        raise Exit


@cli.callback()
def _about(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Simulate a consumer market, calibrate it on transactions, and ask it what-if questions."""


@command
@with_common_options()
def demo(**common: Any) -> None:
    """A worked example: calibrate mayonnaise, validate it, and try a promotion."""
    call("demo", **common)


@command
def init(
    table: Annotated[
        Path | None, Argument(metavar="[TABLE]", help="Your transactions, choices or sales totals.")
    ] = None,
    out: Annotated[Path, Option("--out", "-o", metavar="DIR", help="The folder to write to.")] = Path(),
    overrides: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY.PATH=VALUE", help="How to read the table, such as data.date_order=dmy."),
    ] = None,
) -> None:
    """Copy the examples here, or write a calibration job for your own table."""
    call("init", table, out=out, overrides=overrides)


@command
@with_common_options()
def run(
    scenario: Scenario,
    transactions: Annotated[
        bool, Option("--transactions", help="Also write the purchase log, and a job that calibrates on it.")
    ] = False,
    **common: Any,
) -> None:
    """Simulate a market."""
    call("run", scenario, transactions=transactions, **common)


@command
@with_common_options(without=["replicates"])
def calibrate(
    jobs: Annotated[
        list[Path],
        Argument(metavar="JOB", help="Calibration jobs, or bare tables of data. Several make a batch."),
    ],
    **common: Any,
) -> None:
    """Fit a market to transactions, and score it on purchases that it has not seen."""
    call("calibrate", *jobs, **common)


@command
@with_common_options()
def forecast(
    scenario: Scenario,
    plan: Annotated[
        Path | None, Option(metavar="TABLE", help="Prices, promotions and range by product, week and store.")
    ] = None,
    weeks: Annotated[
        int | None, Option(metavar="COUNT", help="Default: to the plan's last week, or else 13.")
    ] = None,
    costs: CostTable = None,
    margin: Margin = None,
    **common: Any,
) -> None:
    """Forecast units, revenue and margin by week, store and product."""
    call("forecast", scenario, plan, weeks=weeks, costs=costs, margin=margin, **common)


@command
@with_common_options()
def compare(
    base: Annotated[Path, Argument(metavar="BASE", help=MARKET)],
    variants: Annotated[
        list[Path], Argument(metavar="VARIANT", help="Scenarios, files of changes to the base, or plans.")
    ],
    costs: CostTable = None,
    margin: Margin = None,
    **common: Any,
) -> None:
    """Ask what if: a base against its variants, on the same random draws."""
    call("compare", base, *variants, costs=costs, margin=margin, **common)


@command
@with_common_options()
def elasticities(
    scenario: Scenario,
    products: Annotated[
        list[str] | None,
        Option("--product", metavar="ID", help="Change only this product's price. May be repeated."),
    ] = None,
    change: Annotated[
        str | None, Option(metavar="SHARE", help="The price change to try, such as 0.05 or 5%. Default: 1%.")
    ] = None,
    after: Annotated[int, Option(metavar="STEPS", help="Simulate this many steps first.")] = 0,
    **common: Any,
) -> None:
    """Measure own and cross price effects, and where buyers go when a product is removed."""
    call("elasticities", scenario, products=products, change=change, after=after, **common)


@command
@with_common_options(without=["replicates", "workers", "scheduler", "resume"])
def recommend(
    scenario: Scenario,
    customer: Annotated[
        list[str] | None,
        Option(metavar="ID", help="May be repeated. Without it, all customers go into a table."),
    ] = None,
    top: Annotated[int, Option(metavar="N", min=1, help="How many products for each.")] = 5,
    purchases: Annotated[
        Path | None,
        Option(metavar="TABLE", help="New purchases to learn from first: customer, product, date."),
    ] = None,
    **common: Any,
) -> None:
    """Rank products for a customer, with the reasons."""
    if customer and common["out"] is None:  # the answer fits on the screen, and needs no folder
        del common["out"]
    call("recommend", scenario, customer, top=top, purchases=purchases, **common)


@command
@with_common_options()
def optimize(study: Study, **common: Any) -> None:
    """Search for the best prices, promotion, product design or range."""
    call("optimize", study, **common)


@command
@with_common_options()
def sweep(study: Study, **common: Any) -> None:
    """Run a scenario over a grid of settings, or measure which of them matter."""
    call("sweep", study, **common)


@command
@with_common_options(without=["replicates", "workers", "scheduler"])
def diagnose(
    orders: Annotated[Path, Argument(metavar="ORDERS", help="An order log, or a calibration job.")],
    restaurants: Annotated[
        Path | None, Option(metavar="TABLE", help="A row per restaurant: cuisine, price, city and so on.")
    ] = None,
    **common: Any,
) -> None:
    """Measure how customers explore, beside the values published for Deliveroo."""
    call("diagnose", orders, restaurants, **common)


@command
def app(
    scenario: Annotated[
        Path | None,
        Argument(metavar="[SCENARIO]", help="A scenario, or a result folder. Default: an example."),
    ] = None,
    port: Annotated[
        int | None, Option("--port", metavar="N", min=0, max=65535, help="Default: 8765, or any free port.")
    ] = None,
    browser: Annotated[bool, Option(help="Open the app in your browser.")] = True,
) -> None:
    """Watch a market, change it and calibrate it in your browser."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that uploads are removed, as after Ctrl+C
    with exit_statuses():
        footfall.app(
            scenario,
            port=port,
            open_browser=browser,
            on_ready=lambda address: echo(f"Footfall is at {address}. Press Ctrl+C to stop."),
        )
