"""What `sweep` and `calibrate` share: another study, run at points in the space of its settings."""

from collections.abc import Generator, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import Field, PlainSerializer, PlainValidator, field_validator, model_validator

from episodica.errors import InputError
from episodica.settings import Settings, SettingsError, merge, values_in
from episodica.studies import Study, find_study

if TYPE_CHECKING:
    from episodica.runs import Results, Run


def _sweepable(given: Study | str) -> Study:
    if (study := find_study(given)).name == "sweep":
        raise InputError("a sweep cannot be swept or calibrated.")
    return study


class Points(Settings):
    """A study, and those of its settings that are the same at every point."""

    study: Annotated[Any, PlainValidator(_sweepable, json_schema_input_type=str), PlainSerializer(lambda s: s.name)]
    """The study to run, named as its command is. In Python it may be a `Study` of your own. With a design, the default
    is experiment."""
    design: Path | str | None = None
    """A file with the study's settings, such as an experiment's design, or the name of a built-in design."""
    inputs: tuple[Path, ...] = ()
    """The files or folders that the study reads, relative to this file."""
    settings: dict[str, Any] = Field(default_factory=dict)
    """The study's settings that stay fixed. They win over the design's."""

    @model_validator(mode="before")
    @classmethod
    def _around_a_design(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        if "stages" in given:
            raise InputError('this is a design. Name it in a file of its own, as in design = "my_design.toml".')
        if isinstance(given.get("design"), Mapping):  # some studies have a group of settings of that name
            return merge(given, {"design": None, "settings.design": given["design"]})
        return {"study": "experiment", **given} if "design" in given else given

    @field_validator("settings", mode="before")
    @classmethod
    def _nested(cls, given: Any) -> Any:
        return merge(given) if isinstance(given, Mapping) else given

    @model_validator(mode="after")
    def _has_its_inputs(self) -> Self:
        study = self.study
        if study.input and study.reads_data and study.input.required and not self.inputs:
            raise SettingsError(f'is needed, as in inputs = ["data.csv"], since {study.name} reads data.', ["inputs"])
        if self.inputs and not study.reads_data:
            raise SettingsError(
                f"cannot be given, since {study.name} reads no data. A design goes in design.", ["inputs"]
            )
        return self

    def at(self, values: Mapping[str, Any], **if_it_has: Any) -> Settings:
        """Return the study's settings with `values` at their dotted paths, over any of `if_it_has` that it has."""
        known = self.study.settings_class.model_fields
        usual = {name: value for name, value in if_it_has.items() if name in known and value is not None}
        try:
            return self.study.resolve(self.design, **merge(self.settings, usual, values))
        except SettingsError as error:  # a mistake in the design must keep the name of that file
            raise (InputError(str(error)) if error.source else error) from None

    def files(self, planned: Iterable[Settings]) -> list[Path]:
        """Return the files that the points read."""
        design = self.study.locate(self.design) if isinstance(self.design, Path) else None
        named = values_in([self.inputs, design, list(planned)])
        return list(dict.fromkeys(path for path in named if isinstance(path, Path)))

    def run_points(self, run: "Run", planned: Mapping[str, Settings]) -> Generator[tuple[str, "Results"], None, None]:
        """Yield the results of each named point that does not fail. All share the workers and the folder of `run`."""
        inputs = [list(self.inputs)] if len(self.inputs) > 1 else list(self.inputs)
        study = partial(self.study.run, *inputs, scheduler=run)
        return run.nest({name: partial(study, config=chosen) for name, chosen in planned.items()})
