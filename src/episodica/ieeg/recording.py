"""One recording: what its sidecars say, and its voltage, read a span at a time."""

import glob
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from episodica.arrays import FloatArray
from episodica.bids import FORMATS, Session, companions, entities, modality, read_json, recording_format
from episodica.errors import InputError
from episodica.files import read_once
from episodica.ieeg.formats import BrainVision, Edf, MneFile, brainvision_files
from episodica.ieeg.names import match_names
from episodica.ieeg.nwb import Nwb
from episodica.tables import Column, read_table

NOT_IN_FILE = "not in the signal file"


@dataclass(frozen=True)
class Recording:
    """A signal file, which need not have been downloaded, and the files that describe it."""

    path: Path
    rate: float | None
    mains: float | None
    bipolar: bool
    """Whether the name or the sidecar says so. The table of channels may show it too."""
    channels: Path | None
    electrodes: tuple[Path, ...]
    sidecars: tuple[Path, ...]

    @classmethod
    def at(cls, root: Path, path: Path) -> Self:
        endings = (f"_{modality(path)}.json", "_channels.tsv", "_electrodes.tsv", "_coordsystem.json")
        found = companions(root, path, endings)
        sidecars, channels, electrodes, systems = ([own for own in found if own.name.endswith(end)] for end in endings)
        fields = read_json(*sidecars)
        scheme = (entities(path).get("acq"), fields.get("iEEGReference"))
        return cls(
            path,
            rate=_hertz(fields.get("SamplingFrequency"), above=0),
            mains=_hertz(fields.get("PowerLineFrequency"), above=10),
            bipolar=any(re.match(r"\s*bipolar\b", str(text).lower()) for text in scheme),
            channels=next(reversed(channels), None),
            electrodes=tuple(electrodes),
            sidecars=tuple(sidecars + systems),
        )

    @property
    def scalp(self) -> bool:
        return modality(self.path) == "eeg"

    @property
    def signal_files(self) -> list[Path]:
        """The file, and any others that hold its samples or its pauses."""
        if (ending := recording_format(self.path)) in (".edf", ".bdf", ".nwb"):
            return [self.path]
        if self.path.is_dir():
            return sorted(path for path in self.path.rglob("*") if not path.is_dir())
        if ending != ".vhdr":
            stem = re.sub(r"_split-[0-9]+", "_split-*", glob.escape(self.path.name[: -len(ending)]))
            return sorted({self.path, *filter(modality, self.path.parent.glob(f"{stem}.*"))})
        markers = [path for path in brainvision_files(self.path, "MarkerFile", ".vmrk") if path.is_file()]
        return [self.path, *brainvision_files(self.path, "DataFile", ".eeg"), *markers]

    @property
    def downloaded(self) -> bool:
        files = [path for path in self.signal_files if path.suffix != ".vmrk"]
        return bool(files) and all(path.is_file() and (path.stat().st_size or self.path.is_dir()) for path in files)

    def require_format(self) -> None:
        """Stop unless the file's ending is that of a format which can be read."""
        if (ending := recording_format(self.path)) not in FORMATS:
            raise InputError(
                f"{ending} is an unsupported format ({self.path.name}). Convert it to EDF, BrainVision, FIF, EEGLAB, "
                "NWB or another that MNE reads"
            )


def _hertz(value: object, above: float) -> float | None:
    with suppress(ValueError):
        number = float(str(value).lower().removesuffix("hz"))
        return number if above < number < 1e6 else None
    return None


@read_once
def best_recording(session: Session) -> Recording | None:
    """Return the session's recording to use: one that is on disk, and among those a bipolar one."""
    recordings = [Recording.at(session.root, path) for path in session.recordings]
    return max(
        recordings, key=lambda own: (recording_format(own.path) in FORMATS, own.downloaded, own.bipolar), default=None
    )


class Signal:
    """The voltage of a recording, by stored sample. Nothing is held in memory, and channels are found by name.

    `listed` names the channels as the tables do, and `aliases` gives second names for some. `names` has those that
    were found, `missing` the reason for each of the others, and `unclaimed` the file's labels that match none.
    """

    def __init__(
        self, recording: Recording, listed: Sequence[str] = (), aliases: Mapping[str, str] | None = None
    ) -> None:
        self.path = recording.path
        with self._explained():
            self._file = _open(recording)
        labels, rates = self._file.labels, self._file.rates
        listed = listed or labels
        second = {name: alias for name, alias in (aliases or {}).items() if alias not in listed}
        found = match_names([*listed, *second.values()], labels)
        places = {name: found.get(second.get(name, name), found.get(name, -1)) for name in listed}

        own = rates[[place for place in places.values() if place >= 0] or slice(None)]
        usual, counts = np.unique(own, return_counts=True)
        nearest = np.abs(usual - recording.rate).argmin() if recording.rate else counts.argmax()
        self.header_rate = float(usual[nearest])
        stated = recording.rate or self.header_rate
        if abs(self.header_rate / stated - 1) > 0.01:
            raise InputError(
                f"{self.path.name} is sampled at {self.header_rate:g} Hz, but its sidecar says {stated:g} Hz"
            )
        # Either may have rounded a rate such as 499.7071 Hz.
        self.rate = self.header_rate if stated % 1 == 0 and round(self.header_rate, 6) % 1 else stated

        self.missing: dict[str, str] = {}
        for name, place in places.items():
            if place < 0:
                self.missing[name] = "the signal file has two channels of that name" if name in labels else NOT_IN_FILE
            elif rates[place] != self.header_rate:
                self.missing[name] = f"sampled at {rates[place]:g} Hz, unlike the other channels"
        self.names = [name for name in places if name not in self.missing]
        self._places = [places[name] for name in self.names]
        claimed = set(found.values())
        self.unclaimed = [label for at, label in enumerate(labels) if at not in claimed and "Annotations" not in label]
        self.n_samples = round(self._file.seconds * self.header_rate)
        self.events_count_pauses = self._file.events_count_pauses
        self._stored_starts, self._real_starts = (self._file.stretches * self.header_rate).round().T
        self._stored_ends = np.append(self._stored_starts[1:], self.n_samples)

    def holds(self, start: NDArray[np.int64], stop: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Tell which spans of samples were recorded without a pause."""
        return (start >= 0) & (stop <= self._stored_ends[_stretch(self._stored_starts, start)])

    def with_pauses(self, stored: FloatArray) -> FloatArray:
        """Return the samples that these would be, had the recording never paused."""
        return stored + (self._real_starts - self._stored_starts)[_stretch(self._stored_starts, stored)]

    def without_pauses(self, real: FloatArray) -> FloatArray:
        """Undo `with_pauses`. A time within a pause is put past the end of the recording."""
        stretch = _stretch(self._real_starts, real)
        stored = real - (self._real_starts - self._stored_starts)[stretch]
        return np.where(stored >= self._stored_ends[stretch], np.inf, stored)

    def read(self, channels: Sequence[int], start: int, stop: int) -> FloatArray:
        """Return microvolts from sample `start` up to `stop`, shape (channel, sample). Channels index `names`."""
        with self._explained():
            return self._file.read([self._places[channel] for channel in channels], start, stop)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (MemoryError, InputError):
            raise
        except Exception as error:  # MNE has no error class for a damaged file
            raise InputError(f"{self.path.name} cannot be read ({error or type(error).__name__})") from error


def _open(recording: Recording) -> Edf | MneFile | Nwb:
    recording.require_format()
    path = recording.path
    match recording_format(path):
        case ".edf" | ".bdf":
            return Edf(path)
        case ".vhdr":
            return BrainVision(path)
        case ".nwb":
            listed = read_table(recording.channels, [Column("name")])["name"].tolist() if recording.channels else []
            return Nwb(path, listed, recording.rate)
        case _:
            return MneFile(path)


def _stretch(starts: FloatArray, samples: FloatArray | NDArray[np.int64]) -> NDArray[np.intp]:
    return np.searchsorted(starts[1:], samples, side="right")
