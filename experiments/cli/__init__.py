"""The `harp` command. A command imports what is heavy only when it runs."""

from harp.experiments.cli.app import main

__all__ = ["main"]
