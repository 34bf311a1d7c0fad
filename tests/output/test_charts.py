import json
import shutil

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest

from footfall.reports import charts


def test_charts_are_valid_plotly_and_json(result):
    sales = result.sales.assign(low=lambda s: s["units"] - 1, high=lambda s: s["units"] + 2)
    titles, band = {"x_title": "Week", "y_title": "Units"}, {"low": "low", "high": "high"}
    events = [(pd.Timestamp("2025-01-06"), "<b>x</b>")]
    for rows in (sales, sales.iloc[:0]):
        for chart in [
            charts.lines(rows, "day", "revenue", by="product", events=events, **band, **titles),
            charts.bars(rows, "product", "units", by="step", value_title="Units", **band),
            charts.scatter(rows, "units", "revenue", label="product", diagonal=True, **titles),
            charts.heat_map(rows, "step", "product", "revenue", value_title="<b>x</b>", **titles),
            charts.shares_over_time(rows),
        ]:
            go.Figure(chart)
            assert "<b>" not in json.dumps(chart, allow_nan=False)


def test_many_products_become_leaders_and_others_that_sum_to_one():
    sales = pd.MultiIndex.from_product([[1, 2], range(450)], names=["step", "product"]).to_frame(index=False)
    sales = sales.assign(units=450 - sales["product"], product=sales["product"].astype(str))
    traces = charts.shares_over_time(sales, top=3, keep=["449"])["data"]
    assert [trace["name"] for trace in traces] == ["0", "1", "449", charts.OTHER]
    assert np.sum([trace["y"] for trace in traces], axis=0) == pytest.approx(1)


def test_a_product_keeps_its_colour_through_a_report(result):
    shares, bars = result.report().sections[0].blocks[1]
    in_lines = {trace["name"]: trace["line"]["color"] for trace in shares["data"] if "line" in trace}
    assert in_lines == dict(zip(bars["data"][0]["y"], bars["data"][0]["marker"]["color"], strict=True))
    assert len(set(in_lines.values())) == 6


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_report_draws_offline_and_shows_names_as_text(result, tmp_path):
    from playwright.sync_api import sync_playwright

    address = (result.save(tmp_path) / "report.html").as_uri()
    errors, requests = [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: errors.append(message.text) if message.type == "error" else None)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        page.wait_for_selector(".bars .point")
        products = set(result.sales["product"])
        assert set(page.locator(".legendtext").all_text_contents()) == products
        assert set(page.locator(".chart").last.locator(".ytick").all_text_contents()) == products
        assert page.locator("main b, main i").count() == 0
    assert (errors, requests) == ([], [address])


def test_the_notebook_view_is_small_and_shows_names_as_text(result):
    page = result._repr_html_()
    assert "&lt;b&gt;x" in page
    assert "<b>" not in page
    assert len(page) < 20_000
