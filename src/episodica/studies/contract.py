"""How a study is declared. Its command, Python function, sweeps and look-up pages all follow from that."""

from __future__ import annotations

import inspect
import pkgutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from episodica.errors import InputError, unknown_name

if TYPE_CHECKING:
    from episodica.runs import Results
    from episodica.settings import Config, Settings


@dataclass(frozen=True)
class Input:
    """What a study takes before its options. If a setting has the same name, this gives that setting."""

    name: str
    about: str
    many: bool = False
    """Whether several paths may be given."""
    required: bool = True
    """Whether the study cannot run without it."""
    is_config: bool = False
    """Whether it is the file of settings, and not data."""


@dataclass(frozen=True)
class Study:
    """A study: settings, and a function from its input to tables and a page.

    `settings` and `work` may each be text of the form "module:name", which is imported only when needed.
    """

    command: str
    """The words after `episodica`, such as "teach" or "simulate recall"."""
    about: str
    """The help. Its first paragraph is the summary in the list of commands."""
    settings: type[Settings] | str
    """The class of its settings."""
    work: Callable[..., Results] | str
    """Called as ``work(run, settings)``, and with the input as a third argument if there is one. It names the files
    that it read with `Run.reads`, and returns ``run.finish(...)``."""
    _: KW_ONLY
    example: str = ""
    """Arguments that the help shows after the command."""
    heading: str = "Simulate"
    """Where the list of commands shows it."""
    input: Input | None = None
    """What it reads."""
    options: Sequence[str] = ()
    """The settings that get an option of their own. "design.items" becomes --items."""
    reading: Sequence[str] = ()
    """Further such settings, which say how to read the input. `episodica check` takes them too."""
    check: str | None = None
    """A module with ``recognises(path)`` and ``describe(path, config, **settings)``, for `episodica check`."""
    extendable: Sequence[str] = ("runs",)
    """Settings that choose which tasks there are and change none of them. They may differ when a folder is resumed."""
    growing: Sequence[str] = ()
    """Settings that are lists, and may gain items when a folder is resumed."""
    measures: Sequence[str] = ()
    """Columns of its main outcome. A sweep plots the first that the tables have."""
    others_in: str | None = None
    """The group of settings that takes any keyword which is not a setting itself."""
    designs: Path | None = None
    """A folder with a folder for each built-in settings file, `NAME/design.toml`, which may then be given as NAME."""
    synthetic: bool = False
    """Whether it makes data such as people give. Its results say so, and so do those of any study that reads them."""
    also: Sequence[Study] = ()
    """Studies with the same command and input, for other kinds of data. The command has their options too."""
    claims: Callable[..., bool] | str | None = None
    """In one of those, ``claims(input, given)`` tells from the input and the settings given whether it is to run."""

    @property
    def name(self) -> str:
        """The name in `run.json`, and after ``run_`` in Python."""
        return name_of_command(self.command)

    @property
    def summary(self) -> str:
        """The first paragraph of the help."""
        return inspect.cleandoc(self.about).partition("\n\n")[0]

    @property
    def reads_data(self) -> bool:
        """Whether it takes files other than its settings."""
        return self.input is not None and not self.input.is_config

    @cached_property
    def settings_class(self) -> type[Settings]:
        """The class of its settings, imported."""
        return _imported(self.settings)

    @property
    def built_in(self) -> dict[str, Path]:
        """The built-in settings files, by name."""
        return {file.parent.name: file for file in sorted(self.designs.glob("*/design.toml"))} if self.designs else {}

    def locate(self, config: Config) -> Config:
        """Return the file that a name stands for, or the one in a copy's folder. Anything else stays as it is."""
        if not (self.designs and isinstance(config, str | Path)):
            return config
        if (path := Path(config).expanduser()).exists() and str(config) not in self.built_in:
            return path / "design.toml" if (path / "design.toml").is_file() else config
        if (name := str(config).lower()) not in self.built_in and not path.suffix and len(path.parts) == 1:
            raise unknown_name("file or built-in design", config, self.built_in)
        return self.built_in.get(name, config)

    def resolve(self, config: Config = None, /, **overrides: Any) -> Any:
        """Return the settings from the defaults, then `config`, then `overrides`. Failing that, those of an `also`."""
        try:
            return self._resolve(config, overrides)
        except InputError:
            for other in self.also:
                with suppress(InputError):
                    return other.resolve(config, **overrides)
            raise

    def _resolve(self, config: Config, overrides: dict[str, Any]) -> Any:
        from episodica.settings import resolve

        if self.others_in:
            own = self.settings_class.model_fields
            overrides = {k if k.partition(".")[0] in own else f"{self.others_in}.{k}": v for k, v in overrides.items()}
        return resolve(self.settings_class, self.locate(config), **overrides)

    @cached_property
    def run(self) -> Callable[..., Results]:
        """The function ``run_NAME([input,] config=None, *, out=None, workers=None, scheduler=None, **settings)``."""
        parameter = inspect.Parameter
        first = [(self.input.name, self.input.required and self.reads_data)] if self.input else []
        signature = inspect.Signature(
            [
                parameter(name, parameter.POSITIONAL_OR_KEYWORD, default=parameter.empty if required else None)
                for name, required in [*first, ("config", False)]
            ]
            + [parameter(name, parameter.KEYWORD_ONLY, default=None) for name in ("out", "workers", "scheduler")]
            + [parameter("settings", parameter.VAR_KEYWORD)]
        )

        def run(*arguments: Any, **keywords: Any) -> Results:
            bound = signature.bind(*arguments, **keywords)
            bound.apply_defaults()
            return self._run(*bound.arguments.values())

        run.__name__ = run.__qualname__ = f"run_{self.name}"
        run.__module__ = "episodica"
        run.__doc__ = inspect.cleandoc(self.about) + (
            f"\n\n`{self.input.name}`: {self.input.about}" if self.input else ""
        )
        run.__signature__ = signature  # type: ignore[attr-defined]
        return run

    def _run(self, *arguments: Any) -> Results:
        from episodica.runs import Run
        from episodica.settings import given_in

        *inputs, config, out, workers, scheduler, overrides = arguments
        for other in self.also:
            if _imported(other.claims)(*inputs, given_in(config, overrides)):
                return other._run(*arguments)
        if self.input and self.input.is_config:
            config = self._one_config(inputs.pop(), config, overrides)
        elif self.input and self.input.name in self.settings_class.model_fields:
            overrides[self.input.name] = inputs.pop()
        settings = self._resolve(config, overrides)
        declared: dict[str, Any] = {"extendable": self.extendable, "growing": self.growing, "synthetic": self.synthetic}
        with Run(self.name, settings, out=out, workers=workers, scheduler=scheduler, inputs=None, **declared) as run:
            return _imported(self.work)(run, settings, *inputs)

    def _one_config(self, given: Config, config: Config, overrides: dict[str, Any]) -> Config:
        needed = {name for name, field in self.settings_class.model_fields.items() if field.is_required()}
        twice = given is not None and config is not None
        if twice or (given is None and config is None and not (needed | {"design"}) & overrides.keys()):
            raise InputError(f"give the {self.command}'s file once, as in: episodica {self.command} {self.example}")
        return config if given is None else given


def name_of_command(command: str) -> str:
    """Return a study's name from its command, however that is spelt."""
    return "_".join(command.lower().replace("-", " ").split())


def _imported(reference: Any) -> Any:
    return pkgutil.resolve_name(reference) if isinstance(reference, str) else reference
