import numpy as np
import pandas as pd
import pytest

from footfall.reports import charts
from footfall.reports.output import KeyFigure, Result, Section

NAMES = ["007", "7", "=1+1", "<b>x</b>", "NA", "</script><i>"]


class Sold(Result):
    workbook = "sold.xlsx"

    sales: pd.DataFrame
    absent: pd.DataFrame | None = None

    def lead(self):
        return ["<b>x</b> sold best."]

    def key_figures(self):
        return [KeyFigure("Units", f"{self.sales['units'].sum():,}", "in three weeks")]

    def sections(self):
        totals = self.sales.groupby("product", as_index=False)["units"].sum()
        bars = charts.bars(
            totals, "product", "units", value_title="Units", title="<b>x</b>", color_labels=True
        )
        return [Section("Shares", ["By week.", [charts.shares_over_time(self.sales), bars], self.sales])]


@pytest.fixture
def result():
    index = pd.MultiIndex.from_product([[1, 2], [1, 2, 3], NAMES], names=["replicate", "step", "product"])
    sales = index.to_frame(index=False).assign(units=np.arange(36), revenue=np.arange(36) / 3)
    sales = sales.assign(day=pd.Timestamp("2025-01-06"), promoted=sales["step"] == 2)
    sales.loc[0, "revenue"] = np.nan
    summary = {"purchases": np.int64(630), "loss": np.float32("nan"), "range": [np.inf, 1.5]}
    return Sold(title="Jars <b>x</b>", sales=sales, summary=summary)
