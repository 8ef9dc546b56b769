"""Log power of bipolar pairs round studied words and before recalls, computed once for each recording."""

import hashlib
import io
import math
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from episodica.arrays import Float32Array, FloatArray
from episodica.errors import InputError
from episodica.files import checksum, write_atomically
from episodica.ieeg import spectral
from episodica.ieeg.recording import Recording, Signal
from episodica.ieeg.settings import PowerSettings
from episodica.runs.provenance import code_version, library_versions

Derivation = tuple[str, ...]
"""The channel that holds a pair, or the two channels whose difference it is."""

_WAVELET_REACH = 4  # SDs of a wavelet's band, beyond which it passes 0.03% of a wave's amplitude
_SIGNALS_AT_ONCE = 256


@dataclass(frozen=True)
class Power:
    """Log10 power. An epoch is NaN throughout if it is not within the recording, and for a pair that is flat in it."""

    encoding: Float32Array
    """Shape (word, pair, frequency): the mean over the word's window."""
    recall: Float32Array
    """Shape (recall, time, pair, frequency)."""
    clean_encoding: Float32Array
    clean_recall: Float32Array
    """The same with the mains and all its harmonics removed. The two above have only the published notch."""


def recording_power(
    recording: Recording,
    signal: Signal,
    pairs: Sequence[Derivation],
    word_samples: Sequence[int],
    recall_samples: Sequence[int],
    settings: PowerSettings,
    cache: Path | None = None,
) -> Power:
    """Return the power of `pairs` at the given samples, from the folder `cache` if it was computed before."""
    mains = mains_frequency(recording, settings)
    stored = None
    if cache is not None:
        files = [checksum(path) for path in recording.signal_files]
        code = (code_version(), library_versions(), version("mne"))
        inputs = (pairs, list(word_samples), list(recall_samples), signal.rate, mains, settings.model_dump())
        key = hashlib.sha256(repr((files, code, inputs)).encode()).hexdigest()
        stored = cache / f"{recording.path.stem}-{key[:20]}.npz"
        try:
            with stored.open("rb") as file, np.load(file) as arrays:
                return Power(**arrays)
        except (OSError, ValueError, EOFError, TypeError, zipfile.BadZipFile):
            pass  # absent or damaged: compute it again

    encoding = _epochs(signal, pairs, word_samples, mains or 0, settings, before_speech=False)
    recall = _epochs(signal, pairs, recall_samples, mains or 0, settings, before_speech=True)
    power = Power(encoding[0, :, 0], recall[0], encoding[1, :, 0], recall[1])
    if stored is not None:
        content = io.BytesIO()
        np.savez(content, **vars(power))
        write_atomically(stored, content.getvalue(), sync=False)
    return power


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


def _epochs(
    signal: Signal,
    pairs: Sequence[Derivation],
    samples: Sequence[int],
    mains: float,
    settings: PowerSettings,
    *,
    before_speech: bool,
) -> Float32Array:
    """Return power (published or clean, epoch, time, pair, frequency)."""
    start, stop, buffer, edges = _window(signal, settings, before_speech=before_speech)
    frequencies, width = np.array(settings.frequencies), settings.notch_width_hz
    reach = frequencies * (1 + _WAVELET_REACH / settings.cycles)
    notches = [mains * multiple for multiple in range(1, settings.notch_harmonics + 1)]
    lines = np.arange(mains, reach.max(), mains).tolist() if notches else []
    hummed = np.flatnonzero((reach > mains) | before_speech)  # mirroring spreads hum over all frequencies

    def mirrored(voltage: FloatArray) -> FloatArray:
        return np.pad(voltage, ((buffer, buffer), (0, 0)), mode="reflect") if before_speech else voltage

    def log_power(voltage: FloatArray, wavelets: FloatArray) -> Float32Array:
        binned = spectral.binned_log_power(voltage, signal.rate, wavelets.tolist(), edges, cycles=settings.cycles)
        return binned if before_speech else binned.mean(axis=0, keepdims=True)

    at = np.asarray(samples, np.int64)
    recorded = np.flatnonzero(is_recorded(signal, at, settings, before_speech=before_speech))
    batch = max(_SIGNALS_AT_ONCE // len(pairs), 1)
    n_times = len(edges) - 1 if before_speech else 1
    power = np.full((2, len(at), n_times, len(pairs), len(frequencies)), np.nan, np.float32)
    for epochs in (recorded[first : first + batch] for first in range(0, len(recorded), batch)):
        voltage = np.vstack([_read_pairs(signal, pairs, int(at[i] + start), int(at[i] + stop)) for i in epochs])
        voltage = np.ascontiguousarray(voltage.T)
        padded = mirrored(voltage)
        notched = spectral.notch(padded, signal.rate, notches, width=width, order=settings.notch_order)
        binned = np.stack([log_power(notched, frequencies)] * 2)
        if lines and len(hummed):
            clean = spectral.remove_hum(voltage - voltage.mean(axis=0), signal.rate, lines, width=width)
            binned[1][..., hummed] = log_power(mirrored(clean), frequencies[hummed])
        binned[:, :, np.ptp(padded[edges[0] : edges[-1]], axis=0) == 0] = np.nan
        power[:, epochs] = binned.reshape(2, n_times, len(epochs), len(pairs), -1).swapaxes(1, 2)
    return power


def _read_pairs(signal: Signal, pairs: Sequence[Derivation], start: int, stop: int) -> NDArray[np.float64]:
    needed = {name for pair in pairs for name in pair}
    channels = [index for index, name in enumerate(signal.names) if name in needed]
    voltage = dict(zip((signal.names[index] for index in channels), signal.read(channels, start, stop), strict=True))
    return np.array([voltage[pair[0]] - voltage[pair[1]] if len(pair) == 2 else voltage[pair[0]] for pair in pairs])
