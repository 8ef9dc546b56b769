"""The options that every study's command shares, and how its results are printed."""

import sys
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter

from episodica.errors import InputError
from episodica.files import DEFAULT_OUT
from episodica.studies import study_function

if TYPE_CHECKING:
    from episodica.runs import Results

Assignments = Annotated[Sequence[str], Parameter(json_list=False, show_default=False)]


@Parameter(name="*", group=Group("Options of every study", sort_key=99))
@dataclass(frozen=True, kw_only=True)
class Common:
    out: str = DEFAULT_OUT
    """The result folder. Give the same one again to go on where a run stopped."""
    seed: int | None = None
    """The seed of everything random."""
    workers: int | None = None
    """How many processes to use. The default is as many as the cores and memory allow."""
    config: Path | None = None
    """A TOML file of settings. Options win over it."""
    scheduler: str | None = None
    """A Dask scheduler's address, a TOML file of SLURM settings, or "inline" for this process alone."""
    set: Assignments = ()
    """Any setting, as KEY=VALUE. May be repeated."""

    def run(self, study: str, /, *inputs: Any, **settings: Any) -> int:
        """Run a study with these options and the `settings` that are not None, print it, and return the exit status."""
        from episodica.runs.run import FailedTasksWarning
        from episodica.settings import merge, parse_assignments

        given = {name: value for name, value in (settings | {"seed": self.seed}).items() if value is not None}
        overrides = merge(parse_assignments(self.set), given)
        own = {"config": self.config, "out": self.out, "workers": self.workers, "scheduler": self.scheduler}
        for name in own.keys() & overrides.keys():
            raise InputError(f"{name} is not a setting. Give it as --{name}.")
        with warnings.catch_warnings(action="ignore", category=FailedTasksWarning):
            return show(study_function(study)(*inputs, **own, **overrides))


COMMON = Common()


def show(results: "Results") -> int:
    """Print the summary, where the files are and which tasks failed, and return the exit status."""
    print(results.summary)
    if results.out:
        reused = f" ({results.computed} tasks computed, {results.reused} reused)" if results.reused else ""
        print(f"Results are in {results.out}{reused}." + (" Open report.html there." if results.page else ""))
    for failure in results.failures[:10]:
        print(f"error: task {failure.task} failed: {failure.error}", file=sys.stderr)
    if results.failures:
        print(
            f"{len(results.failures)} failed, and the results lack them; run.json has the details. "
            "Run the same command to try only those again.",
            file=sys.stderr,
        )
        return 1
    if results.refusal:
        print(f"error: {results.refusal}", file=sys.stderr)
    return 2 if results.refusal else 0
