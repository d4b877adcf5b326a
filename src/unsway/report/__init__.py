"""Reports, made from run folders and nothing else."""

from unsway.report.comparison import compare_runs
from unsway.report.page import write_report

__all__ = ["compare_runs", "write_report"]
