"""Many training runs from one file, and their comparison."""

from unsway.study.planning import plan_study
from unsway.study.running import StudyResult, run_study

__all__ = ["StudyResult", "plan_study", "run_study"]
