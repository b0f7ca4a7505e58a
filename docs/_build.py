"""Hooks for MkDocs. Griffe reads the public modules, and `_reference.jinja` lays them out."""

from pathlib import Path

import griffe
from jinja2 import Environment
from mkdocs.structure.files import File

DOCS = Path(__file__).parent
ROOT = DOCS.parent
PAGES = {
    "experiments": ["harp.experiments", "harp.experiments.leaks"],
    "protocols": ["harp.protocols"],
    "agents": [
        *("harp.agents", "harp.agents.stages", "harp.agents.environments", "harp.agents.testing"),
        *("harp.agents.minds.embedded", "harp.agents.domains", "harp.graph"),
    ],
}
BESIDE_THE_DOCS = ("examples/*.*", "agents/*.py", "protocols/columns.py", "CHANGELOG.md")


def reference(search_path: Path) -> dict[str, str]:
    """Each page by name. `search_path` has a folder `harp`, which links to the five packages."""
    harp = griffe.load("harp", search_paths=[search_path], allow_inspection=False)
    jinja = Environment(trim_blocks=True, lstrip_blocks=True)
    template = jinja.from_string((DOCS / "_reference.jinja").read_text("utf-8"))
    return {
        page: template.render(modules=[harp[name.removeprefix("harp.")] for name in names])
        for page, names in PAGES.items()
    }


def on_pre_build(config) -> None:
    for page, text in reference(ROOT / "build" / "typing").items():
        (DOCS / "reference" / f"{page}.md").write_text(text, "utf-8")


def on_files(files, config):
    """Pages link to the examples and the changelog, so the site has them too."""
    for pattern in BESIDE_THE_DOCS:
        for path in ROOT.glob(pattern):
            name = path.relative_to(ROOT).as_posix()
            files.append(File.generated(config, f"source/{name}", content=path.read_bytes()))
    return files


def on_page_markdown(markdown: str, page, **_) -> str:
    up = "../" * page.file.src_uri.count("/")
    if page.file.src_uri.startswith("source/"):
        return markdown.replace("](docs/", f"]({up}")
    return markdown.replace(f"]({up}../", f"]({up}source/")
