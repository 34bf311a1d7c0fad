"""The app as people use it: a real server, driven by Chromium."""

import os
import re
import shutil
import urllib.error
import urllib.request
import zipfile
from pathlib import Path
from urllib.parse import urlsplit

import pandas as pd
import pytest
import yaml
from playwright.sync_api import expect
from typer.testing import CliRunner

import footfall
from footfall.cli import cli
from footfall.examples import examples_folder
from tests.app.serving import CHROMIUM, chromium, footfall_app, solara_script

pytestmark = pytest.mark.skipif(
    not CHROMIUM and not os.environ.get("CI"), reason="These tests need `chromium` on PATH."
)
PATIENCE = 180_000  # milliseconds; a first run compiles the kernels
expect.set_options(timeout=PATIENCE)

ODD_NAMES = ["=1+1", "<b>x</b>", "{{ 7 * 7 }}", "007"]
THREE_STEPS = {
    "name": "<i>Odd</i> jars",
    "steps": 3,
    "products": [
        {"product": name, "brand": "AB"[i % 2], "price": 2 + i / 2, "sweetness": i / 4, "size": 9 - i * i}
        for i, name in enumerate(ODD_NAMES)
    ],
    "consumers": {"count": 300, "purchase_rate": 2},
    "events": [{"kind": "delist", "products": ["=1+1"], "start": 3}],
}


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    """Afterwards the server must have logged nothing but its address, and left no file behind."""
    folder = tmp_path_factory.mktemp("server")
    home, temporary = folder / "home", folder / "temporary"
    home.mkdir(), temporary.mkdir()
    with footfall_app(folder, HOME=str(home), TMPDIR=str(temporary)) as address:
        yield address
    assert (folder / "server.log").read_text() == f"Footfall is at {address}. Press Ctrl+C to stop.\n"
    assert [path.name for path in folder.rglob("*") if path.is_file()] == ["server.log"]


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def new_tab(browser):
    """Tabs of one browser window. None may log an error, or ask for anything off loopback."""
    window, errors, requests = browser.new_context(viewport={"width": 1400, "height": 1000}), [], []
    window.set_default_timeout(PATIENCE)
    window.on("console", lambda message: message.type == "error" and errors.append(message.text))
    window.on("weberror", lambda error: errors.append(str(error.error)))
    window.on("request", lambda request: requests.append(request.url))

    def open_tab(address):
        page = window.new_page()
        page.on("websocket", lambda socket: requests.append(socket.url))
        page.goto(address)
        return Tab(page)

    yield open_tab
    window.close()
    assert errors == []
    assert {urlsplit(url.removeprefix("blob:")).hostname for url in requests} - {None} == {"127.0.0.1"}


class Tab:
    def __init__(self, page):
        self.page = page

    def press(self, name, within=".view"):
        self.page.locator(within).get_by_role("button", name=name, exact=True).click()

    def shows(self, text):
        expect(self.page.get_by_text(text).locator("visible=true").first).to_be_visible()

    def choose(self, label, option):
        self.page.locator(".v-select", has=self.page.get_by_text(label, exact=True)).click()
        self.page.get_by_role("option", name=option, exact=True).locator("visible=true").click()

    def upload(self, *paths):
        self.page.locator("input[type=file]").set_input_files(paths)

    def open_scenario(self, path, document):
        path.write_text(yaml.safe_dump(document))
        self.shows("Week 0 of")
        self.upload(path)
        self.shows(f"Uploaded: {path.name}")

    def download(self, item, folder):
        self.press("Download")
        with self.page.expect_download() as started:
            self.page.locator(".v-menu__content").get_by_text(item, exact=True).click()
        started.value.save_as(path := folder / started.value.suggested_filename)
        if path.suffix == ".zip":
            zipfile.ZipFile(path).extractall(path := path.with_suffix(""))
        return path

    def traces(self, selector, drawn=".trace"):
        """A chart's data, once its marks are on the page."""
        chart = self.page.locator(selector).locator(".js-plotly-plot").first
        expect(chart.locator(drawn).first).to_be_attached()
        return chart.evaluate("chart => chart.data")

    def shares(self, steps):
        self.page.wait_for_function(
            "steps => document.querySelector('.shares .plot').data?.[0].x.length == steps", arg=steps
        )
        return {trace["legendgroup"]: trace["y"] for trace in self.traces(".shares", ".js-line")}


def command(*arguments):
    result = CliRunner().invoke(cli, [str(argument) for argument in arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output


def test_from_an_uploaded_log_through_calibration_to_a_what_if_and_its_download(new_tab, address, tmp_path):
    few = {"consumers.count": 250, "steps": 16}
    log = footfall.run(examples_folder() / "grocery.yaml", transactions=True, overrides=few).transactions
    returned = log.head(3).assign(quantity=-1)
    pd.concat([log, returned]).rename(columns={"customer": "Who"}).to_csv(tmp_path / "till.csv", index=False)
    tab = new_tab(address)
    tab.press("Calibrate", ".top")
    tab.shows("Fit a market to your purchases")
    tab.upload(tmp_path / "till.csv")
    tab.shows("till.csv: no column was recognised as the customer")
    tab.choose("Customer", "Who")
    tab.shows(f"{len(log):,} rows are kept, with 250 customers and 7 products")
    expect(tab.page.get_by_role("row", name=re.compile("return|negative", re.I))).to_contain_text("-3")

    tab.press("Calibrate")
    tab.shows("Open in What-if")
    hits = tab.traces("figure:has-text('Hit rate')", ".bars .point")[0]
    job = tab.download("Job, with its data", tmp_path)
    again = footfall.calibrate(job / "job.yaml")
    assert hits["x"][hits["y"].index("model")] == again.summary["holdout"]["hit_rate"] > 2 / 7

    tab.press("Open in What-if")
    tab.shows("Fitted: till.csv")
    tab.choose("Kind", "Delisting")
    product = tab.page.locator(".v-chip").inner_text().strip()
    tab.page.get_by_label("First week").fill("soon")
    tab.page.get_by_label("Last week").fill("9")
    tab.press("Compare")
    expect(tab.page.locator(".v-input", has_text="First week")).to_contain_text("Give a whole number from 1")
    expect(tab.page.get_by_label("Last week")).to_have_value("9")
    tab.page.get_by_label("First week").fill("2")
    tab.press("Compare")
    tab.shows(f"Delist {product}, weeks 2 to 9")
    bars = tab.traces("figure:has-text('Change in units')", ".errorbar")[0]
    files = tab.download("Scenario", tmp_path)
    command("compare", files / "base.yaml", files / "what_if.yaml", "-o", tmp_path / "compared")
    effects = pd.read_csv(tmp_path / "compared" / "effects.csv").set_index("product")
    assert dict(zip(bars["y"], bars["x"], strict=True)) == pytest.approx(effects["change"].to_dict())
    assert effects.loc[product, "high"] < 0
    downloaded = pd.read_csv(tab.download("Tables", tmp_path) / "effects.csv").set_index("product")
    pd.testing.assert_frame_equal(downloaded.drop(columns="variant"), effects.drop(columns="variant"))
    assert f"Delist {product}, weeks 2 to 9" in tab.download("Report", tmp_path).read_text(encoding="utf-8")

    tab.press("Elasticities")
    cells = tab.traces("figure:has-text('Elasticities')", ".hm image")[0]
    matrix = footfall.elasticities(files / "base.yaml").matrix()
    assert cells["z"][0] == pytest.approx(list(matrix.loc[cells["y"][0], cells["x"]]))


def test_the_last_step_a_moved_slider_and_odd_names_all_reach_the_download(new_tab, address, tmp_path):
    tab = new_tab(address)
    tab.open_scenario(tmp_path / "odd.yaml", THREE_STEPS)
    tab.press("Step")
    tab.shows("Week 1 of 3")
    price = tab.page.get_by_role("slider", name="Price")
    price.fill("0.6")
    for _ in range(2):  # the controls outlive resets
        tab.press("Play")
        tab.shows("Week 3 of 3")
        expect(tab.page.get_by_role("button", name="Play")).to_be_visible()
        tab.press("Reset")
        tab.press("Reset")
        tab.shows("Week 0 of 3")
    tab.press("Play")
    shares = tab.shares(3)
    expect(price).to_have_value("0.6")
    tab.shows("delist: =1+1")

    scenario = tab.download("Scenario", tmp_path) / "scenario.yaml"
    assert yaml.safe_load(scenario.read_text())["behavior"]["weights"]["price"] == pytest.approx(0.6)
    command("run", scenario, "-o", tmp_path / "run")
    units = footfall.load_result(tmp_path / "run").sales.pivot(
        index="product", columns="step", values="units"
    )
    for name, expected in (units / units.sum()).iterrows():
        assert shares[name.replace("<", "&lt;").replace(">", "&gt;")] == pytest.approx(list(expected))
    assert shares["=1+1"][1] > shares["=1+1"][2] == 0
    table = (tab.download("Tables", tmp_path) / "sales.csv").read_text()
    assert table == (tmp_path / "run" / "sales.csv").read_text()
    assert ",'=1+1," in table

    tab.page.locator(".network circle").nth(3).click()
    tab.shows("What they remember")
    assert "Price" in tab.traces(".consumer", ".bars .point")[0]["y"]
    assert sorted(tab.page.locator(".legend span").all_inner_texts()) == sorted(ODD_NAMES)
    assert sorted(tab.page.locator(".map .annotation-text").all_text_contents()) == sorted(ODD_NAMES)
    tab.press("What-if", ".top")
    tab.choose("Products", "<b>x</b>")
    tab.press("Compare")
    tab.shows("Price of 007, <b>x</b> +5% from week 1")
    assert tab.page.locator("b, i:not(.v-icon)").count() == 0


def test_nothing_crosses_between_tabs(new_tab, address, tmp_path):
    (tmp_path / "jars.csv").write_text("product,price\nmine,2\nown,3\n")
    one, other = new_tab(address), new_tab(address)
    for tab in (one, other):
        tab.shows("Week 0 of 26")
    one.upload(tmp_path / "jars.csv")
    one.shows("Upload a scenario's YAML file")
    one.open_scenario(tmp_path / "one.yaml", {"products": "jars.csv", "steps": 4})
    other.open_scenario(tmp_path / "other.yaml", THREE_STEPS)
    one.press("Step"), one.press("Step")
    assert set(one.shares(2)) == {"mine", "own"}

    other.upload(tmp_path / "one.yaml")
    other.shows("jars.csv: there is no such file")
    other.shows("Week 0 of 3")
    assert not re.search("mine|Week 2", other.page.locator(".app").inner_text())
    assert "007" not in one.page.locator(".app").inner_text()


def test_a_saved_result_opens_with_its_report_and_its_market(new_tab, address, tmp_path):
    footfall.run(THREE_STEPS, overrides={"steps": 12}, transactions=True, out=tmp_path / "log")
    job, quick = tmp_path / "log" / "job.yaml", {"search.evaluations": 40}
    footfall.calibrate([job], overrides=quick, out=tmp_path / "batch")
    tab = new_tab(address)
    tab.press("Calibrate", ".top")
    tab.page.get_by_label("Result folder").fill(str(tmp_path / "batch"))
    tab.press("Open the folder")
    tab.page.frame_locator("iframe").locator("a[href^=jobs]").first.click()
    expect(
        tab.page.frame_locator("iframe").locator("figure", has_text="Hit rate").locator(".point").first
    ).to_be_visible()
    tab.press("Open in Market")
    tab.shows("Fitted: ")
    tab.press("Step"), tab.press("Step")
    assert sum(shares[1] for shares in tab.shares(2).values()) == pytest.approx(1)


@pytest.mark.parametrize("header", [{"Origin": "http://localhost:1"}, {"Host": "elsewhere.invalid"}])
def test_other_sites_pages_are_refused(address, header):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    assert direct.open(f"{address}/readyz").status == 200
    with pytest.raises(urllib.error.HTTPError, match="403"):
        direct.open(urllib.request.Request(f"{address}/readyz", headers=header))


def test_the_manuals_solara_viz_steps_the_market(browser, tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "app.md").read_text(encoding="utf-8")
    shutil.copy(examples_folder() / "grocery.yaml", tmp_path)
    with solara_script(tmp_path, re.findall("```python\n(.*?)```", manual, re.S)[0]) as address:
        page = browser.new_page()
        page.goto(address, timeout=PATIENCE)
        expect(plot := page.locator("img.widget-image").first).to_be_visible()
        for button, step in [("Step", 1), ("Reset", 0), ("Step", 1)]:
            before = plot.get_attribute("src")
            page.get_by_role("button", name=button).click()
            expect(page.get_by_text(re.compile(f"(Step|Time): {step}"))).to_be_visible()
            expect(plot).not_to_have_attribute("src", before)
        page.close()
    assert "Traceback" not in (tmp_path / "server.log").read_text()
