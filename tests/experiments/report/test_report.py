import csv
import html
import re
from dataclasses import replace
from pathlib import Path

import pytest

from harp.experiments import Study, ablate, load_dataset, run, write_report
from harp.experiments.report import accuracy, across, costs, mechanism
from harp.experiments.report.parts import Number, ReportTable
from harp.experiments.results.analysis.effort import effort
from harp.protocols import Artifact, Fitter
from tests.support.command import harp
from tests.support.reports import gathered

HOSTILE = ["=1+1", "<script>", "50% & _more_"]


def rows(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def tables(make, source):
    parts = (part for section in make(source) for part in section.parts)
    return {part.name: part for part in parts if isinstance(part, ReportTable)}


def test_a_ladders_report_is_whole_and_keeps_titles_as_text(movies):
    data = load_dataset(movies)
    items = {k: v.model_copy(update={"title": HOSTILE[int(k) % 3]}) for k, v in data.items.items()}
    found = ablate(replace(data, items=items), users=14)
    odd = run(replace(data, items=items), {"transmit.neighbours.k": 4}, users=14, name="$\\x{<i>$")
    assert harp("report", *(each.name for each in [*found.runs, odd])).exit_code == 0

    page = Path("report/report.html").read_text("utf-8")
    assert "<script" not in page and "<i>" not in page
    assert all(html.escape(title) in page for title in HOSTILE)
    assert set(re.findall(r'(?:src|href)="(#|\w+:)', page)) == {"#", "data:"}
    assert "published" not in re.sub(r'"data:[^"]*"', "", page)
    cases = rows("report/tables/missed-cases.csv")
    titles = {case[column] for case in cases for column in ("Target", "Put first")}
    assert titles == {"'=1+1", "<script>", "50% & _more_"}
    latex = Path("report/tables/missed-cases.tex").read_text("utf-8")
    assert r"50\% \& \_more\_" in latex and r"\textless{}script\textgreater{}" in latex

    missed = {row["Method"]: float(row["Misses"]) for row in rows("report/tables/misses.csv")}
    assert [*missed.values()][:5] == [
        sum(r.rank != 1 for r in each.results()) for each in found.runs
    ]
    shares = [bool(row["Gate's share"]) for row in rows("report/tables/cost.csv")]
    assert shares == [False, False, False, True, True, True]
    main = rows("report/tables/main.csv")
    assert [float(row["MRR"]) for row in main[:5]] == [each.metrics["mrr"] for each in found.runs]
    for name in ("radar", "ladder", "repairs", "cost", "sweep-transmit-neighbours-k"):
        assert Path(f"report/figures/{name}.pdf").read_bytes().startswith(b"%PDF")
        assert b"<svg" in Path(f"report/figures/{name}.svg").read_bytes()


def test_a_table_in_each_format():
    score = Number(-0.5, interval=(-0.75, 0.25), marks="*", best=True)
    table = ReportTable("t", "A caption.", ["Name", "Gain"], [["[a]|b\n@c", score], ["\t=x", ""]])
    assert table.csv().splitlines() == [
        '"Name","Gain","Gain low","Gain high","Gain marks"',
        '"[a]|b @c",-0.5,-0.75,0.25,"*"',
        '"\' =x","","","",""',
    ]
    assert r"| \[a\]\|b @c | **-0.500**\* [-0.750, 0.250] |" in table.markdown()
    assert r"{[}a{]}\textbar{}b @c & \textbf{-0.500}$^{*}$" in table.latex()


LISTED = {"negatives": "listed"}


@pytest.mark.parametrize(
    ("settings", "shown"), [(LISTED, True), ({}, False), (LISTED | {"candidates": 5}, False)]
)
def test_published_figures_stand_only_beside_their_benchmark(movies, settings, shown):
    data = load_dataset(movies)
    yelp = replace(data, about=data.about.model_copy(update={"benchmark": "yelp"}))
    (group,) = gathered([run(yelp, settings, users=3)]).groups
    found = tables(accuracy.beside_the_paper, group)
    assert bool(found) == shown
    if shown:
        assert ["HARP", "published", Number(0.604)] in [row[:3] for row in found["published"].rows]


def test_other_cases_stand_side_by_side_and_seeds_are_pooled(movies):
    contents = gathered(ablate(movies, "negatives", users=3, seeds=[1, 2]).runs)
    overview = tables(across.overview, contents)["overview"]
    assert overview.headers == ["Method", "negatives=uniform", "negatives=popularity"]
    assert [row[1].value for row in tables(across.repeats, contents)["repeats"].rows] == [2] * 4


def test_each_channel_is_measured_left_out_and_alone(movies):
    (group,) = gathered(ablate(movies, "channels", users=2).runs).groups
    steps = [row[0] for row in tables(mechanism.channels, group)["channels"].rows]
    assert len(steps) == 8 and "quality, added to the other three" in steps


class Weights(Fitter):
    def fit(self, world, records):
        return Artifact({"weights": {"recency": 0.25}})


def test_fitted_values_are_shown(movies):
    (group,) = gathered([run(movies, {"sync.fit": Weights}, users=2)]).groups
    assert tables(costs.fitted, group)["fitted"].rows == [
        ["harp", "recency", Number(0.25, "+.3f"), ""]
    ]


def test_a_method_costs_the_same_whoever_paid(movies, server):
    paid, free = (effort(run(movies, server.settings, users=3)) for _ in range(2))
    assert paid == free == (6, (server.prompt_tokens + server.completion_tokens) / 3, None)


def test_one_page_alone_and_no_file_is_overwritten(movies):
    found = ablate(movies, Study(presets=["memory"]), users=1, name="one")
    assert write_report(found, out="page.html") == Path("page.html") and not Path("tables").exists()
    refused = harp("report", "one-memory", "--out", "harp.db")
    assert refused.exit_code == 2 and "left as it is" in refused.stderr


def test_the_radar_starts_at_nothing(movies):
    (group,) = gathered([run(movies, users=4, preset=p) for p in ("random", "popularity")]).groups
    (section,) = accuracy.main_table(group)
    assert section.parts[1].figure.axes[0].get_ylim()[0] == 0
