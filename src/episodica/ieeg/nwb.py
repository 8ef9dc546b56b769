"""Voltage in a Neurodata Without Borders file."""

import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from episodica.arrays import FloatArray
from episodica.errors import InputError, require_extra
from episodica.ieeg.names import match_names

_NAME_COLUMNS = ("label", "name", "channel_name", "electrode_name", "channel_label", "channel")


class Nwb:
    """The ElectricalSeries that fits the BIDS files: by its channels' names, then its rate, then by being raw data.

    NWB has no standard column of names. Without one, the channels are `listed`, which BIDS puts in the file's order.
    """

    events_count_pauses: bool | None = True

    def __init__(self, path: Path, listed: Sequence[str], stated_rate: float | None) -> None:
        require_extra("nwb", "pynwb")
        from pynwb import NWBHDF5IO
        from pynwb.ecephys import ElectricalSeries, SpikeEventSeries

        file = NWBHDF5IO(path, "r")
        weakref.finalize(self, file.close)
        content = file.read()
        found = [own for own in content.objects.values() if isinstance(own, ElectricalSeries)]
        found = [own for own in found if not isinstance(own, SpikeEventSeries) and len(own.data.shape) == 2]
        if not found:
            raise InputError(f"{path.name} holds no ElectricalSeries of continuous voltage")

        def fit(series: Any) -> tuple[int, bool, bool]:
            at_rate = bool(stated_rate and series.rate and abs(series.rate / stated_rate - 1) < 0.01)
            return len(match_names(listed, _labels(series, listed))), at_rate, series.parent is content

        series, *others = sorted(found, key=fit, reverse=True)
        if alike := [own.name for own in others if fit(own) == fit(series)]:
            names = ", ".join(sorted([series.name, *alike]))
            raise InputError(f"{path.name} holds several series that fit channels.tsv equally well: {names}")
        self.labels, self._data = _labels(series, listed), series.data
        if len(self.labels) != self._data.shape[1]:
            raise InputError(
                f"{path.name} has {self._data.shape[1]} channels, and no name for each: give its table of electrodes "
                "a column label, or list them all, in order, in channels.tsv"
            )
        self.stretches: FloatArray
        rate, self.stretches = (series.rate, np.zeros((1, 2))) if series.rate else _pace(series.timestamps[:])
        self.rates = np.full(len(self.labels), float(rate))
        self.seconds = len(self._data) / rate
        each = np.ones(len(self.labels)) if series.channel_conversion is None else series.channel_conversion[:]
        self._gain, self._offset = 1e6 * series.conversion * np.asarray(each, float), 1e6 * series.offset

    def read(self, channels: Sequence[int], start: int, stop: int) -> FloatArray:
        """Return microvolts, shape (channel, sample)."""
        return self._data[start:stop].T[channels] * self._gain[channels, None] + self._offset


def _labels(series: Any, listed: Sequence[str]) -> list[str]:
    table, rows = series.electrodes.table, series.electrodes.data[:]
    columns = {name: np.asarray(table[name].data[:1]).dtype.kind for name in table.colnames if name != "group"}
    texts = {name: list(table[name].data[:]) for name, kind in columns.items() if kind in "OSU"}
    texts = {name: [_text(cells[row]) for row in rows] for name, cells in texts.items()}
    named = [cells for name, cells in texts.items() if name.lower() in _NAME_COLUMNS or match_names(listed, cells)]
    return max(named, key=lambda cells: len(match_names(listed, cells)), default=list(listed))


def _text(cell: object) -> str:
    return cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)


def _pace(stamps: FloatArray) -> tuple[float, FloatArray]:
    """Return the rate, and when each unbroken stretch begins, in seconds of stored signal and of real time."""
    steps = np.diff(stamps)
    pauses = steps > np.median(steps) + max(0.005, np.median(steps) / 2)
    if (steps < 0).any():
        raise ValueError("its time stamps are out of order")
    rate, first = round(1 / steps[~pauses].mean(), 6), np.append(0, np.flatnonzero(pauses) + 1)
    return rate, np.column_stack([first / rate, stamps[first] - stamps[0]])
