"""Reads what underpin has recorded in a prefix."""

import json
from pathlib import Path


def builder(prefix: Path, name: str) -> str:
    """The builder that made `name`: the one that the source called for, else the one in the key."""
    record = json.loads((prefix / ".underpin/receipt.json").read_text())["deps"][name]
    keyed = next((item["value"] for item in record["inputs"] if item["kind"] == "builder"), "cmake")
    return str(record["output"].get("builder", "cmake" if keyed == "from the source" else keyed))
