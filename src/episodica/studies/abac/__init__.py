"""`episodica abac`."""

from episodica.studies import Study

STUDY = Study(
    "abac",
    """Run the AB-AC interference benchmark of Zheng et al. (2022) on a hippocampus model.

    Several sizes, list lengths or variants, with commas between them, are crossed.
    """,
    settings=f"{__name__}.settings:AbacSettings",
    work=f"{__name__}.work:work",
    example="--variant theremin,theta-phase --pairs 20 --runs 10",
    options=("size", "pairs", "variant", "circuit", "runs"),
    growing=("variant", "size", "pairs"),
    measures=("ab_memory",),
)
