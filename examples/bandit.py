"""A bandit as the recommender, through Gymnasium. It needs the extra `gym`.

python examples/bandit.py [DATA [USERS [ROUNDS]]]
"""

import sys

import numpy as np

from harp.experiments import gym_env

data, users, rounds = [*sys.argv[1:], *["synthetic", 100, 20][len(sys.argv) - 1 :]]
# Its reward is a take, so its people are told to take by taste alone.
env = gym_env(data, {"loop.user.taste": 1}, users=users, rounds=int(rounds))
draw, slate = np.random.default_rng(0), len(env.action_space)
# An arm is a category, and each user has its own.
names, arm = np.unique([each.categories[:1] or ("",) for each in env.cards], return_inverse=True)
arm = arm.ravel()
taken, passed = (np.full((len(env.users), len(names)), prior) for prior in (0.2, 1.0))


def thompson(seen):
    """Draws each category's chance from what it has learnt, and offers an item of each top one."""
    chances = draw.beta(taken[seen["user"]], passed[seen["user"]])
    lots = draw.random(len(arm)) * (1 - seen["has"])
    return np.array([np.argmax(lots * (arm == best)) for best in np.argsort(-chances)[:slate]])


def at_random(seen):
    return draw.choice(np.flatnonzero(1 - seen["has"]), slate, replace=False)


def play(policy):
    (seen, _), rewards, over = env.reset(seed=1), [], False
    while not over:
        user = seen["user"]
        seen, reward, all_left, ended, info = env.step(action := policy(seen))
        if policy is thompson:
            taken[user, arm[action]] += action == info["taken"]
            passed[user, arm[action]] += action != info["taken"]
        rewards.append(reward)
        over = all_left or ended
    return np.mean(rewards)


random, learnt = play(at_random), play(thompson)
print(f"Slates from which an item was taken: {random:.1%} at random, {learnt:.1%} by the bandit.")
