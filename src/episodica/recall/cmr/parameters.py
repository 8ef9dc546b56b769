"""CMR's parameters and variants. It loads no numerical library, so settings can check names against it."""

from episodica.fitting.contract import Parameter


def _rate(*typical: float) -> Parameter:
    return Parameter(0, 1, (typical[0], typical[1]), angle=True)


PARAMETERS = {
    "B_enc": _rate(0.6, 1),
    "B_rec": _rate(0.6, 1),
    "B_start": _rate(0.1, 0.7),
    "B_retention": _rate(0.99, 1),
    "Lfc": Parameter(0, 0.99, (0.1, 0.8)),
    "Lcf": Parameter(0, 1, (0.2, 0.8)),
    "P1": Parameter(0, 10, (0.1, 1), stretch=10),
    "P2": Parameter(0, 5, (0.2, 2), stretch=3),
    "X1": Parameter(0.001, 1, (0.005, 0.1), stretch=10),
    "X2": Parameter(0, 1, (0.2, 0.5)),
    "w": Parameter(0, 1, (0.05, 0.3)),
    "B_enc_f": _rate(0.3, 0.9),
    "B_rec_f": _rate(0.7, 1),
    "Dff": Parameter(0, 5, (0, 0.2), stretch=10),
    "B_distract": _rate(0, 0.9)._replace(held=0),
    "T": Parameter(0.05, 2, (0.1, 0.2), stretch=10, held=0.1),
}
"""Every parameter with its limits, in the order of the compiled code."""
B_ENC, B_REC, B_START, B_RETENTION, LFC, LCF, P1, P2, X1, X2, W, B_ENC_F, B_REC_F, DFF, B_DISTRACT, T = range(16)
ABSENT = dict.fromkeys(PARAMETERS, 0.0) | {"Lcf": 1.0, "T": 2.0}
"""The value of each parameter in a variant that lacks it."""

_TEMPORAL = (*list(PARAMETERS)[:W], "B_distract", "T")
_CATEGORY = (*_TEMPORAL, "w", "B_enc_f", "B_rec_f")
VARIANTS = {
    "cmr-baseline": ("primacy and stopping only", ("P1", "P2", "X1", "X2")),
    "cmr-temporal": ("temporal context", _TEMPORAL),
    "cmr-category": ("temporal and category context", _CATEGORY),
    "cmr-semantic": ("temporal context and word vectors", (*_CATEGORY, "Dff")),
}
"""Each model's description and parameters."""

OF_WORDS = ("B_enc", "B_enc_f", "B_distract", "Lfc", "Lcf")
OF_RECALLS = ("B_rec", "B_rec_f")
"""The parameters that may change from word to word, and from recall to recall. Any may change from list to list."""
SLOPE = Parameter(-1, 1, (-0.1, 0.1))


def slope_name(parameter: str) -> str:
    """Return the name of a parameter's slope on the column that it follows."""
    return f"v_{parameter}"
