"""What the app's controls do, without a browser."""

import gc
import io
import json
import re
import socket
import tracemalloc
import weakref
import zipfile

import numpy as np
import pandas as pd
import pytest
import yaml
from typer.testing import CliRunner

import footfall
from abm.market import Market
from abm.model import MarketModel
from abm.scenario import load_scenario
from footfall.browser.state.fitting import SIMULATED
from footfall.browser.state.player import EXAMPLES
from footfall.browser.state.sliders import sliders_of, with_settings
from footfall.browser.state.tab import Opening, Tab
from footfall.browser.state.watching import WatchedModel
from footfall.cli import cli
from tests.engine.markets import JARS

SHELF = {
    "steps": 4,
    "products": {"generate": 6, "brands": 3},
    "consumers": {"count": 400, "purchase_rate": 1},
}
LOG = "customer,product,date\n" + "".join(f"c{i % 7},p{i % 3},2025-01-{1 + i % 28:02}\n" for i in range(90))


@pytest.fixture
def tab(tmp_path):
    (tmp_path / "scratch").mkdir()
    tab = Tab(Opening.of(SHELF, tmp_path / "scratch"))
    tab.player.wait()
    yield tab
    tab.close()


def settle(work):
    """Jobs may queue one more."""
    work.wait(), work.wait()
    return work.errors


def upload(work, files):
    for name, content in files.items():
        content = yaml.safe_dump(content) if isinstance(content, dict) else content
        content = content.encode() if isinstance(content, str) else content
        work.uploads.receive(name, len(content), 0, content)
    work.uploaded()
    return " ".join(settle(work).values())


def archive(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as zipped:
        for name, text in files.items():
            zipped.writestr(name, text)
    return content.getvalue()


def downloaded(work, folder):
    assert not settle(work)
    zipfile.ZipFile(io.BytesIO(work.download[1])).extractall(folder)
    return folder


@pytest.mark.parametrize("name", EXAMPLES)
def test_each_example_plays_explains_a_choice_and_downloads_what_it_shows(tab, name, tmp_path):
    player = tab.player
    player.open(name)
    player.step()
    player.wait()
    slider = sliders_of(player.base, player.segment)[0]
    player.set(slider.key, slider.value / 2)
    player.step()
    player.wait()
    player.show(customer=player.model.market.population.ids[next(iter(player.model.choices))])
    player.download_scenario()
    again = MarketModel(downloaded(player, tmp_path))
    again.step(), again.step()
    pd.testing.assert_frame_equal(player.model.sales.table(), again.sales.table())
    frame, learns = player.frame, name != "Grocery shelf"
    assert frame.consumer[0].caption.startswith("Chose ")
    assert ({"exploration_rate", "regret", "mean_outcome"} <= frame.panels.keys()) == learns
    assert (frame.panels["map"].title in ("The city", "The grid")) == learns
    assert json.dumps([panel.chart for panel in [*frame.panels.values(), *frame.consumer]], allow_nan=False)


def test_a_consumer_with_only_a_history_has_its_colour_and_a_next_choice(tab):
    history = [{"customer": "3", "product": "sku2", "day": -1}]
    tab.player.open("with history", load_scenario(SHELF | {"history": history}))
    tab.player.show(customer="3")
    assert not settle(tab.player)
    frame = tab.player.frame
    assert frame.consumers.set_index("customer").loc["3", "color"] == frame.legend["sku2"]
    assert frame.consumer[0].chart["data"][0]["name"] == "sku2 (likeliest)"
    tab.player.show(customer="nobody")
    assert "there is no customer 'nobody'" in settle(tab.player)["consumer"]


def test_a_choice_is_explained_as_it_stood_before_the_purchase():
    daily = SHELF | {"step": "day", "consumers": {"count": 50, "arrivals": "daily"}}
    model = WatchedModel(Market(daily), np.arange(50))
    model.step()
    before = model.consumer(7).options()
    model.step()
    reasons = model.reasons(6)
    assert reasons.columns[0] == model.consumer(7).last_product
    expected = (before[reasons.index] - before[reasons.index].mean()).loc[reasons.columns]
    np.testing.assert_allclose(reasons.T, expected, atol=1e-5)
    np.testing.assert_allclose(
        model.choices[6].probability, before.loc[reasons.columns, "probability"], atol=1e-6
    )


@pytest.mark.parametrize("segment", [None, "a.b"])
def test_a_weights_slider_leaves_the_other_coefficients_alone(segment):
    weights = {"weights": {"price": 3, "memory": 1}}
    base = load_scenario(
        SHELF | {"behavior": weights} | ({"segments": {segment: weights}} if segment else {})
    )
    assert [each.value for each in sliders_of(base, segment) if each.key == "price"] == [0.75]
    moved = Market(with_settings(base, {(segment, "price"): 0.25})).coefficients
    assert dict(zip([term.name for term in moved.terms], moved.beta[0], strict=True)) == {
        "memory": 2.5,
        "price": 2.5,
    }


def test_a_large_market_shows_leaders_in_the_same_colours_everywhere(tab):
    player = tab.player
    player.open("large", load_scenario({"products": {"generate": 450}, "consumers": {"count": 100_000}}))
    player.show(by="product")
    player.step(), player.step()
    player.show(customer="99999")
    assert not settle(player)
    frame = player.frame
    assert len(set(frame.legend.values())) == len(frame.legend) == 9
    assert {
        line["name"]: line["line"]["color"] for line in frame.panels["shares"].chart["data"]
    } == frame.legend
    bubbles = frame.panels["map"].chart["data"][-1]
    assert (len(bubbles["x"]), len(frame.consumers)) == (60, 200)
    labels = [*bubbles["hovertext"], *frame.consumers["label"]]
    colors = [*bubbles["marker"]["color"], *frame.consumers["color"]]
    seen = {
        (name, color)
        for label, color in zip(labels, colors, strict=True)
        for name in frame.legend
        if name in label
    }
    assert seen == {*frame.legend.items()} - {("All others", frame.legend["All others"])}
    assert frame.consumer[0].title == "Consumer 99999"


def test_fifty_resets_keep_memory_flat(tab):
    def resets(count):
        for _ in range(count):
            tab.player.step(), tab.player.reset()
        assert not settle(tab.player)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    first = weakref.ref(tab.player.model)
    tab.player.show(customer="1")
    resets(40)
    tracemalloc.start()
    try:
        assert -resets(2) + resets(8) < 200_000
    finally:
        tracemalloc.stop()
    assert first() is None


@pytest.mark.parametrize(
    "route",
    [
        lambda path: {"extends": path},
        lambda path: {"extends": {"extends": path}},
        lambda path: {"products": path},
        lambda path: {"products": {"table": path}},
        lambda path: SHELF | {"consumers": path},
        lambda path: SHELF | {"consumers": {"count": 5, "ideal_points": path}},
        lambda path: SHELF | {"network": {"edges": path}},
        lambda path: SHELF | {"history": path},
        lambda path: SHELF | {"shelves": path},
    ],
)
def test_an_uploaded_scenario_cannot_name_a_file_outside_its_upload(tab, tmp_path, route):
    (tmp_path / "private.csv").write_text("product,price\nsecret,1\n")
    for path in (str(tmp_path / "private.csv"), "../../../private.csv"):
        assert "lies outside the upload" in upload(tab.player, {"mine.yaml": route(path)})
    assert tab.player.name == "Market"


@pytest.mark.parametrize("key", ["transactions", "products", "prices", "network", "extends"])
def test_nor_can_an_uploaded_job(tab, tmp_path, key):
    (private := tmp_path / "private.csv").write_text(LOG)
    job = (
        {"extends": str(private)}
        if key == "extends"
        else {"data": {"transactions": "log.csv", key: str(private)}}
    )
    assert "lies outside the upload" in upload(tab.fitting, {"job.yaml": job, "log.csv": LOG})
    assert not tab.fitting.job


def test_uploads_stay_in_their_folder_and_run_no_code(tab, tmp_path):
    shelf, zipped = yaml.safe_dump(SHELF), archive({"../../../c.yaml": yaml.safe_dump(SHELF)})
    assert not upload(tab.player, {"../../../a.yaml": shelf, "..\\..\\b.yaml": shelf, "c.zip": zipped})
    assert {path.parent for path in tmp_path.rglob("*.yaml")} == {tab.player.uploads.folder}
    assert "cannot be used as a file's name" in upload(tab.player, {"..": shelf})
    assert "cannot be unpacked" in upload(tab.player, {"broken.zip": "no archive"})
    code = f"name: !!python/object/apply:os.mkdir ['{tmp_path / 'made'}']"
    assert "cannot be read as YAML" in upload(tab.player, {"code.yaml": code})
    assert not (tmp_path / "made").exists()
    tab.player.uploads.receive("huge.csv", 10**10, 0, b"a")
    assert "over the limit" in upload(tab.player, {})


def test_a_missing_table_can_follow_its_scenario_or_job(tab):
    assert (
        upload(tab.player, {"mine.yaml": {"products": "jars.csv"}}).count("jars.csv: there is no such file")
        == 1
    )
    assert not upload(tab.player, {"jars.csv": "product,price\na,1\nb,2\n"})
    assert list(tab.player.frame.legend) == ["a", "b"]
    assert "no such file" in upload(
        tab.fitting, {"job.yaml": {"data": {"transactions": "log.csv"}, "seed": 5}}
    )
    assert not upload(tab.fitting, {"log.csv": LOG})
    assert tab.fitting.job["seed"] == 5
    assert "90 rows are kept" in tab.fitting.ledger


def test_cancelling_a_calibration_keeps_the_job(tab):
    fitting = tab.fitting
    fitting.take_example(SIMULATED)
    assert not settle(fitting)
    note = fitting.note
    fitting.note = lambda progress: (note(progress), fitting.losses and fitting.cancel())
    fitting.calibrate()
    assert not settle(fitting)
    assert (fitting.outcome, fitting.doing, len(fitting.convergence())) == (None, "", 1)
    assert "rows are kept" in fitting.ledger


def test_combined_changes_and_an_assumed_margin_reproduce(tab, tmp_path, monkeypatch):
    jars = [
        {"product": name, "brand": "A", "price": 2 + i, "size": i} for i, name in enumerate(["007", "no"])
    ]
    tab.player.open("jars", load_scenario(SHELF | {"products": jars}))
    tab.player.wait()
    what_if = tab.what_if
    what_if.follow_market()
    what_if.form.kind, what_if.margin, what_if.elasticity, what_if.runs = "promotion", "30%", "-1", "3"
    what_if.keep()
    what_if.form.kind, what_if.form.new["product"] = "launch", "no"
    what_if.compare()
    assert list(what_if.errors) == ["product"]
    what_if.form.new["product"] = "7"
    what_if.compare()
    what_if.wait()
    what_if.download_scenario()
    monkeypatch.chdir(downloaded(what_if, tmp_path))
    arguments = (tmp_path / "what_if.yaml").read_text().partition("\n")[0].split("footfall ")[1].split()
    assert CliRunner().invoke(cli, [*arguments, "-o", "again"]).exit_code == 0
    shown, again = what_if.answers["compare"].result.effects, footfall.load_result("again").effects
    assert set(shown["product"]) == {"007", "no", "7"}
    assert list(shown["margin_change"]) == pytest.approx(list(again["margin_change"]))
    assert shown["change"].sum() > 1  # the category grows
    assert what_if.answers["compare"].result.summary["replicates"] == 3


def test_answers_name_no_option_of_the_command_and_follow_the_assumptions(tab):
    tab.player.open("jars", load_scenario(SHELF | {"products": JARS}))
    tab.player.wait()
    what_if = tab.what_if
    what_if.follow_market()
    what_if.compare()
    what_if.ask("elasticities")
    assert not settle(what_if)
    for answer in what_if.answers.values():
        assert "fixed market" in answer.body
        assert not re.search(r"`|--[a-z]|demand\.", answer.body)
    what_if.elasticity = "-1"
    what_if.ask("elasticities")
    assert not settle(what_if)
    assert "fixed market" not in what_if.answers["elasticities"].body


def test_products_go_by_their_names(tab):
    named = [jar | {"name": name} for jar, name in zip(JARS, ["Mayo", "Mayo", "Zing", None], strict=True)]
    tab.player.open("named", load_scenario(SHELF | {"products": named}))
    tab.player.step()
    tab.player.show(customer="1")
    assert not settle(tab.player)
    frame, names = tab.player.frame, {"Mayo (classic)", "Mayo (light)", "Zing", "value"}
    assert set(frame.legend) == set(frame.consumer[-1].chart["data"][0]["y"]) == names
    lines = {trace["name"]: trace["line"]["color"] for trace in frame.panels["shares"].chart["data"]}
    assert lines == frame.legend


def test_a_chosen_model_replaces_the_jobs_own_and_a_batch_opens_its_jobs(tab):
    job = {"data": {"transactions": "log.csv"}, "terms": ["price"], "search": {"evaluations": 24}}
    assert not upload(tab.fitting, {"job.yaml": job | {"matrix": {"models": ["full"]}}, "log.csv": LOG})
    tab.fitting.choose_model("habitual")
    tab.fitting.calibrate()
    assert not settle(tab.fitting)
    tab.fitting.follow_link("jobs/job/report.html")
    assert not settle(tab.fitting)
    summary = tab.fitting.outcome.result.summary
    assert summary["model"] == "habitual"
    assert "memory" in summary["weights"]


def test_the_command_refuses_in_one_line(monkeypatch):
    def refusal(*arguments):
        result = CliRunner().invoke(cli, ["app", "--no-browser", *arguments], catch_exceptions=False)
        assert (result.exit_code, result.output.count("\n")) == (2, 1)
        return result.output

    monkeypatch.setattr("signal.signal", lambda *_: None)
    assert "nowhere.yaml" in refusal("nowhere.yaml")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Choose another with --port" in refusal("--port", str(taken.getsockname()[1]))
    monkeypatch.setattr("footfall.browser.server.find_spec", lambda _: None)
    assert "pip install 'footfall[app]'" in refusal()


def test_a_batch_of_categories_shows_the_ledger_of_its_first(tab):
    tab.fitting.take_example("Complete Journey: Five categories, three models")
    assert not settle(tab.fitting)
    assert "the first category of a batch of 15 jobs" in tab.fitting.ledger
