import re
import shlex
from pathlib import Path

from harp.experiments import compare
from tests.support import ROOT
from tests.support.command import harp


def test_the_tutorial_runs_as_it_is_written_and_the_clerk_helps():
    page = (ROOT / "docs" / "tutorial.md").read_text("utf-8")
    for file, language, code in re.findall(r"(?:`(\S+)`:\n\n)?```(\w+)\n(.*?)```", page, re.DOTALL):
        if file:
            Path(file).write_text(code)
        elif language == "python":
            exec(code, {})
        else:
            for line in code.splitlines():
                said = harp(*shlex.split(line)[1:])
                assert said.exit_code == 0, said.stderr
    assert compare("plain", "clerk").verdict.startswith("clerk is better")
    assert compare("plain", "clerk-without-clerk-ann").reordered == 0
