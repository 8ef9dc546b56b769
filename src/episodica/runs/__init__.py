"""Resumable runs: tasks, workers, result folders and provenance. `docs/long-runs.md` is the manual."""

from episodica.runs.results import Failure, Results, load_results
from episodica.runs.run import Run, Scheduler

__all__ = ["Failure", "Results", "Run", "Scheduler", "load_results"]
