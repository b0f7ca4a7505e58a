"""The usual filters: items to leave out, minimum rating, k-core, and a choice of users."""

from dataclasses import replace

import numpy as np
import pandas as pd

from harp.experiments.config.data import DataSettings
from harp.experiments.config.wording import counted
from harp.experiments.datasets.columns import field_name
from harp.experiments.datasets.dataset import PRICES_UNREAD, REPEATED, Dataset, User
from harp.experiments.datasets.split import ordered
from harp.experiments.datasets.tables.table import Mask
from harp.experiments.datasets.times import split_time
from harp.experiments.datasets.user_lists import read_user_ids
from harp.protocols import InputError, keyed_hash
from harp.protocols.errors import unknown


def prepare(dataset: Dataset, settings: DataSettings, seed: int) -> Dataset:
    if settings.repeats and not dataset.about.repeats:
        dataset = _with_repeats(dataset)
    if settings.merge_valid and "split" in (rows := dataset.interactions):
        merged = rows.assign(split=rows["split"].replace("valid", "train"))
        dataset = replace(dataset, interactions=merged)
    if settings.hold_out != "auto" and not dataset.about.unordered:
        about = dataset.about.model_copy(update={"baskets": settings.hold_out == "basket"})
        dataset = dataset if about == dataset.about else replace(dataset, about=about)
    original = dataset = _dated(dataset, settings) if settings.test_from else dataset
    if settings.exclude_items:
        dataset = _without_items(dataset, settings.exclude_items)
    if (least := settings.min_rating) is not None:
        ratings = dataset.interactions["rating"].to_numpy()
        if np.isnan(ratings).all():
            raise InputError(
                f"data.min_rating needs ratings that vary, and {dataset.about.name} has none."
            )
        why = f"all their ratings are below {least:g}"
        dataset = _keep(dataset, ~(ratings < least), f"data.min_rating={least:g}", why)
    if (k := settings.k_core) > 1:
        why = f"they have fewer than {k} interactions with items that have {k} or more"
        dataset = _keep(dataset, _core(dataset, k), f"data.k_core={k}", why)
    if settings.keep_users:
        dataset = _listed(dataset, settings.keep_users)
    if size := settings.sample_users:
        users = dataset.interactions["user"]
        drawn = sorted(users.unique().tolist(), key=lambda user: keyed_hash(seed, "sample", user))
        kept = users.isin(drawn[:size]).to_numpy()
        dataset = _keep(dataset, kept, f"data.sample_users={size}", "they were not drawn")
    return dataset if dataset is original else _with_cases_checked(original, dataset, seed)


def with_sellers(dataset: Dataset, column: str) -> Dataset:
    """For a layout whose reader has made the column an attribute of its items."""
    items = dataset.items
    if column in ("", "none") or any(item.seller for item in items.values()):
        return dataset
    name = field_name(column)
    if not (sold := [item for item in items.values() if item.attributes.get(name)]):
        known = {each for item in items.values() for each in item.attributes}
        remedy = "data.columns.seller must name a column of the items that is filled in."
        raise unknown("column", column, known, remedy) if known else InputError(remedy)
    named = {i.id: i.model_copy(update={"seller": i.attributes[name][0]}) for i in sold}
    return replace(dataset, items={**items, **named})


def last_rows(dataset: Dataset, seed: int) -> pd.DataFrame:
    """Each user's held-out interaction, indexed by user."""
    rows = dataset.interactions
    if "split" in rows:
        rows = rows[rows["split"] == "test"]
    return ordered(rows, seed).drop_duplicates("user", keep="last").set_index("user")


def noted(dataset: Dataset, note: str) -> Dataset:
    about = dataset.about.model_copy(update={"notes": (*dataset.about.notes, note)})
    return replace(dataset, about=about)


def _with_repeats(dataset: Dataset) -> Dataset:
    """Of data that is made up, or that was read earlier without them."""
    about = dataset.about
    if REPEATED in about.skipped or any(PRICES_UNREAD in note for note in about.notes):
        raise InputError(
            f"{about.name} was read without its repeats and prices. Read it again, with the "
            "setting data.repeats=true."
        )
    return replace(dataset, about=about.model_copy(update={"repeats": True}))


def _dated(dataset: Dataset, settings: DataSettings) -> Dataset:
    rows, about, time = dataset.interactions, dataset.about, split_time(settings)
    if about.test_from == time and "split" in rows:
        return dataset
    if not about.timed:
        raise InputError(f"data.test_from needs times, and {about.name} has none that was read.")
    if "split" in rows and about.test_from is None:
        raise InputError(
            f"{about.name} has a split of its own. Leave out data.test_from, or, for a column, "
            "set data.columns.split=none."
        )
    late = rows["time"].to_numpy() >= time
    if late.all() or not late.any():
        first, last = (pd.Timestamp(rows["time"].agg(end)) for end in ("min", "max"))
        raise InputError(
            f"data.test_from={settings.test_from} leaves nothing to "
            f"{'train' if late.any() else 'test'} on. The data runs from {first} to {last}."
        )
    rows = rows.assign(split=pd.array(np.where(late, "test", "train"), dtype="str"))
    return replace(dataset, interactions=rows, about=about.model_copy(update={"test_from": time}))


def _without_items(dataset: Dataset, excluded: tuple[str, ...]) -> Dataset:
    """They leave the catalogue, the exposures and the candidate lists too."""
    setting, items = "data.exclude_items", dataset.interactions["item"]
    known = {*items.unique().tolist(), *dataset.items}
    absent = [item for item in excluded if item not in known]
    if len(absent) == len(excluded) and f"removed by {setting}" not in dataset.about.skipped:
        remedy = f"{setting} takes ids, which in this data look like {items.iloc[0]!r}."
        raise unknown("item", absent[0], known, remedy)
    if 0 < len(absent) < len(excluded):
        dataset = noted(dataset, f"Not found, of {setting}: {', '.join(map(repr, absent[:10]))}.")

    def without(rows: pd.DataFrame | None) -> pd.DataFrame | None:
        return None if rows is None else rows[~rows["item"].isin(excluded)].reset_index(drop=True)

    dataset = replace(
        dataset,
        items={name: item for name, item in dataset.items.items() if name not in excluded},
        exposures=without(dataset.exposures),
        candidates=without(dataset.candidates),
        judged=without(dataset.judged),
        impressions=without(dataset.impressions),
    )
    return _keep(dataset, ~items.isin(excluded).to_numpy(), setting, "they have no other item")


def _core(dataset: Dataset, k: int) -> Mask:
    rows, date = dataset.interactions, dataset.about.test_from
    # What happens after the date must not decide who is known before it.
    late = np.zeros(len(rows), bool) if date is None else rows["time"].to_numpy() >= date
    left = np.flatnonzero(~late)
    everyone, everything = pd.factorize(rows["user"])[0], pd.factorize(rows["item"])[0]
    users, items = everyone[left], everything[left]
    while True:
        enough = (np.bincount(users)[users] >= k) & (np.bincount(items)[items] >= k)
        if enough.all():
            break
        left, users, items = left[enough], users[enough], items[enough]
    kept = late & np.isin(everyone, users) & np.isin(everything, items)
    kept[left] = True
    return kept


def _listed(dataset: Dataset, path: str) -> Dataset:
    users = dataset.interactions["user"]
    wanted, present = read_user_ids(path), set(users.unique().tolist())
    if absent := [user for user in wanted if user not in present]:
        why = dataset.removed_users.get(absent[0], "there is no such user")
        missing = counted(len(absent), "id")
        note = f"Not found: {missing} of data.keep_users, such as {absent[0]!r} ({why})."
        note = f"{note} {dataset.numbering_hint(absent[0])}".strip()
        if len(absent) == len(wanted):
            raise InputError(f"{note} The data's ids look like {users.iloc[0]!r}.")
        dataset = noted(dataset, note)
    return _keep(
        dataset, users.isin(wanted).to_numpy(), "data.keep_users", "they are not in the file"
    )


def _keep(dataset: Dataset, kept: Mask, setting: str, why: str) -> Dataset:
    if kept.all():
        return dataset
    if not kept.any():
        raise InputError(f"{setting} leaves no interactions in {dataset.about.name}. Ask for less.")
    rows = dataset.interactions[kept].reset_index(drop=True)
    staying = set(rows["user"].unique().tolist())
    gone = [user for user in dataset.interactions["user"].unique().tolist() if user not in staying]
    skipped = {**dataset.about.skipped, f"removed by {setting}": int((~kept).sum())}
    return replace(
        dataset,
        about=dataset.about.model_copy(update={"skipped": skipped}),
        interactions=rows,
        users={name: user for name, user in dataset.users.items() if name in staying},
        removed_users={**dataset.removed_users, **dict.fromkeys(gone, f"{setting}: {why}")},
    )


def _with_cases_checked(before: Dataset, after: Dataset, seed: int) -> Dataset:
    """Shipped candidates, and instructions written from the test item, fit that item alone."""
    written = before.about.format == "instructrec" or bool(before.about.instructions_from)
    bound = [
        name
        for name, user in after.users.items()
        if user.candidates or (written and user.instruction)
    ]
    if not bound:
        return after
    was, now = (last_rows(each, seed)["item"].to_dict() for each in (before, after))
    users = dict(after.users)
    if moved := [name for name in bound if was.get(name) != now.get(name)]:
        for name in moved:
            instruction = "" if written else users[name].instruction
            users[name] = User(instruction=instruction, persona=users[name].persona)
        after = noted(
            after,
            f"Preparation removed the test item of {counted(len(moved), 'user')}. The instructions "
            "and shipped candidates that were made for it are not used.",
        )
    catalogue = set(after.interactions["item"].unique().tolist())
    if cold := sum(not catalogue.issuperset(user.candidates) for user in users.values()):
        after = noted(
            after,
            f"After preparation, {counted(cold, 'shipped candidate list')} name items with no "
            "interactions. Those are easy to rank last, so negatives=shipped flatters a method.",
        )
    return replace(after, users=users)
