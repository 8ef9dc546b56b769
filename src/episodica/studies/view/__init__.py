"""`episodica view`."""

from pkgutil import resolve_name
from typing import Any

from episodica.studies import Input, Study

STUDY = Study(
    "view",
    "Watch a network in a browser: its wiring, its activity cycle by cycle, and its weights.",
    settings=f"{__name__}.settings:ViewSettings",
    work=f"{__name__}.work:work",
    example="--items ab_0,ac_0 --set branch.distance=far",
    input=Input("source", "An experiment's TOML file, or a saved network. The default is TEACH.", required=False),
    options=("patterns", "items", "size"),
)


def __getattr__(name: str) -> Any:
    if name not in ("record_trial", "view_network"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return resolve_name(f"{__name__}.work:{name}")  # only now, since the list of commands needs no engine
