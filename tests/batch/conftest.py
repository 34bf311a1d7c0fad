import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from footfall.cli import cli

JOB = """\
data: {transactions: log.csv}
model: habitual
search: {evaluations: 60, population: 12}
"""


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """A log of three categories, one of them tiny, with a job for one and a batch of all."""
    folder, generator = tmp_path_factory.mktemp("shop"), np.random.default_rng(1)
    parts = []
    for category, rows in (("Tea", 500), ("Jam/Honey", 400), ("Salt", 8)):
        customer = generator.integers(40, size=rows)
        product = np.where(generator.random(rows) < 0.6, customer % 4, generator.integers(4, size=rows))
        part = {
            "customer": customer,
            "date": pd.Timestamp("2025-01-06") + pd.to_timedelta(7 * generator.integers(12, size=rows), "D"),
            "product": [f"{category[0]}{number}" for number in product],
            "price": generator.choice([2.0, 2.5, 3.0], rows),
            "category": category,
        }
        parts.append(pd.DataFrame(part))
    pd.concat(parts).to_csv(folder / "log.csv", index=False)
    (folder / "all.yaml").write_text(JOB + "matrix: {categories: all, least_rows: 100}\n")
    (folder / "tea.yaml").write_text(JOB.replace("log.csv", "log.csv, category: Tea"))
    return folder


@pytest.fixture(scope="session")
def footfall_command():
    return lambda *arguments: CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="session")
def files_of():
    """All but the manifests, which hold the time, and the checkpoints."""

    def read(folder):
        names = (file.relative_to(folder) for file in folder.rglob("*") if file.is_file())
        return {
            name: (folder / name).read_bytes()
            for name in names
            if name.name != "manifest.json" and ".footfall" not in name.parts
        }

    return read


@pytest.fixture(scope="session")
def unbroken(shop, footfall_command, files_of):
    assert (
        footfall_command("calibrate", shop / "all.yaml", "-o", shop / "whole", "--workers", 1).exit_code == 0
    )
    return files_of(shop / "whole")
