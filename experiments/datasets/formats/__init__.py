"""The layouts that datasets come in, told apart by their files and columns."""

from harp.experiments.datasets.formats.detection import read_folder

__all__ = ["read_folder"]
