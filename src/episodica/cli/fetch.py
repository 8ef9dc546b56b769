"""The commands that download the papers' public data."""

from pathlib import Path


def testing_effect(*, out: Path = Path("data/testing-effect"), server: str | None = None) -> None:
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


def catfr(
    *,
    subjects: str | None = None,
    out: Path = Path("data/catfr"),
    signal: bool = True,
    dry_run: bool = False,
    server: str | None = None,
) -> None:
    """Download patients of OpenNeuro ds004809. Without --subjects, list the patients and their sizes.

    Example: `episodica fetch catfr --subjects R1031M,R1060M --out catfr`

    Parameters
    ----------
    subjects
        The patients, with commas between them, or "all" (over 300 GB with recordings).
    out
        The BIDS folder to fill. Give the same one again to go on where a download stopped, or to add patients.
    signal
        Include the recordings. `recall` does not need them.
    dry_run
        Give the size, and download nothing.
    server
        A mirror of OpenNeuro's API, to use in its place.
    """
    from episodica.ieeg import fetch

    files = fetch.list_files(server or fetch.API)
    if not subjects:
        for patient, size in fetch.patient_sizes(files).items():
            print(f"{patient:8}{fetch.format_size(size):>12}")
        print("Choose some with --subjects, as in --subjects R1031M,R1060M.")
        return
    files = fetch.choose_files(files, [name.strip() for name in subjects.split(",")], signal=signal)
    print(f"{len(files):,} files, {fetch.format_size(sum(file.size or 0 for file in files))} in all.", flush=True)
    if not dry_run:
        done = fetch.fetch_files(files, out)
        print(
            f"They are in {out} ({done.fetched} fetched, {done.reused} there already), each verified.\n"
            f"Cite: {fetch.CREDIT}.\nNext: episodica {'decode' if signal else 'recall'} {out}"
        )
