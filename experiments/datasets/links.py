"""A table of links between users, such as friendships or trust."""

import numpy as np
import pandas as pd

from harp.experiments.config.data import Columns
from harp.experiments.config.wording import counted
from harp.experiments.datasets.columns import key, optional, words
from harp.experiments.datasets.reading import Reading
from harp.experiments.datasets.tables import File, Table, read_table
from harp.experiments.datasets.values import BLANKS, ids, numbers, texts
from harp.protocols import InputError

_ENDS = {"source", "target", "from", "to", "src", "dst", "user", "friend", "id", "node", "u", "v"}
_ENDS |= {"truster", "trustor", "trustee", "follower", "followee", "followed", "following"}
_SECOND = {"target", "to", "dst", "friend", "trustee", "followee", "followed", "following"}
_WEIGHTS = {"weight", "trust", "strength", "value", "score", "rating"}


def links_table(file: File, users: "pd.Series[str]", reading: Reading) -> Table:
    """The first row is a header unless it looks like the rows below it."""
    bare = reading.with_columns(Columns(user="1"), headed=False)
    table = read_table(file, bare)
    reading.absorb(bare)
    if not all(map(str.isdecimal, table.names)):
        return table
    cells = table.frame.apply(texts)
    table = Table(table.name, cells[(cells != "").any(axis=1)], table.unit)
    if len(table.frame) < 1 or len(table.names) < 2:
        return table
    first, rest = table.frame.iloc[0].tolist(), table.frame.iloc[1:, :2]
    among_users = users.isin(first[:2]).any() or rest.isin(first[:2]).any(axis=None)
    if among_users or all(map(str.isdecimal, first[:2])):
        return table
    names = [cell or f"#{at}" for at, cell in enumerate(first, 1)]
    return Table(table.name, table.frame.iloc[1:].set_axis(names, axis="columns"), table.unit)


def read_links(table: Table, users: "pd.Series[str]", reading: Reading) -> pd.DataFrame:
    """`source`, `target` and `weight`. A link to someone with no interaction is kept."""
    source, target, weight = _parts(table, reading)
    reading.files["links"] = table.name
    links = pd.DataFrame({"source": ids(table, source), "target": ids(table, target)})
    links["weight"] = 1.0
    if weight:
        blank = texts(table.frame[weight]).str.lower().isin(BLANKS)
        links["weight"] = np.where(blank, 1.0, numbers(table.frame[weight]))
    faults = {
        "a link with one end": (links["source"] == "") != (links["target"] == ""),
        "a link from a user to itself": links["source"] == links["target"],
        "a link whose weight is not a number": ~np.isfinite(links["weight"]),
        "repeats a link": links.duplicated(["source", "target"]),
    }
    kept = ((links["source"] != "") | (links["target"] != "")).to_numpy(copy=True)
    for cause, rows in faults.items():
        table.count_skipped(kept & np.asarray(rows), cause, reading)
        kept &= ~np.asarray(rows)
    links = links[kept]
    known = links[["source", "target"]].isin(set(users.unique())).all(axis=1)
    if not known.any():
        raise InputError(
            f"{table.name} has no link between two users of the interactions, whose ids look like "
            f"{users.iloc[0]!r}. Check data.columns.source and data.columns.target."
        )
    if strangers := int((~known).sum()):
        reading.note(
            f"{counted(strangers, 'link')} of {table.name} name a user with no interaction."
        )
    if not reading.settings.directed:
        back = links.rename(columns={"source": "target", "target": "source"})
        links = pd.concat([links, back]).drop_duplicates(["source", "target"])
    return links.reset_index(drop=True)


def _parts(table: Table, reading: Reading) -> tuple[str, str, str | None]:
    columns = reading.settings.columns
    names = [name for name in table.names if not name.startswith(("#1", "Unnamed: 0"))]
    if len(names) < 2:
        raise InputError(f"{table.name} needs two columns of user ids, with a link in each row.")
    source, target, weight = (
        optional(part, table.names, columns, table.name) for part in ("source", "target", "weight")
    )
    if not weight and not columns.weight:
        weighty = (n for n in names if n == "3" or (_WEIGHTS & {*words(n)[-1:]}))
        weight = next(weighty, None)
    free = [name for name in names if name not in (source, target, weight)]
    ends = [name for name in free if _ENDS & {*words(name)} and key(name) != "id"]
    ends = ends if len(ends) >= [source, target].count(None) else free
    ends.sort(key=lambda name: bool(_SECOND & {*words(name)}))
    try:
        return source or ends.pop(0), target or ends.pop(0), weight
    except IndexError:
        raise InputError(
            f"{table.name} needs two columns of user ids. Set data.columns.source and .target."
        ) from None
