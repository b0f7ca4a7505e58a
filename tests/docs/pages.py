"""Runs a page of the manual as its reader would, in the current folder."""

import io
import re
import runpy
import shlex
import sys
from contextlib import redirect_stdout
from pathlib import Path

from tests.support import ROOT
from tests.support.command import harp

DOCS = ROOT / "docs"
_BLOCK = re.compile(r"(?:`(\S+)`:\n\n)?```(\w+)\n(.*?)```", re.DOTALL)


def follow(page):
    """A block after "`FILE`:" is saved, code is run, and `text` must have been printed."""
    Path("examples").symlink_to(ROOT / "examples")
    said, names = "", {}
    for file, language, code in _BLOCK.findall(page.read_text("utf-8")):
        if file:
            Path(file).write_text(code, "utf-8")
        elif language == "sh":
            said += "".join(map(_run, code.replace("\\\n", " ").splitlines()))
        elif language == "python":
            with redirect_stdout(io.StringIO()) as printed:
                exec(code, names)
            said += printed.getvalue()
        else:
            assert language == "text"
            quoted = (_squeezed(part) for part in re.split(r"…|\n", code))
            assert [each for each in quoted if each not in _squeezed(said)] == [], said[-4000:]


def _run(line):
    program, *words = shlex.split(line, comments=True)
    if program == "python":
        sys.argv, before = words, sys.argv
        try:
            runpy.run_path(words[0], run_name="__main__")
        finally:
            sys.argv = before
        return ""
    assert program == "harp"
    result = harp(*words)
    assert result.exit_code == 0, f"{line}\n{result.output}"
    return result.output


def _squeezed(text):
    return " ".join(text.split())
