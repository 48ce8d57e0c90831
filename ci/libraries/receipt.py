"""Reads what underpin has recorded in a prefix."""

import json
from pathlib import Path


def builder(prefix: Path, name: str) -> str:
    """The builder that made `name`, or nothing if the receipt names none."""
    inputs = json.loads((prefix / ".underpin/receipt.json").read_text())["deps"][name]["inputs"]
    return next((str(item["value"]) for item in inputs if item["kind"] == "builder"), "")
