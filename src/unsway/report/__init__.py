"""Reports, made from run folders and nothing else."""

from unsway.report.page import write_report

__all__ = ["write_report"]
