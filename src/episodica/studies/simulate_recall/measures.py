"""The conditions and measures that `simulate recall` compares."""

INTACT, PEOPLE = "intact", "people"
BEHAVIOUR = (
    "recall_rate",
    "n_intrusions",
    "temporal_factor",
    "category_factor",
    "temporal_z",
    "category_z",
    "temporal_excess",
    "category_excess",
)
