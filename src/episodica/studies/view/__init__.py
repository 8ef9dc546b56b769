"""`episodica view`."""

from episodica.lazy import on_first_use
from episodica.studies import Input, Study

STUDY = Study(
    "view",
    "Watch a network in a browser: its wiring, its activity cycle by cycle, and its weights.",
    settings=f"{__name__}.settings:ViewSettings",
    work=f"{__name__}.work:work",
    example="schapiro2017-pairs --items A,B",
    input=Input("source", "A design's file or name, or a saved network. The default is TEACH.", required=False),
    options=("patterns", "items", "size", "run", "block", "stretch"),
)
__getattr__ = on_first_use(__name__, {"recording": ["record_trial"], "page": ["view_network"]})
