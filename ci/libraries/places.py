"""Where the corpus is, and where a run writes."""

from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
MANIFEST = HERE / "third_party.toml"
PROGRAMS = HERE / "programs"
SCRATCH = ROOT / "target/corpus"
