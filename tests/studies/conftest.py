from math import log

import pytest
import yaml
from typer.testing import CliRunner

from footfall.cli import cli


@pytest.fixture
def jars():
    """A plain logit with shares of 70, 20 and 10, a price coefficient of 2, and unequal prices."""
    rows = [("big", "A", 2.0, 1.0, 0.7), ("mid", "A", 5.0, 3.0, 0.2), ("small", "B", 3.0, 1.0, 0.1)]
    return {
        "steps": 3,
        "products": [
            {"product": name, "brand": brand, "price": price, "cost": cost, "appeal": log(share)}
            for name, brand, price, cost, share in rows
        ],
        "consumers": {"count": 1000, "purchase_rate": 1},
        "network": {"kind": "none"},
        "scales": {"price": "product"},
        "behavior": {"weights": {"price": 1}, "sharpness": 2},
    }


@pytest.fixture
def shelf():
    """A market in which tastes, habits and peers all count."""
    return {
        "steps": 4,
        "products": {"generate": 6, "brands": 3},
        "consumers": {"count": 600, "purchase_rate": 1},
    }


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs `footfall` in an empty folder, after writing each keyword as a YAML file."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, status=0, **files):
        for name, document in files.items():
            (tmp_path / f"{name}.yaml").write_text(yaml.safe_dump(document))
        result = CliRunner().invoke(cli, list(arguments), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return invoke
