"""Settings as users give them, in which `users` may name a file of ids."""

from functools import partial

from harp.experiments.config import resolve as layers
from harp.experiments.datasets.user_lists import read_user_ids

resolve = partial(layers.resolve, read_users=read_user_ids)
change = partial(layers.change, read_users=read_user_ids)
