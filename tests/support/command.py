"""Runs `harp` in this process, which is quick, or in one of its own, which can be killed."""

import json
import os
import subprocess
import sys

from typer.testing import CliRunner

from harp.experiments.cli.app import app


def harp(*words):
    return CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)


def harp_json(*words):
    result = harp(*words, "--json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def spawn(*words, env=None, **options):
    return subprocess.Popen(
        [sys.executable, "-m", "harp.experiments.cli", *map(str, words)],
        env={**os.environ, **(env or {})},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )
