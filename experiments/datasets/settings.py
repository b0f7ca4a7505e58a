"""The `data.*` settings. Nothing heavy is imported here."""

from harp.protocols import Frozen


class DataSettings(Frozen):
    """How a dataset is read and prepared."""
