"""The demo's report: a calibration's, with a what-if in the middle."""

from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from footfall.reports.calibration.result import Calibration
from footfall.reports.comparison import Comparison
from footfall.reports.output import KeyFigure, Section

DISCOUNT, FIRST_WEEK, LAST_WEEK = 0.2, 5, 7
CREDIT = "The data is the Complete Journey panel, published by dunnhumby and 84.51°."


class Demo(Calibration):
    """A calibration with a promotion of its best seller."""

    what_if: Comparison
    promotion: dict[str, Any]
    effects: pd.DataFrame

    def _question(self) -> str:
        return (
            f"What if the best seller, product {self.promotion['products'][0]}, is promoted at "
            f"{DISCOUNT:.0%} off in weeks {FIRST_WEEK} to {LAST_WEEK} after the log ends?"
        )

    def lead(self) -> list[str]:
        opening = (
            f"Footfall fitted a simulated market to {self.summary['training']['purchases']:,} "
            "purchases, checked it on later ones that it had not seen, and then asked it a what-if question."
        )
        answer = f"Over {self.scenario.steps} weeks: {self.what_if.lead()[0]}"
        warnings = self.summary["warnings"]
        verdict = [sentence for sentence in super().lead() if sentence not in warnings]
        return [*warnings, opening, *verdict, f"{self._question()} {answer}"]

    def key_figures(self) -> list[KeyFigure]:
        return [*super().key_figures(), *self.what_if.key_figures()[:1]]

    def sections(self) -> list[Section]:
        fit, details = list(super().sections()), self.what_if.details(*self.what_if.variants)
        answer = Section("What if: a promotion", [self._question(), " ".join(self.what_if.lead()), *details])
        onward = [
            "This folder holds the fitted market as scenario.yaml, and the what-if as promotion.yaml. "
            "Edit that, and run it here with: footfall compare scenario.yaml promotion.yaml",
            "To fit your own transactions, start with: footfall init YOUR_TABLE.csv",
            CREDIT,
        ]
        return [*fit[:3], answer, *fit[3:], Section("Go on from here", onward)]

    def write_extras(self, folder: Path) -> None:
        super().write_extras(folder)
        variant = {"extends": "scenario.yaml", "events": [self.promotion]}
        text = yaml.safe_dump(variant, sort_keys=False, default_flow_style=None)
        (folder / "promotion.yaml").write_text(text, encoding="utf-8")
