"""`episodica fetch testing-effect`."""

from pathlib import Path


def command(*, out: Path = Path("data/testing-effect"), server: str | None = None) -> None:
    """Download the raw files of Chen et al. (2025), with codes in place of the personal ids in their names.

    Example: `episodica fetch testing-effect --out chen2025`

    Parameters
    ----------
    out
        The folder for the files. Give the same one again to go on where a download stopped.
    server
        A mirror of GitHub's API, to use in its place.
    """
    from episodica.associates.fetch import API, fetch_testing_effect

    done = fetch_testing_effect(out, api=server or API)
    print(
        f"{len(done.paths)} files are in {out} ({done.fetched} fetched, {done.reused} there already).\n"
        "They are the work of Chen, Hauspie, Ergo, Buc Calderon and Verguts (2025), doi:10.1038/s44271-025-00200-1.\n"
        "Cite them. The authors state no licence, so ask them before you pass the files on.\n"
        f"Next: episodica fit {out} --preset chen2025"
    )
