"""Log power or voltage of bipolar pairs round studied words and before recalls, computed once for each recording."""

import hashlib
import io
import math
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from episodica.arrays import Float32Array, FloatArray, IndexArray
from episodica.errors import InputError
from episodica.files import checksum, write_atomically
from episodica.ieeg import spectral
from episodica.ieeg.artefacts import N_MEASURES, STUCK, measure
from episodica.ieeg.recording import Recording, Signal
from episodica.ieeg.settings import PowerSettings
from episodica.runs.provenance import code_version, library_versions

Derivation = tuple[str, ...]
"""The channel that holds a pair, or the two channels whose difference it is."""
Form = Literal["power", "voltage", "published"]
"""Power or voltage at each of `course_times`, or else power as Kragel et al. took it: one mean for a studied word, each
bin before a recall, and a second version with only their notch."""

_WAVELET_REACH = 4  # SDs of a wavelet's band, beyond which it passes 0.03% of a wave's amplitude
_SIGNALS_AT_ONCE = 128
_WATCHED_SECONDS = 0.3  # either side of a studied word's window, from where an artefact reaches the slow wavelets
_BASELINE_SECONDS = 0.2


@dataclass(frozen=True)
class Power:
    """Log10 power or microvolts, in the shape (version, epoch, time, pair, feature).

    The first version is without the mains and all its harmonics. An epoch is NaN throughout if it is not within the
    recording, and for a pair that is flat in it.
    """

    encoding: Float32Array
    recall: Float32Array
    encoding_measures: Float32Array
    recall_measures: Float32Array
    """What `artefacts.measure` makes of the voltage."""


def recording_power(
    recording: Recording,
    signal: Signal,
    pairs: Sequence[Derivation],
    word_samples: Sequence[int],
    recall_samples: Sequence[int],
    settings: PowerSettings,
    cache: Path | None = None,
    form: Form = "published",
    checksums: Mapping[Path, str] | None = None,
) -> Power:
    """Return the features of `pairs` at the given samples, from the folder `cache` if they were computed before.

    The `checksums` that are known already save reading the recording once more.
    """
    mains = mains_frequency(recording, settings) or 0

    def compute() -> Power:
        (encoding, at_study), (recall, at_recall) = (
            _features(_Cutter(signal, pairs, mains, settings, before_speech=spoken), samples, form)
            for spoken, samples in [(False, word_samples), (True, recall_samples)]
        )
        return Power(encoding, recall, at_study, at_recall)

    inputs = (pairs, list(word_samples), list(recall_samples), signal.rate, mains, settings.model_dump(), form)
    if cache is None:
        return compute()
    files = [(checksums or {}).get(path) or checksum(path) for path in recording.signal_files]
    return _cached(compute, recording, (files, inputs), cache)


def course_times(settings: PowerSettings, *, before_speech: bool, voltage: bool) -> FloatArray:
    """Return the centre of each point of a time course, in ms from its event."""
    at_study = np.arange(*settings.encoding_ms, settings.bin_ms) + settings.bin_ms / 2
    centres = np.array(settings.recall_times) if before_speech else at_study
    return _pooled(centres, 1 if voltage else settings.course_bins)


def _pooled(bins: NDArray[Any], size: int) -> NDArray[Any]:
    """Average runs of bins. Those left over at the start go, so that the times stay evenly spaced."""
    size = min(size, len(bins))
    return bins[len(bins) % size :].reshape(-1, size, *bins.shape[1:]).mean(axis=1)


def _cached(compute: Callable[[], Power], recording: Recording, inputs: object, cache: Path) -> Power:
    code = (code_version(), library_versions(), version("mne"))
    key = hashlib.sha256(repr((code, inputs)).encode()).hexdigest()
    stored = cache / f"{recording.path.stem}-{key[:20]}.npz"
    try:
        with stored.open("rb") as file, np.load(file) as arrays:
            return Power(**arrays)
    except (OSError, ValueError, EOFError, TypeError, zipfile.BadZipFile):
        pass  # absent or damaged: compute it again
    made, content = compute(), io.BytesIO()
    np.savez(content, **vars(made))
    write_atomically(stored, content.getvalue(), sync=False)
    return made


def mains_frequency(recording: Recording, settings: PowerSettings) -> float | None:
    """Return the frequency to filter out, or stop if one is needed and nothing gives it."""
    mains = settings.mains_hz or recording.mains
    if mains is None and settings.notch_harmonics:
        raise InputError("the sidecar gives no PowerLineFrequency; set power.mains_hz")
    return mains


def is_recorded(
    signal: Signal, samples: NDArray[np.int64], settings: PowerSettings, *, before_speech: bool
) -> NDArray[np.bool_]:
    """Tell which events' epochs the recording holds. Stop if its rate is too low for the settings."""
    start, stop, _, _ = _window(signal, settings, before_speech=before_speech)
    return (samples >= 0) & signal.holds(samples + start, samples + stop)


def _window(signal: Signal, settings: PowerSettings, *, before_speech: bool) -> tuple[int, int, int, list[int]]:
    """Return the span to read round an event, the buffer's length, and the bins' edges in the buffered epoch."""
    spectral.require_rate(signal.rate, settings.frequencies)

    def first_sample_from(ms: float) -> int:
        return math.ceil(round(ms * signal.rate / 1000, 6))

    buffer = first_sample_from(settings.buffer_ms)
    if before_speech:
        # Speech and its preparation must not leak in: only the window is read, and it is mirrored before filtering.
        start, stop = first_sample_from(settings.recall_ms[0]), 1 - first_sample_from(-settings.recall_ms[1])
        edges = [start, *(first_sample_from(ms - settings.bin_ms / 2) for ms in settings.recall_times[1:]), stop]
    else:
        begin, end = settings.encoding_ms
        edges = [first_sample_from(ms) for ms in range(begin, end + 1, settings.bin_ms)]
        start, stop = edges[0] - buffer, edges[-1] + buffer
    if min(np.diff(edges)) < 1:
        raise InputError(f"a rate of {signal.rate:g} Hz is too low for bins of {settings.bin_ms} ms")
    return start, stop, buffer, [edge - edges[0] + buffer for edge in edges]


class _Cutter:
    """Reads the epochs of one phase, a few at a time, and filters them. Signals are columns."""

    def __init__(
        self, signal: Signal, pairs: Sequence[Derivation], mains: float, settings: PowerSettings, *, before_speech: bool
    ) -> None:
        self.signal, self.pairs, self.settings, self.before_speech = signal, pairs, settings, before_speech
        self.start, self.stop, self.buffer, self.edges = _window(signal, settings, before_speech=before_speech)
        self.frequencies = np.array(settings.frequencies)
        reach = self.frequencies * (1 + _WAVELET_REACH / settings.cycles)
        self.notches = [mains * multiple for multiple in range(1, settings.notch_harmonics + 1)]
        self.lines = np.arange(mains, reach.max(), mains).tolist() if self.notches else []
        self.hummed = np.flatnonzero((reach > mains) | before_speech)  # mirroring spreads hum over all frequencies

    def batches(self, samples: Sequence[int], measures: Float32Array) -> Iterator[tuple[IndexArray, FloatArray]]:
        """Yield some epochs' numbers and their voltage (sample, epoch and pair), and fill in their `measures`."""
        at, signal = np.asarray(samples, np.int64), self.signal
        recorded = np.flatnonzero(is_recorded(signal, at, self.settings, before_speech=self.before_speech))
        needed = {name for pair in self.pairs for name in pair}
        channels = [index for index, name in enumerate(signal.names) if name in needed]
        row = {signal.names[index]: place for place, index in enumerate(channels)}
        first, last = (np.array([row[pair[end]] for pair in self.pairs]) for end in (0, -1))
        built = np.flatnonzero([len(pair) == 2 for pair in self.pairs])
        unwatched = 0 if self.before_speech else max(self.buffer - round(_WATCHED_SECONDS * signal.rate), 0)
        watched = slice(unwatched, self.stop - self.start - unwatched)
        batch = max(_SIGNALS_AT_ONCE // len(self.pairs), 1)
        for epochs in (recorded[begin : begin + batch] for begin in range(0, len(recorded), batch)):
            stored = np.stack([signal.read(channels, int(at[i] + self.start), int(at[i] + self.stop)) for i in epochs])
            voltage = stored[:, first]
            voltage[:, built] -= stored[:, last[built]]
            own = measure(voltage[..., watched])
            if len(built):  # subtracting a neighbour would hide that a contact is stuck
                stuck = measure(stored[..., watched])[..., STUCK]
                own[..., STUCK] = np.maximum(stuck[:, first], stuck[:, last])
            measures[epochs] = own
            yield epochs, np.ascontiguousarray(voltage.reshape(-1, voltage.shape[2]).T)

    def mirrored(self, voltage: FloatArray) -> FloatArray:
        return voltage[np.pad(np.arange(len(voltage)), self.buffer, mode="reflect")] if self.before_speech else voltage

    def without_hum(self, voltage: FloatArray) -> FloatArray:
        centred, width = voltage - voltage.mean(axis=0), self.settings.notch_width_hz
        return self.mirrored(
            spectral.remove_hum(centred, self.signal.rate, self.lines, width=width) if self.lines else centred
        )

    def log_power(self, voltage: FloatArray, frequencies: FloatArray) -> Float32Array:
        rate, cycles = self.signal.rate, self.settings.cycles
        return spectral.binned_log_power(voltage, rate, frequencies.tolist(), self.edges, cycles=cycles)

    def versions(self, voltage: FloatArray, form: Form) -> NDArray[Any]:
        """Return the features (version, time, signal, feature). Voltage is relative to that before the bins."""
        settings, edges = self.settings, np.array(self.edges)
        if form == "power":
            return _pooled(self.log_power(self.without_hum(voltage), self.frequencies), settings.course_bins)[None]
        if form == "voltage":
            clean, first = self.without_hum(voltage), edges[0]
            means = np.add.reduceat(clean[: edges[-1]], edges[:-1]) / np.diff(edges)[:, None]
            baseline = clean[max(first - round(_BASELINE_SECONDS * self.signal.rate), 0) : first or None].mean(axis=0)
            return (means - baseline)[None, ..., None]
        padded, width = self.mirrored(voltage), settings.notch_width_hz
        notched = spectral.notch(padded, self.signal.rate, self.notches, width=width, order=settings.notch_order)
        both = np.stack([self.log_power(notched, self.frequencies)] * 2)
        if self.lines and len(self.hummed):
            both[0][..., self.hummed] = self.log_power(self.without_hum(voltage), self.frequencies[self.hummed])
        both[:, :, np.ptp(padded[edges[0] : edges[-1]], axis=0) == 0] = np.nan
        return both if self.before_speech else both.mean(axis=1, keepdims=True)


def _features(cut: _Cutter, samples: Sequence[int], form: Form) -> tuple[Float32Array, Float32Array]:
    """Return the values (version, epoch, time, pair, feature), and the measures of the voltage."""
    n_pairs, n_features = len(cut.pairs), 1 if form == "voltage" else len(cut.frequencies)
    n_versions, n_times = 2, len(cut.edges) - 1 if cut.before_speech else 1
    if form != "published":
        n_versions = 1
        n_times = len(course_times(cut.settings, before_speech=cut.before_speech, voltage=form == "voltage"))
    values = np.full((n_versions, len(samples), n_times, n_pairs, n_features), np.nan, np.float32)
    measures = np.full((len(samples), n_pairs, N_MEASURES), np.nan, np.float32)
    for epochs, voltage in cut.batches(samples, measures):
        values[:, epochs] = (
            cut.versions(voltage, form).reshape(n_versions, n_times, -1, n_pairs, n_features).swapaxes(1, 2)
        )
    return values, measures
