"""Presets: TOML files that say how a method fills the slots."""

from pathlib import Path

PRESETS = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}
LADDER = ("memory", "monologue", "consult", "dialogue", "harp")
