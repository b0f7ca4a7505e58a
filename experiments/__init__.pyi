from .api.chat import chat
from .api.gym_env import gym_env
from .api.known import known_interactions
from .api.prune import delete_runs, prune
from .api.recommend import Recommendation, recommend
from .api.run import check, estimate, run
from .config.data import DataSettings
from .config.settings import Settings
from .datasets.dataset import Dataset
from .datasets.description import describe_dataset
from .datasets.loading import from_frames, load_dataset
from .environments.measures import Slate
from .environments.users.fitted import FittedUser
from .report.writing import write_report
from .results.analysis.compare import compare
from .results.analysis.fidelity import Fidelity
from .results.analysis.loops import LoopComparison
from .results.analysis.misses import misses
from .results.analysis.rankings import Comparison
from .results.groups import Group, open_run
from .results.stored_run import Run, list_runs
from .results.summary import Summary
from .runner.own_recommender.recommender import Feedback
from .studies.ablate import ablate, plan_study, sweep
from .studies.fidelity import fidelity
from .studies.findings import Findings
from .studies.resume import resume
from .studies.simulate import simulate
from .studies.study import Study
from .studies.swap import swap
from .studies.without import mattered
from .viewer.export import export_page

__all__ = [
    "Comparison",
    "DataSettings",
    "Dataset",
    "Feedback",
    "Fidelity",
    "Findings",
    "FittedUser",
    "Group",
    "LoopComparison",
    "Recommendation",
    "Run",
    "Settings",
    "Slate",
    "Study",
    "Summary",
    "ablate",
    "chat",
    "check",
    "compare",
    "delete_runs",
    "describe_dataset",
    "estimate",
    "export_page",
    "fidelity",
    "from_frames",
    "gym_env",
    "known_interactions",
    "list_runs",
    "load_dataset",
    "mattered",
    "misses",
    "open_run",
    "plan_study",
    "prune",
    "recommend",
    "resume",
    "run",
    "simulate",
    "swap",
    "sweep",
    "write_report",
]
