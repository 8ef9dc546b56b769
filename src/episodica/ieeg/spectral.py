"""Mains filters and binned Morlet power. Signals are columns: arrays have the shape (sample, signal)."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.sparse import csr_array

from episodica.arrays import Float32Array, FloatArray
from episodica.compiled import compiled
from episodica.errors import InputError

_SIGNAL_BATCH = 64  # keeps one batch's transform in the processor's cache
_LONGEST_BLOCK = 320
_RANK_TOLERANCE = 3e-6  # no more than cutting the wavelet at 5 SD lets through


def notch(
    signals: FloatArray, rate: float, centres: Sequence[float], *, width: float = 2.0, order: int = 4
) -> FloatArray:
    """Remove the mean and a band round each centre (Hz) with a Butterworth band-stop, forwards and backwards.

    The ends are treated as in `scipy.signal.sosfiltfilt`, which takes one signal at a time and is ten times slower.
    Bands that reach the Nyquist frequency are skipped.
    """
    centred = signals - signals.mean(axis=0)
    bands = tuple((centre - width / 2, centre + width / 2) for centre in centres if centre + width / 2 < rate / 2)
    if not bands:
        return centred
    sections, steady_state = _band_stops(rate, bands, order)
    pad = min(3 * (2 * len(sections) + 1), len(signals) - 1)
    padded = np.ascontiguousarray(np.pad(centred, ((pad, pad), (0, 0)), mode="reflect", reflect_type="odd"))
    _filter_both_ways(padded, sections, steady_state)
    return padded[pad : pad + len(signals)]


@lru_cache
def _band_stops(rate: float, bands: tuple[tuple[float, float], ...], order: int) -> tuple[FloatArray, FloatArray]:
    from scipy.signal import butter, sosfilt_zi

    sections = np.vstack([butter(order, band, "bandstop", fs=rate, output="sos") for band in bands])
    return sections, sosfilt_zi(sections)


@compiled(fastmath={"contract"})
def _filter_both_ways(signals: FloatArray, sections: FloatArray, steady_state: FloatArray) -> None:
    n_samples, n_signals = signals.shape
    state = np.empty((len(sections), 2, n_signals))
    for first, stop, step in ((0, n_samples, 1), (n_samples - 1, -1, -1)):
        for section in range(len(sections)):
            for i in range(n_signals):
                state[section, 0, i] = steady_state[section, 0] * signals[first, i]
                state[section, 1, i] = steady_state[section, 1] * signals[first, i]
        for sample in range(first, stop, step):
            row = signals[sample]
            for section in range(len(sections)):
                b0, b1, b2 = sections[section, 0], sections[section, 1], sections[section, 2]
                a1, a2 = sections[section, 4], sections[section, 5]
                near, far = state[section, 0], state[section, 1]
                for i in range(n_signals):
                    x = row[i]
                    y = b0 * x + near[i]
                    near[i] = b1 * x - a1 * y + far[i]
                    far[i] = b2 * x - a2 * y
                    row[i] = y


def remove_hum(signals: FloatArray, rate: float, lines: Sequence[float], *, width: float = 2.0) -> FloatArray:
    """Subtract a sinusoid at each of `lines` (Hz), whose amplitude and phase may wander within `width` Hz.

    A band-stop needs seconds to settle, and mirroring breaks the hum's phase. This least-squares fit needs no signal
    beyond a short window. Lines that reach the Nyquist frequency are skipped.
    """
    waves, fit = _hum_model(len(signals), rate, tuple(line for line in lines if line + width / 2 < rate / 2), width)
    return signals - waves @ (fit @ np.diff(signals, axis=0))


@lru_cache(maxsize=8)
def _hum_model(n_samples: int, rate: float, lines: tuple[float, ...], width: float) -> tuple[FloatArray, FloatArray]:
    """Return the waves (sample, wave), and the matrix that fits them to a signal's differences.

    Differences have a flatter spectrum, so that large slow waves do not leak into the fit.
    """
    phase = 2 * np.pi * np.outer(np.arange(n_samples) / rate, lines)
    envelopes = np.polynomial.legendre.legvander(np.linspace(-1, 1, n_samples), math.ceil(width * n_samples / rate))
    waves = (np.hstack([np.cos(phase), np.sin(phase)])[:, :, None] * envelopes[:, None]).reshape(n_samples, -1)
    return waves, np.linalg.pinv(np.diff(waves, axis=0))


def morlet(frequency: float, rate: float, cycles: float) -> NDArray[np.complex128]:
    """Return a zero-mean Morlet wavelet of temporal SD ``cycles / (2 pi f)``, out to 5 SD, scaled as MNE's."""
    sd = cycles / (2 * np.pi * frequency)
    reach = int(np.ceil(5 * sd * rate)) - 1
    time = np.arange(-reach, reach + 1) / rate
    wavelet = (np.exp(2j * np.pi * frequency * time) - np.exp(-(cycles**2) / 2)) * np.exp(-0.5 * (time / sd) ** 2)
    return wavelet * np.sqrt(2) / np.linalg.norm(wavelet)


def require_rate(rate: float, frequencies: Sequence[float]) -> None:
    """Stop unless a recording at this rate holds the frequencies."""
    if max(frequencies) >= rate / 2:
        raise InputError(
            f"{max(frequencies):g} Hz is not below the Nyquist frequency of a {rate:g} Hz recording. "
            "Choose lower frequencies."
        )


def binned_log_power(
    signals: NDArray[np.floating],
    rate: float,
    frequencies: Sequence[float],
    edges: Sequence[int],
    *,
    cycles: float = 5.0,
) -> Float32Array:
    """Return log10 Morlet power at the full rate, averaged in bins: shape (bin, signal, frequency).

    Bin k holds the samples from ``edges[k]`` up to ``edges[k + 1]``. The signal is 0 beyond its ends.
    A flat signal gives minus infinity.
    """
    require_rate(rate, frequencies)
    first, length = edges[0], edges[-1] - edges[0]
    sizes = np.diff(edges)
    bin_means = csr_array(
        (np.repeat(1 / sizes, sizes).astype(np.float32), np.arange(length), np.asarray(edges) - first)
    )
    operators = [_block_convolution(frequency, rate, cycles) for frequency in frequencies]
    margin = max(analysis.shape[1] for analysis, _ in operators)

    power = np.empty((len(sizes), signals.shape[1], len(frequencies)), np.float32)
    n_batches = max(signals.shape[1] // _SIGNAL_BATCH, 1)
    for low, high in pairwise(np.linspace(0, signals.shape[1], n_batches + 1).astype(int)):
        padded = np.zeros((len(signals) + 2 * margin, high - low), np.float32)
        padded[margin:-margin] = signals[:, low:high]
        for index, (analysis, synthesis) in enumerate(operators):
            block, span = len(synthesis) // 2, analysis.shape[1]
            start = margin + first - (span - block) // 2
            windows = sliding_window_view(padded[start:], span, axis=0)[:length:block].swapaxes(1, 2)
            parts = (synthesis @ (analysis @ windows)).reshape(len(windows), 2, -1)
            energy = np.einsum("bps,bps->bs", parts, parts).reshape(-1, high - low)[:length]
            with np.errstate(divide="ignore"):
                power[:, low:high, index] = bin_means @ np.log(energy, out=energy)
    power /= np.log(10, dtype=np.float32)
    return power


@lru_cache(maxsize=256)
def _block_convolution(frequency: float, rate: float, cycles: float) -> tuple[Float32Array, Float32Array]:
    """Factor the convolution of one block of samples as ``synthesis @ analysis``: real parts, then imaginary.

    A wavelet passes a narrow band, so this matrix has a low rank, and two thin products beat an FFT.
    """
    wavelet = morlet(frequency, rate, cycles)
    block = min(round(3 * len(wavelet) ** 0.6), _LONGEST_BLOCK)  # near the fewest operations per sample
    shifts = sliding_window_view(np.pad(wavelet[::-1], block - 1), len(wavelet) + block - 1)[::-1]
    matrix = np.vstack([shifts.real, shifts.imag])
    energy, axes = np.linalg.eigh(matrix @ matrix.T)
    synthesis = axes[:, energy > energy[-1] * _RANK_TOLERANCE**2]
    return (synthesis.T @ matrix).astype(np.float32), np.ascontiguousarray(synthesis, dtype=np.float32)
