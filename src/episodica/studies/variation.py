"""Settings that differ between simulated subjects."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

from pydantic import Field, model_validator

from episodica.errors import InputError
from episodica.ranges import Distribution, Distributions
from episodica.settings import Seed, Settings, SettingsError, resolve

if TYPE_CHECKING:
    import pandas as pd


class BetweenSubjects(Settings):
    """For a study whose subjects are numbered from 0."""

    seed: Seed = 0
    """The seed of everything random."""
    between_subjects: Distributions = Field(default_factory=dict)
    """Settings that each subject draws for itself, by path: `{ low = 1, high = 5 }`, with `mean` and `sd` if normal."""

    @model_validator(mode="after")
    def _can_differ(self) -> Self:
        for path in self.between_subjects.keys() & {"runs", "seed"}:
            raise SettingsError("cannot differ between subjects.", ["between_subjects", path])
        for end in (0, 1) if self.between_subjects else ():
            try:
                self._with({path: spread.at(end) for path, spread in self.between_subjects.items()})
            except InputError as error:
                raise SettingsError(f"at the end of a range, {error}", ["between_subjects"]) from None
        return self

    def _with(self, values: dict[str, float]) -> Self:
        return resolve(type(self), self.replace(between_subjects={}), **values)

    def _drawn(self, run: int) -> dict[str, float]:
        """Each setting has its own stream, so it is drawn alike whatever else varies."""
        from numpy.random import SeedSequence, default_rng

        return {
            path: spread.drawn(default_rng(SeedSequence(self.seed, spawn_key=(run, *path.encode()))).random())
            for path, spread in self.between_subjects.items()
        }

    def of_subject(self, run: int) -> Self:
        """Return one subject's own settings."""
        return self._with(self._drawn(run)) if self.between_subjects else self

    def drawn_table(self, column: str, names: list[str] | range) -> dict[str, "pd.DataFrame"]:
        """Return the table of what the subjects drew, by its name, if anything varies."""
        import pandas as pd

        rows = [{column: name} | self._drawn(run) for run, name in enumerate(names)]
        return {"subject_settings": pd.DataFrame(rows)} if self.between_subjects else {}


def variation_methods(between_subjects: Mapping[str, Any]) -> str:
    """Return the sentence for a report's methods, from the dumped setting."""
    parts = [f"{path} ({Distribution(**spread)})" for path, spread in between_subjects.items()]
    return f" Each subject drew its own {' and '.join(parts)}." if parts else ""
