"""Writes docs/reference.md from the source: python docs/write_reference.py"""

import ast
import inspect
import textwrap
from collections.abc import Iterator
from pathlib import Path

from harp import experiments, graph
from harp import protocols as p
from harp.agents import stages
from harp.protocols.stages import GROUPS, SLOTS

PAGE = Path(__file__).with_name("reference.md")
HEAD = """\
# Reference for authors of stages and agents

A name is imported from `harp.protocols`, unless it says otherwise.
A member in **bold** must be defined.
[Stages](stages.md) and [agents](agents.md) show them in use.
`python docs/write_reference.py` writes this page from the source.
"""
SECTIONS: dict[str, list[tuple[type, str]]] = {
    "Slots": [(p.Stage, ""), *((kind, slot) for slot, kind in SLOTS.items())],
    "Agents, activities and fitting": [
        *((kind, f"{group}.NAME") for group, kind in GROUPS.items()),
        *((kind, "") for kind in (p.Learner, p.WarmupRecord, p.Heard, p.Artifact, p.Link)),
    ],
    "Classes to subclass": [
        (p.Scorer, "recommender"),
        *(
            (kind, "")
            for kind in (graph.Matrix, stages.MindRanker, stages.NoteMemory, experiments.FittedUser)
        ),
    ],
    "Simulated users": [
        (p.UserModel, "loop.user"),
        *((kind, "") for kind in (p.Past, p.Visit, p.Impression, p.Decision)),
    ],
    "Environments": [
        (p.Environment, "environment"),
        *((kind, "") for kind in (p.Session, p.Round, p.Person, p.Choice, p.Event)),
    ],
    "Acts": [
        (kind, "")
        for kind in vars(p.acts).values()
        if isinstance(kind, type) and kind.__module__ == p.acts.__name__
    ],
    "What a stage is shown": [
        (kind, "")
        for kind in (
            *(
                p.Asker,
                p.AgentTurn,
                p.Turn,
                p.Stages,
                p.Offers,
                p.Pitches,
                p.World,
                p.UserState,
                p.ItemState,
                p.AgentState,
            ),
            *(p.Note, p.Kept, p.Lesson, p.Remembered),
        )
    ],
    "Messages": [
        (p.Message, ""),
        *(
            (kind, "")
            for kind in vars(p.payloads).values()
            if isinstance(kind, type) and kind.__module__ == p.payloads.__name__
        ),
        *((kind, "") for kind in (p.Thought, p.ToolUsed, p.ToolCall)),
    ],
}


def page() -> str:
    parts = [HEAD]
    for title, kinds in SECTIONS.items():
        parts += [f"## {title}\n", *(_described(kind, setting) for kind, setting in kinds)]
    return "\n".join(parts)


def _described(kind: type, setting: str) -> str:
    node = ast.parse(textwrap.dedent(inspect.getsource(kind))).body[0]
    assert isinstance(node, ast.ClassDef)
    bases = [base.__name__ for base in kind.__bases__ if base.__name__ in p.__all__]
    about = [f"The setting is `{setting}`." * bool(setting), _line(ast.get_docstring(node))]
    homes = (m.__name__ for m in (graph, stages, experiments) if kind.__name__ in m.__all__)
    about += [f"Import it from `{home}`." for home in homes if kind.__name__ not in p.__all__]
    about += [
        f"It extends `{base}`." for base in bases if base not in ("Stage", "Frozen", "Payload")
    ]
    rows = [f"| {member} | {_line(doc)} |" for member, doc in _members(node)]
    table = "\n".join(["| Member | |", "|---|---|", *rows, ""]) if rows else ""
    return "\n".join(filter(None, [f"### {kind.__name__}\n", _paragraph(about), table]))


def _members(node: ast.ClassDef) -> Iterator[tuple[str, str | None]]:
    for member, after in zip(node.body, [*node.body[1:], None], strict=True):
        if isinstance(member, ast.AnnAssign):
            doc = after.value if isinstance(after, ast.Expr) else None
            yield (
                _code(ast.unparse(member)),
                str(doc.value) if isinstance(doc, ast.Constant) else "",
            )
        elif isinstance(member, ast.FunctionDef | ast.AsyncFunctionDef) and member.name[0] != "_":
            marks = {ast.unparse(each) for each in member.decorator_list}
            gives = ast.unparse(member.returns) if member.returns else ""
            taken = ast.unparse(member.args).removeprefix("self").removeprefix(", ")
            start = "async " * isinstance(member, ast.AsyncFunctionDef) + member.name
            is_value = marks & {"property", "cached_property"}
            code = _code(f"{start}: {gives}" if is_value else f"{start}({taken}) -> {gives}")
            yield f"**{code}**" if "abstractmethod" in marks else code, ast.get_docstring(member)


def _code(text: str) -> str:
    return "`" + text.replace("|", "\\|") + "`"


def _line(doc: str | None) -> str:
    return " ".join((doc or "").split())


def _paragraph(sentences: list[str]) -> str:
    return text + "\n" if (text := " ".join(filter(None, sentences))) else ""


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
