"""Signal files: their channels, their pauses, and spans of their samples."""

import filecmp
import os
import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import BinaryIO

import numpy as np

from episodica.arrays import FloatArray
from episodica.errors import InputError, require_extra
from episodica.files import decode_text, read_bytes

_MAX_HEADER_BYTES = 50_000_000
_MICROVOLTS = {"uv": 1, "µv": 1, "mv": 1e3, "nv": 1e-3}
_JOINS = ("boundary", "BAD boundary", "EDGE boundary")
_EDF_FIELDS = {"label": 16, "transducer": 80, "unit": 8, "low": 8, "high": 8, "min": 8, "max": 8, "filter": 80, "n": 8}


class Edf:
    """An EDF or BDF file, of which only the header and the spans asked for are read.

    MNE and edfio both join the stretches of a paused recording without a word, which would move every later epoch. MNE
    also resamples channels of another rate, and edfio loads the whole of a BDF file (tests/test_library_limits.py).
    """

    events_count_pauses: bool | None = True
    """What the format's own events do, if other tools follow it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with path.open("rb") as file:
            head = file.read(256)
            count, self._record_seconds = int(head[252:].strip(b"\0")), _number(head[244:252])
            if count < 1 or not self._record_seconds > 0:
                raise ValueError("its header lists no signal")
            fields = {name: [file.read(width) for _ in range(count)] for name, width in _EDF_FIELDS.items()}
            low, high, least, most, lengths = (
                np.array([_number(cell) for cell in fields[name]]) for name in ("low", "high", "min", "max", "n")
            )
            self._width = 3 if head[0] == 255 else 2
            self._lengths = lengths.astype(int)
            self._ends = np.cumsum([0, *self._lengths]) * self._width
            self._start = 256 * (count + 1)
            n_records = (path.stat().st_size - self._start) // max(int(self._ends[-1]), 1)
            if n_records < 1 or self._lengths.min() < 1:
                raise ValueError("it holds no samples")
            self.labels = [_text(cell) for cell in fields["label"]]
            self.rates: FloatArray = self._lengths / self._record_seconds
            self.seconds = n_records * self._record_seconds
            self.stretches = self._stretches(file, n_records, interrupted=head[195:197] == b"+D")
        unit = np.array([_MICROVOLTS.get(_text(cell).lower(), 1e6) for cell in fields["unit"]])
        self._gain = unit * (high - low) / np.where(most == least, 1, most - least)
        self._offset = unit * low - least * self._gain

    def _stretches(self, file: BinaryIO, n_records: int, *, interrupted: bool) -> FloatArray:
        """Return when each unbroken stretch begins, in seconds of stored signal and of real time."""
        notes = [place for place, label in enumerate(self.labels) if label[1:] == "DF Annotations"]

        def stamp(record: int) -> float:
            if not notes:
                return np.nan
            file.seek(self._start + record * int(self._ends[-1]) + int(self._ends[notes[0]]))
            found = re.match(rb"[+-][0-9]+\.?[0-9]*(?=\x14)", file.read(40))
            return float(found[0]) if found else np.nan

        # Stamps and a record's length are rounded, so only a jump from one record to the next is a pause.
        slack = min(0.005, self._record_seconds / 2)
        if not interrupted and not stamp(n_records - 1) - stamp(0) > self.seconds - self._record_seconds + slack:
            return np.zeros((1, 2))
        stamps = np.array([stamp(record) for record in range(n_records)])
        pauses = np.diff(stamps) - self._record_seconds
        if not (pauses >= -slack).all():
            raise ValueError("it has pauses, but its records' time stamps are missing or out of order")
        first = np.append(0, np.flatnonzero(pauses > slack) + 1)
        return np.column_stack([first * self._record_seconds, stamps[first] - stamps[0]])

    def read(self, channels: Sequence[int], start: int, stop: int) -> FloatArray:
        """Return microvolts of channels that have the same rate, shape (channel, sample)."""
        length, size = int(self._lengths[channels[0]]), int(self._ends[-1])
        first, last = start // length, -(-stop // length)
        raw = np.fromfile(self._path, np.uint8, (last - first) * size, offset=self._start + first * size)
        records = raw.reshape(last - first, size)
        cells = np.stack([records[:, self._ends[channel] : self._ends[channel + 1]] for channel in channels])
        cells = cells.reshape(len(channels), -1, self._width)[:, start - first * length : stop - first * length]
        digital = cells[..., -2:].view("<i2")[..., 0].astype(float)
        if self._width == 3:
            digital = digital * 256 + cells[..., 0]
        return digital * self._gain[channels, None] + self._offset[channels, None]


class MneFile:
    """A file that MNE reads. Where it marks a join of two stretches, no epoch may cross that."""

    events_count_pauses: bool | None = None

    def __init__(self, path: Path) -> None:
        require_extra("ieeg", "mne")
        import mne

        self._raw = raw = mne.io.read_raw(path, verbose="error")
        rate = raw.info["sfreq"]
        self.labels: list[str] = raw.ch_names
        self.rates = np.full(len(self.labels), rate)
        self.seconds = raw.n_times / rate
        joins = [note["onset"] - raw.first_time for note in raw.annotations if note["description"] in _JOINS]
        self.stretches = np.column_stack([np.unique([0.0, *joins])] * 2)

    def read(self, channels: Sequence[int], start: int, stop: int) -> FloatArray:
        """Return microvolts, shape (channel, sample)."""
        return self._raw.get_data(np.asarray(channels), start, stop, verbose="error") * 1e6


class BrainVision(MneFile):
    """A BrainVision header, with its files of samples and markers."""

    def __init__(self, path: Path) -> None:
        data, *others = brainvision_files(path, "DataFile", ".eeg")
        if others and not filecmp.cmp(data, others[0], shallow=False):
            raise InputError(
                f"{path.name} names the data file {others[0].name}, which differs from {data.name} beside it; "
                "correct its DataFile line"
            )
        with TemporaryDirectory() as folder:  # MNE gets a header that names these samples, and no markers
            Path(folder, "none.vmrk").write_text("Brain Vision Data Exchange Marker File, Version 1.0\n")
            own = f"\nCodepage=UTF-8\nDataFile={data.absolute()}\nMarkerFile=none.vmrk"
            text = re.sub(r"(?mi)^(Codepage|DataFile|MarkerFile) *=.*\n?", "", _header(path))
            text = re.sub(r"(?i)\[Common Infos\]", lambda found: found[0] + own, text, count=1)
            Path(folder, path.name).write_bytes(text.encode())
            super().__init__(Path(folder, path.name))
        rate = self.rates[0]

        markers = brainvision_files(path, "MarkerFile", ".vmrk")[0]
        segments = re.findall(r"(?m)^Mk\d+=New Segment,[^,]*,(\d+),[^,]*,[^,\n]*,?(\d{20})?", _header(markers))
        dates = {max(int(point), 1) - 1: date for point, date in segments}
        dates = dict(sorted(({0: ""} | dates).items()))
        stored = real = np.array(list(dates)) / rate
        if len(dates) > 1 and all(date.strip("0") for date in dates.values()):
            moments = [datetime.strptime(date, "%Y%m%d%H%M%S%f") for date in dates.values()]
            elapsed = np.array([(moment - moments[0]).total_seconds() for moment in moments])
            real = stored + np.maximum.accumulate(elapsed - stored)
        self.stretches = np.column_stack([stored, real])


def brainvision_files(header: Path, key: str, suffix: str) -> list[Path]:
    """Return the file that BIDS puts beside a header, and the one that the header names, if they are there.

    Renaming a recording leaves its old names in the header. A file with a header of its own is another recording's.
    """
    own = header.with_suffix(suffix)
    files = [own] if os.path.lexists(own) else []
    if line := re.search(rf"(?mi)^{key} *= *(.*\S)", _header(header)):
        named = header.parent / PureWindowsPath(line[1].replace("$b", header.stem)).name
        anothers = named.stem != header.stem and named.name.startswith("sub-") and named.with_suffix(".vhdr").exists()
        if named != own and os.path.isfile(named) and not anothers:  # noqa: PTH113 - false for a name too long
            files.append(named)
    return files or [own]


def _header(path: Path) -> str:
    return decode_text(read_bytes(path, _MAX_HEADER_BYTES)) if path.is_file() else ""


def _text(cell: bytes) -> str:
    return cell.decode("latin-1").partition("\0")[0].strip()


def _number(cell: bytes) -> float:
    return float(_text(cell).replace(",", "."))
