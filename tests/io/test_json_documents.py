"""The JSON encoding, and its reference page."""

import json
import re
from math import inf, nan
from pathlib import Path

import pytest

from riskxl.io.json_documents import format_json

ROOT = Path(__file__).parents[2]


def iter_keys(value):
    if isinstance(value, list):
        for item in value:
            yield from iter_keys(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield key
            if key != "correlations":  # Its keys are the user's group names.
                yield from iter_keys(item)


@pytest.mark.parametrize(
    ("snapshot", "commands"),
    [
        ("run", ["run"]),
        ("run_dependent", ["run"]),
        ("controls", ["controls", "run"]),
        ("controls_budget", ["controls"]),
        ("compare", ["compare"]),
    ],
)
def test_reference_names_every_snapshot_key(snapshot, commands):
    page = (ROOT / "docs" / "json.md").read_text(encoding="utf-8")
    sections = dict(section.split("\n", 1) for section in page.split("\n## "))
    text = sections["Shared objects"] + "".join(sections[f"`riskxl {name}`"] for name in commands)
    path = ROOT / "tests" / "data" / "snapshots" / f"{snapshot}.json"
    keys = set(iter_keys(json.loads(path.read_text(encoding="utf-8"))))
    assert "warnings" in keys
    assert keys - set(re.findall(r"`(\w+)`", text)) == set()


def test_non_finite_numbers_are_encoded_as_strict_json():
    text = format_json({"values": [inf, -inf, nan, 0.1 + 0.2]})
    assert json.loads(text) == {"values": ["Infinity", "-Infinity", None, 0.30000000000000004]}
