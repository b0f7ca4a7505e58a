"""`harp stages` and `harp studies`."""

import ast
import inspect
import textwrap
from contextlib import suppress
from itertools import pairwise
from json import dumps
from typing import Annotated, Any

from typer import Argument

from harp.experiments.cli import options as o
from harp.experiments.cli.output import show, show_json, table, text
from harp.protocols import HarpError
from harp.protocols.errors import unknown


def stages(
    slot: Annotated[
        str, Argument(metavar="[STAGE|SLOT]", help="Show these alone, with each setting's meaning.")
    ] = "",
    json: o.Json = False,
) -> None:
    """List each slot's implementations and their settings."""
    from harp.experiments.config import registry
    from harp.experiments.config.slots import LOOP_SLOTS
    from harp.protocols import STAGES
    from harp.protocols.stages import SLOTS

    kinds: dict[str, type] = {**SLOTS, **LOOP_SLOTS}
    slots = [each for each in kinds if slot in ("", each, *each.split("."))]
    if not slots:
        raise unknown("stage or slot", slot, [*STAGES, *kinds])
    listed = [_describe(each, name) for each in slots for name in registry.names(each)]
    if json:
        show_json(listed)
        return
    for each in slots:
        rows = [[e["name"], _text(e, explained=bool(slot))] for e in listed if e["slot"] == each]
        made = table(["", ""], rows)
        made.show_header, made.columns[0].width = False, 14
        show(text(f"{each}  (harp.protocols.{kinds[each].__name__})", "bold"), made, "")
    show("Use one with: harp swap RUN SLOT=NAME, or SLOT=my_file.py:MyClass")


def studies(json: o.Json = False) -> None:
    """List the studies that `harp ablate --study` knows."""
    from harp.experiments.studies.study import STUDIES, load_study

    loaded = [load_study(name) for name in STUDIES]
    if json:
        show_json([{**study.model_dump(), "file": STUDIES[study.name]} for study in loaded])
        return
    rows = [[study.name, study.about, study.paper, len(list(study.arms()))] for study in loaded]
    show(table(["study", "about", "in the paper", "runs"], rows, numbers_from=3))


def _describe(slot: str, name: str) -> dict[str, Any]:
    from pydantic_core import to_jsonable_python

    from harp.experiments.config.slots import implementation

    try:
        kind = implementation(slot, name)
    except HarpError as error:
        return {"slot": slot, "name": name, "about": f"Not available: {error}", "settings": {}}
    docs = _docstrings_of_fields(kind)
    settings = {
        setting: {
            "default": None
            if field.is_required()
            else to_jsonable_python(field.get_default(call_default_factory=True), fallback=str),
            "about": field.description or docs.get(setting, ""),
        }
        for setting, field in kind.model_fields.items()
    }
    about = " ".join(inspect.cleandoc(kind.__doc__ or "").partition("\n\n")[0].split())
    return {"slot": slot, "name": name, "about": about, "settings": {} if kind.off else settings}


def _docstrings_of_fields(kind: type) -> dict[str, str]:
    """pydantic can read them as each class is made, but that slows the start of every command."""
    from harp.protocols import Frozen

    docs = {}
    for base in reversed(kind.__mro__):
        if not issubclass(base, Frozen):
            continue
        with suppress(OSError, TypeError, SyntaxError):  # it has no source to be read
            (node,) = ast.parse(textwrap.dedent(inspect.getsource(base))).body
            for pair in pairwise(ast.iter_child_nodes(node)):
                match pair:
                    case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(doc))):
                        docs[name] = inspect.cleandoc(doc)
    return docs


def _text(entry: dict[str, Any], *, explained: bool) -> object:
    settings = [
        f"{name}={dumps(each['default'], separators=(',', ':'))}"
        + (f"  {each['about']}" if explained else "")
        for name, each in entry["settings"].items()
    ]
    made = text(entry["about"])
    if settings:
        made.append(text("\n" + ("\n" if explained else "  ").join(settings), "dim"))
    return made
