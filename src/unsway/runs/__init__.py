"""The run folder: its identity, its lock, and writes that a crash cannot leave half done."""

from unsway.runs.folder import FORMAT, Run, open_run
from unsway.runs.results import EvalResult, TrainResult, finish, stored_result

__all__ = ["FORMAT", "EvalResult", "Run", "TrainResult", "finish", "open_run", "stored_result"]
