"""`episodica fetch catfr`."""

from pathlib import Path


def command(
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
