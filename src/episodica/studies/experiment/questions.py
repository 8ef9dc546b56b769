"""The settings that say what is asked of an experiment's scores."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from episodica.settings import Settings


def _as_weights(given: Any) -> Any:
    return {str(k): v for k, v in given.items()} if isinstance(given, dict) else {str(given): 1}


Contrast = Annotated[
    dict[str, Annotated[dict[str, float], BeforeValidator(_as_weights), Field(min_length=1)]], Field(min_length=1)
]


class Questions(Settings):
    """What is analysed. None of it changes the simulation."""

    measure: str = "dprime"
    """The column of the scores that is analysed. Without a cued test, the default is `correct`."""
    contrasts: dict[str, Contrast] = {}
    """Planned contrasts by name. Each gives a factor one level or weights, as in `delay = {sleep = 1, wake = -1}`."""
