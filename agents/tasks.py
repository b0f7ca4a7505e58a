"""The turns that have no case: an agent works on its own profile, or does an activity."""

from harp.agents.delivery.mailbox import Mailbox
from harp.agents.delivery.turn import turn_of
from harp.agents.guards import expect, expect_or_none
from harp.protocols import (
    STORE,
    Activity,
    Build,
    ItemBuilt,
    ItemProfile,
    Proposal,
    Sync,
    UserBuilt,
    UserProfile,
    Verdict,
)
from harp.protocols.base import is_shipped


async def build_item(mailbox: Mailbox) -> None:
    world, builder = (
        mailbox.conversation.snapshot.world,
        mailbox.conversation.snapshot.pipeline.item,
    )
    with mailbox.attempt("build.item", builder):
        early = world.profile(mailbox.me) if world.ahead else None
        built = early or await builder.build(world.dossier(mailbox.me), turn_of(mailbox))
        if profile := expect_or_none(built, ItemProfile):
            sent = mailbox.send(Build, ItemBuilt(profile=profile), to=[STORE])
            if is_shipped(builder) and type(sent.payload) is ItemBuilt:  # it may be withheld
                world.states.expect(mailbox.me, profile)


async def build_profile(mailbox: Mailbox) -> None:
    """Builds a profile from the history alone, for a user who has none."""
    turn = turn_of(mailbox)
    if turn.me.profile is not None:
        return
    builder = mailbox.conversation.snapshot.pipeline.user
    with mailbox.attempt("build.user", builder):
        if profile := expect_or_none(await builder.build(turn, turn.me.history), UserProfile):
            mailbox.send(Build, UserBuilt(profile=profile), to=[STORE])


async def reflect(mailbox: Mailbox, *, steps_back: int) -> None:
    """Proposes a new profile, which stands if it is the first or the critic accepts it."""
    turn = turn_of(mailbox)
    pipeline, me, proposal = mailbox.conversation.snapshot.pipeline, turn.me, None
    with mailbox.attempt("sync.reflect", pipeline.reflect):
        proposed = await pipeline.reflect.reflect(turn, pipeline.user, steps_back)
        proposal = expect_or_none(proposed, UserProfile)
        if proposal is not None:
            if me.profile and me.profile.asked_for:  # the person's own words are not the mind's
                proposal = proposal.model_copy(update={"asked_for": me.profile.asked_for})
            mailbox.send(Sync, Proposal(before=me.profile, after=proposal))
    if proposal is None:
        return
    if not pipeline.critic.off:
        with mailbox.stage_errors("sync.critic", pipeline.critic):
            verdict = expect(pipeline.critic.judge(me, proposal), Verdict)
            mailbox.send(Sync, verdict)
        if not verdict.accepted:
            return
    mailbox.send(Build, UserBuilt(profile=proposal), to=[STORE])


async def perform(mailbox: Mailbox, *, name: str, activity: Activity, repeat: int) -> None:
    """Runs an activity that a preset adds."""
    turn = turn_of(mailbox)
    with mailbox.attempt(f"activities.{name}", activity):
        await activity.act(turn, turn.world, repeat)
