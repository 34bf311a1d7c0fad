"""What newcomers type, and what they are told."""

from pathlib import Path

import pytest

RISE = "events: [{kind: price, change: 0.05}]"


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (RISE, ["--margin", "30"], "For 30%, write 0.3"),
        ("events: [{kind: price, change: 5%}]", [], "line 1: events.0.change: write 5% as 0.05"),
        ("extends: job.yaml", [], "job.yaml: it has `data`, so it is a calibration job"),
        ("products: [{product: a, price: 3,50}]", [], "write numbers as 1234.5"),
        ("products: [{product: a, price:3.50}]", [], "a space after each colon"),
        ("PK\x03\x04", [], "Give a YAML file"),
    ],
)
def test_a_what_if_says_what_to_write(command, jars, text, options, message):
    Path("v.yaml").write_text(text)
    files = {"base": jars, "job": {"data": {"transactions": "log.csv"}}}
    assert message in command("compare", "base.yaml", "v.yaml", *options, status=2, **files)


def test_a_job_is_no_market(command):
    assert "Run `footfall calibrate`" in command("run", "job.yaml", status=2, job={"data": {}})
