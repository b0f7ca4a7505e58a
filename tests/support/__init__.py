"""What tests share: made-up data, a stand-in chat server, and ways to run the command line."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
