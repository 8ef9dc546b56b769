"""One recording: what its sidecars say, and its voltage, read a span at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from episodica.bids import Session, companions, entities, read_json
from episodica.errors import InputError, require_extra


@dataclass(frozen=True)
class Recording:
    """A signal file, which need not have been downloaded, and the files that describe it."""

    path: Path
    rate: float | None
    mains: float | None
    bipolar: bool
    """Whether the name or the sidecar says so. Channel names may show it too."""
    channels: Path | None
    electrodes: tuple[Path, ...]
    sidecars: tuple[Path, ...]

    @classmethod
    def at(cls, root: Path, path: Path) -> Self:
        sidecars = companions(root, path, "_ieeg.json")
        fields = read_json(*sidecars)
        rate, mains = (fields.get(name) for name in ("SamplingFrequency", "PowerLineFrequency"))
        return cls(
            path,
            rate=float(rate) if isinstance(rate, int | float) and 0 < rate < 1e6 else None,
            mains=float(mains) if isinstance(mains, int | float) and 10 <= mains < 1e6 else None,
            bipolar="bipolar" in f"{entities(path).get('acq')} {fields.get('iEEGReference')}".lower(),
            channels=next(reversed(companions(root, path, "_channels.tsv")), None),
            electrodes=tuple(companions(root, path, "_electrodes.tsv")),
            sidecars=tuple(sidecars + companions(root, path, "_coordsystem.json")),
        )

    @property
    def signal_files(self) -> list[Path]:
        """The file, and for BrainVision the one that holds its samples."""
        return [self.path, self.path.with_suffix(".eeg")] if self.path.suffix == ".vhdr" else [self.path]

    @property
    def downloaded(self) -> bool:
        return all(path.is_file() and path.stat().st_size > 0 for path in self.signal_files)


def best_recording(session: Session) -> Recording | None:
    """Return the session's recording to use: one that is on disk, and among those a bipolar one."""
    recordings = [Recording.at(session.root, path) for path in session.recordings]
    return max(recordings, key=lambda recording: (recording.downloaded, recording.bipolar), default=None)


class Signal:
    """The voltage of a recording. Nothing is held in memory, and channels are found by name."""

    def __init__(self, recording: Recording, wanted: Sequence[str] = ()) -> None:
        require_extra("ieeg", "mne")
        import mne

        self.path = recording.path
        with self._explained():
            # Without `include`, an EDF's channels would all be resampled to the rate of its fastest one.
            options = {"include": list(wanted)} if wanted and self.path.suffix != ".vhdr" else {}
            self._raw = mne.io.read_raw(self.path, preload=False, verbose="error", **options)
        self.names: list[str] = self._raw.ch_names
        self.n_samples: int = self._raw.n_times
        # An EDF header cannot always hold a rate such as 499.7071 Hz exactly, so the sidecar's is preferred.
        self.rate = recording.rate or float(self._raw.info["sfreq"])
        if abs(self._raw.info["sfreq"] / self.rate - 1) > 0.01:
            raise InputError(
                f"{self.path.name} is sampled at {self._raw.info['sfreq']:g} Hz, but its sidecar says {self.rate:g} Hz"
            )

    def read(self, channels: Sequence[int], start: int, stop: int) -> NDArray[np.float64]:
        """Return microvolts from sample `start` up to `stop`, shape (channel, sample)."""
        with self._explained():
            return self._raw.get_data(np.asarray(channels), start, stop, verbose="error") * 1e6

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except MemoryError:
            raise
        except Exception as error:  # MNE has no error class for a damaged file
            raise InputError(f"{self.path.name} cannot be read ({error or type(error).__name__})") from error
