"""The command of any study, made from its declaration."""

import inspect
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter

from episodica.cli.options import OWN, READING, Assignments, option, overrides, with_options
from episodica.errors import InputError
from episodica.files import DEFAULT_OUT
from episodica.settings.fields import describe
from episodica.studies import Input, Study

if TYPE_CHECKING:
    from episodica.runs import Results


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


def study_command(study: Study) -> Callable[..., int]:
    """Return the function that cyclopts turns into the study's command."""
    owners: dict[str, Study] = {}
    for kind in (study, *study.also):
        owners |= {path: kind for path in (*kind.options, *kind.reading) if path not in owners}
    settings = [describe(kind.settings_class, path) for path, kind in owners.items()]

    def command(*inputs: Any, common: Common = Common(), **given: Any) -> int:
        from episodica.runs.run import FailedTasksWarning

        chosen = overrides(common.set, settings, given) | ({} if common.seed is None else {"seed": common.seed})
        own = {"config": common.config, "out": common.out, "workers": common.workers, "scheduler": common.scheduler}
        for name in own.keys() & chosen.keys():
            raise InputError(f"{name} is not a setting. Give it as --{name}.")
        if study.input and not inputs:
            inputs = (given.get(study.input.name) or chosen.pop(study.input.name, None),)
        with warnings.catch_warnings(action="ignore", category=FailedTasksWarning):
            return show(study.run(*inputs, **own, **chosen))

    command.__doc__ = f"{inspect.cleandoc(study.about)}\n\nExample: `episodica {study.command} {study.example}`"
    options = [option(one, READING if one.path in owners[one.path].reading else OWN) for one in settings]
    return with_options(command, [_argument(study.input)] if study.input else [], options)


def _argument(given: Input) -> inspect.Parameter:
    needed, paths = given.required and not given.is_config, list[Path] if given.many else Path
    kind = Annotated[paths if needed else paths | None, Parameter(help=given.about)]  # type: ignore[valid-type]
    place = inspect.Parameter.POSITIONAL_ONLY if needed else inspect.Parameter.POSITIONAL_OR_KEYWORD
    return inspect.Parameter(given.name, place, default=inspect.Parameter.empty if needed else None, annotation=kind)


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
