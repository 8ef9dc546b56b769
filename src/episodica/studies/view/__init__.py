"""`episodica view`."""

from episodica.lazy import on_first_use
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
__getattr__ = on_first_use(__name__, {"work": ["record_trial", "view_network"]})
