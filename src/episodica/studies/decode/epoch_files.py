"""Finding and reading each subject's epochs."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from episodica.bids import choose_subjects, natural_key
from episodica.decoding.data import Retrieval, Trials, Voltage
from episodica.errors import InputError, require_extra
from episodica.ieeg.names import cap_places
from episodica.studies.decode.simulated import holds_simulation

_EPOCHS_FILES = ("*epo.fif", "*epo.fif.gz")
EPOCHS_ENDINGS = (".fif", ".fif.gz", ".set")
_ONLY_SUBJECT = "01"
Source = Any
"""A subject's epochs files, `Voltage`, `Trials`, or `Trials` with their `Retrieval`."""


def holds_epochs(given: object) -> bool:
    """Tell whether the input is anything but a BIDS folder of continuous recordings."""
    if not isinstance(given, Path | str):
        return True
    path = Path(given).expanduser()
    if not path.is_dir():
        return path.is_file() or path.name.lower().endswith(EPOCHS_ENDINGS)
    return holds_simulation(path) or (not any(path.glob("sub-*/**/*_events.tsv")) and bool(_files_in(path)))


def _files_in(folder: Path) -> list[Path]:
    found = {path for pattern in _EPOCHS_FILES for path in folder.rglob(pattern) if not path.name.startswith(".")}
    return sorted(found, key=lambda path: natural_key(str(path)))


def with_signal(path: Path) -> list[Path]:
    """EEGLAB may keep the signal in a file of its own."""
    return [path, *(other for other in [path.with_suffix(".fdt")] if path.suffix == ".set" and other.is_file())]


def by_subject(given: Any, subjects: Sequence[str]) -> dict[str, Source]:
    """Return the epochs of these subjects, or of all if none is named."""
    sources = _all_subjects(given)
    return {subject: sources[subject] for subject in choose_subjects(subjects, list(sources))}


def _all_subjects(given: Any) -> dict[str, Source]:
    if isinstance(given, Mapping):
        return {str(subject): _source(source) for subject, source in given.items()}
    source = _source(given)
    if not isinstance(source, list):
        return {_ONLY_SUBJECT: source}
    subjects: dict[str, Source] = {}
    for path in source:
        label = _subject_label(path)
        name = label or re.sub(r"[-_]?(epo)?\.(fif(\.gz)?|set)$", "", path.name) or path.parent.name
        if name in subjects and not label:
            raise InputError(
                f"{subjects[name][0]} and {path} have one name. Start each with its subject, as in sub-01_."
            )
        subjects.setdefault(name, []).append(path)
    return subjects


def _subject_label(path: Path) -> str:
    found = re.search(r"(?:^|[_/])sub-([^\W_]+)", f"{path.parent.name}/{path.name}")
    return found[1] if found else ""


def _source(given: Any) -> Source:
    paths = [given] if isinstance(given, Path | str) else given
    if isinstance(paths, list | tuple) and paths and all(isinstance(path, Path | str) for path in paths):
        places = [Path(path).expanduser().resolve() for path in paths]
        if files := [file for place in places for file in (_files_in(place) if place.is_dir() else [place])]:
            return files
        raise InputError(f"{places[0]} has no epochs files, whose names end in epo.fif.")
    if isinstance(given, Trials | Voltage) or (isinstance(given, tuple) and [*map(type, given)] == [Trials, Retrieval]):
        return given
    if hasattr(given, "metadata") and hasattr(given, "get_data"):
        return _from_mne(given)
    raise InputError(
        f"decode cannot take a {type(given).__name__}. Give a path, mne.Epochs, or an array with its table as "
        "episodica.decoding.data.Voltage(array, table, times_ms); for several subjects, a dict of those."
    )


def read_epochs(path: Path) -> dict[str, Any]:
    require_extra("ieeg", "mne")
    import mne

    name = path.name.lower()
    if not name.endswith(EPOCHS_ENDINGS):
        raise InputError(
            f"{path}: the format {path.suffix or 'of this file'} is not supported for epochs. Give an MNE -epo.fif or "
            "an EEGLAB .set file of epochs, or the BIDS folder of a continuous recording."
        )
    try:
        return _from_mne((mne.read_epochs_eeglab if name.endswith(".set") else mne.read_epochs)(path, verbose="error"))
    except InputError:
        raise
    except Exception as error:  # MNE raises every kind of error for a damaged file
        raise InputError(
            f"{path} could not be read as epochs ({error}). A continuous recording needs its BIDS folder."
        ) from error


def _from_mne(epochs: Any) -> dict[str, Any]:
    """Return the voltage in µV, with what else MNE knows of it."""
    import mne

    with mne.use_log_level("error"):
        epochs = epochs if epochs.preload else epochs.copy().load_data()
    kinds = dict.fromkeys(["meg", "eeg", "csd", "seeg", "ecog", "dbs", "fnirs"], True)
    picks = mne.pick_types(epochs.info, ref_meg=False, exclude=(), **kinds)
    picks = picks if len(picks) else mne.pick_types(epochs.info, misc=True, exclude=())
    good = [index for index in picks if epochs.ch_names[index] not in epochs.info["bads"]]
    if not good or not len(epochs):
        raise InputError(f"the epochs hold no {'epochs' if good else 'good channel of brain signal'}.")
    names = {code: name for name, code in epochs.event_id.items()}
    table = pd.DataFrame({"epoch": epochs.selection, "event": [names.get(code) for code in epochs.events[:, 2]]})
    if epochs.metadata is not None:
        table = table.assign(**{str(name): own for name, own in epochs.metadata.reset_index(drop=True).items()})
    places = np.array([epochs.info["chs"][index]["loc"][:3] for index in good]) * 1000
    places[~places.any(axis=1)] = np.nan
    values, channels = (epochs.get_data(good) * 1e6).astype(np.float32), [epochs.ch_names[index] for index in good]
    if np.isnan(places).all() and set(epochs.get_channel_types(good)) == {"eeg"}:
        places = np.array(cap_places(channels))
    return {
        "voltage": Voltage(values, table, epochs.times * 1000, channels, places),
        "n_bad": len(picks) - len(good),
        "lowpass": epochs.info["lowpass"],
        "mains": epochs.info["line_freq"],
    }
