from .api.chat import chat
from .api.gym_env import gym_env
from .api.known import known_interactions
from .api.prune import Pruned, delete_runs, prune
from .api.recommend import Recommendation, recommend
from .api.run import check, estimate, run
from .config.data import DataSettings
from .config.loop import LoopSettings
from .config.settings import Budget, Settings
from .datasets.dataset import Dataset
from .datasets.description import DataReport, describe_dataset
from .datasets.loading import from_frames, load_dataset
from .environments.measures import Slate
from .environments.users.fitted import FittedUser
from .report.writing import write_report
from .results.analysis.audit import Audit, Effect
from .results.analysis.compare import compare
from .results.analysis.fidelity import Fidelity, Interval, LearntResponse
from .results.analysis.gaps import Gap, MeasureGap
from .results.analysis.loops import LoopComparison
from .results.analysis.misses import misses
from .results.analysis.rankings import Comparison, Difference
from .results.analysis.replays import Mattered
from .results.analysis.trade import SideBySide, TradeCheck
from .results.analysis.verdict import BaseComparison
from .results.analysis.verdict_check import Verdicts
from .results.conversations import Conversations
from .results.groups import Group, open_run
from .results.statistics.metrics import Scores
from .results.stored_run import Run, list_runs
from .results.summary import CallCounts, Facts, Part, Summary
from .results.trace.causes import Cause
from .results.trace.contrast import Contrast
from .results.trace.parting import Parting
from .results.trace.spread import Reached
from .runner.estimate import Estimate
from .runner.own_recommender.recommender import Feedback
from .runner.progress import Progress
from .runner.trial import Trial
from .studies.ablate import ablate, plan_study, sweep
from .studies.audit import audit, plan_audit
from .studies.fidelity import fidelity
from .studies.findings import Findings, Row
from .studies.plan import Plan
from .studies.resume import resume
from .studies.simulate import simulate
from .studies.study import Study
from .studies.swap import Swapped, swap
from .studies.without import mattered
from .viewer.export import export_page

__all__ = [
    "Audit",
    "BaseComparison",
    "Budget",
    "CallCounts",
    "Cause",
    "Comparison",
    "Contrast",
    "Conversations",
    "DataReport",
    "DataSettings",
    "Dataset",
    "Difference",
    "Effect",
    "Estimate",
    "Facts",
    "Feedback",
    "Fidelity",
    "Findings",
    "FittedUser",
    "Gap",
    "Group",
    "Interval",
    "LearntResponse",
    "LoopComparison",
    "LoopSettings",
    "Mattered",
    "MeasureGap",
    "Part",
    "Parting",
    "Plan",
    "Progress",
    "Pruned",
    "Reached",
    "Recommendation",
    "Row",
    "Run",
    "Scores",
    "Settings",
    "SideBySide",
    "Slate",
    "Study",
    "Summary",
    "Swapped",
    "TradeCheck",
    "Trial",
    "Verdicts",
    "ablate",
    "audit",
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
    "plan_audit",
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
