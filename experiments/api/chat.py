"""A conversation in which you are the person."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from harp.agents.environments.conversation import Conversation
from harp.agents.environments.seeker import Seeker, attribute_in, yes_or_no
from harp.experiments.api import run as running
from harp.experiments.api.settings import change
from harp.experiments.config.settings import Settings
from harp.experiments.environments.replay import Replay
from harp.experiments.gateway.minds import check_mind
from harp.experiments.results.groups import Runs, one_run
from harp.experiments.results.printable import printable
from harp.experiments.results.stored_run import DEFAULT_STORE, Run
from harp.experiments.runner.launch import LONGEST_NAME, check_name
from harp.experiments.runner.loop_plan import changed_settings, is_settable
from harp.graph import Attributes
from harp.graph.text.phrases import split, wishes, words
from harp.protocols import Address, InputError, Preference, Query, Round, Session, Stopped
from harp.protocols.errors import unknown

LONGEST_LINE = 400
_YES = ("y", "yes", "yeah", "yep", "sure", "ok", "okay")
_NO = ("n", "no", "nope", "not", "none")
_QUIT = ("q", "quit", "exit")


def chat(
    run: Runs,
    user: str,
    *,
    settings: Mapping[str, Any] | None = None,
    name: str | None = None,
    store: str | Path = DEFAULT_STORE,
) -> Run:
    """Talks to a user's agent, by `input` and `print`. The trace is kept as a new run.

    The agents are those that a loop left, or those of a ranking run after its warm-up.
    """
    parent = one_run(run, store)
    if parent.record.status != "done":
        raise InputError(f"Run {parent.name!r} is not finished. First: {parent.command('resume')}")
    running.check_files(parent)
    check_name(name, parent.store)
    dataset, before = parent.dataset(), parent.settings
    Replay(dataset, change(before, {"users": [str(user)]}))  # it refuses one who cannot take part
    users = [each.id for each in Replay(dataset, before).users]
    after, fork = _with_a_chat(before, str(user), users, settings or {}), None
    if before.loop.rounds:
        fork = running.Fork(parent.name, after.loop.rounds)
    check_mind(after)
    stem = f"{parent.name[: LONGEST_NAME // 2]}-chat"
    return running.start(dataset, after, name, parent.store, None, stem, fork=fork)


def _with_a_chat(
    before: Settings, user: str, users: Sequence[str], given: Mapping[str, Any]
) -> Settings:
    """A ranking run becomes a loop of one round. A loop gets one round more."""
    latest = [before, *(each for _, each in changed_settings(before))][-1].environment
    rules: dict[str, Any] = {"use": f"{__name__}:Chat", "user": user}
    if latest["use"] == "conversation":
        rules |= {name: latest[name] for name in ("turns", "slate", "no_filters")}
    here = {"workers": 1, "cluster": "", "trace_share": 1, "budget": "none"}
    if not before.loop.rounds:
        everyone = {} if user in users else {"users": [*users, user]}
        return change(before, {**here, **everyone, "loop.rounds": 1, "environment": rules, **given})
    if user not in users:
        raise InputError(f"User {user!r} is not one of this loop's people. Try {users[0]!r}.")
    round = before.loop.rounds + 1
    later = {key: value for key, value in given.items() if is_settable(key)}
    interventions = [each.model_dump(mode="json") for each in before.loop.interventions]
    interventions.append({"round": round, "set": {"environment": rules, **later}})
    whole = {key: value for key, value in given.items() if key not in later}
    return change(
        before, {**here, **whole, "loop.rounds": round, "loop.interventions": interventions}
    )


class Chat(Conversation):
    """One visit, by whoever is at the keyboard."""

    user: str

    def visitors(self, round: Round) -> list[Address]:
        if Address.user(self.user) not in round.people:
            raise InputError(f"The person of user {self.user!r} has left this loop. Try another.")
        return [Address.user(self.user)]

    def seeker(self, session: Session) -> Seeker:
        return _Typist(session, self.no_filters)


class _Typist(Seeker):
    def __init__(self, session: Session, no_filters: bool) -> None:
        self._session, self._no_filters = session, no_filters
        self._index = Attributes.of(session.world)

    async def opening(self) -> Preference:
        common = sorted(self._index.names, key=self._index.count, reverse=True)[:5]
        prompt = f"What are you looking for? For example: {', '.join(common)}. (q ends.)"
        while (text := self._read(prompt)) is not None:
            named, denied = self._index.named_in(text), wishes(text)[1]
            refused = set(map(words, self._index.named_in(denied)))
            lacking = tuple(name for name in named if words(name) in refused)
            having = tuple(name for name in named if name not in lacking)
            if text and not named:
                prompt = str(unknown("attribute", text, self._index.names, "Or press Enter."))
            elif not self._index.fitting(having, lacking):
                prompt = "No item fits all of that. Ask for less."
            else:
                return Preference(text=text or "Anything.", having=having, lacking=lacking)
        return Preference(text="Nothing.")

    async def reply(self, question: Query) -> Preference:
        attribute = attribute_in(question, self._index)
        prompt = f"{self._left()} {question.text} (y, n, or Enter if you cannot say)"
        while text := self._read(prompt):
            if attribute is None:
                return Preference(text=text)
            first = next(iter(split(text)), "")
            if first in (*_YES, *_NO) and split(text)[:2] != ["not", "sure"]:
                meant = yes_or_no(attribute, first in _YES, self._no_filters)
                return meant if len(text) == 1 else meant.model_copy(update={"text": text})
            prompt = "Begin with yes or no, or press Enter if you cannot say."
        return Preference(text="I cannot say.")

    def pick(self, slate: Sequence[Address]) -> Address | None:
        titles = (self._session.world.item(item).card.title for item in slate)
        lines = [
            f"{place:>3}. {' '.join(title.split())} (item {item.id})"
            for place, (item, title) in enumerate(zip(slate, titles, strict=True), 1)
        ]
        places = {str(place): item for place, item in enumerate(slate, 1)}
        hint = f"Give a number from 1 to {len(slate)}, or press Enter for none of them."
        prompt = "\n".join([f"{self._left()} How about:", *lines, hint])
        while (text := self._read(prompt)) and text.casefold() not in _NO:
            if text in places:
                return places[text]
            prompt = hint
        return None

    def gives_up(self, turns_taken: int) -> bool:
        return any(event.kind == "quit" for event in self._session.events)

    def _left(self) -> str:
        counts = [e.values["left"] for e in self._session.events if "left" in e.values]
        return f"[{counts[-1]:,} left]"

    def _read(self, prompt: str) -> str | None:
        """`None` if the person quits."""
        print(printable(prompt), flush=True)
        try:
            text = input("> ").strip()[:LONGEST_LINE].encode(errors="replace").decode()
        except EOFError:
            text = "q"
        except KeyboardInterrupt:
            raise Stopped("Interrupted.") from None
        if text.casefold() in _QUIT:
            self._session.record("quit")
            return None
        return text
