"""The turns in which a user agent works on its own profile."""

from collections.abc import Awaitable, Callable

from harp.agents.pipeline import expect, expect_or_none
from harp.agents.user import UserAgent
from harp.protocols import (
    STORE,
    Activity,
    Build,
    Proposal,
    Sync,
    UserBuilt,
    UserProfile,
    Verdict,
    World,
)

Task = Callable[[UserAgent, World], Awaitable[None]]
"""What a user does in a turn that has no case."""


async def build_profile(agent: UserAgent, world: World) -> None:
    """Builds a profile from the history alone, for a user who has none."""
    if agent.me.profile is not None:
        return
    builder = agent.pipeline.user
    with agent.mailbox.attempt("build.user", builder):
        if profile := expect_or_none(await builder.build(agent, agent.me.history), UserProfile):
            agent.send(Build, UserBuilt(profile=profile), to=[STORE])


async def reflect(agent: UserAgent, world: World, *, steps_back: int) -> None:
    """Proposes a new profile, which stands if it is the first or the critic accepts it."""
    pipeline, me, proposal = agent.pipeline, agent.me, None
    with agent.mailbox.attempt("sync.reflect", pipeline.reflect):
        proposed = await pipeline.reflect.reflect(agent, pipeline.user, steps_back)
        proposal = expect_or_none(proposed, UserProfile)
    if proposal is None:
        return
    agent.send(Sync, Proposal(before=me.profile, after=proposal))
    if not pipeline.critic.off:
        with agent.mailbox.blame("sync.critic", pipeline.critic):
            verdict = expect(pipeline.critic.judge(me, proposal), Verdict)
        agent.send(Sync, verdict)
        if not verdict.accepted:
            return
    agent.send(Build, UserBuilt(profile=proposal), to=[STORE])


async def perform(
    agent: UserAgent, world: World, *, name: str, activity: Activity, repeat: int
) -> None:
    """Runs an activity that a preset adds."""
    with agent.mailbox.attempt(f"activities.{name}", activity):
        await activity.act(agent, world, repeat)
