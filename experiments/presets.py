"""The shipped presets, by name."""

from harp.experiments.config.presets import LADDER, PRESETS

__all__ = ["LADDER", "PRESETS"]
