"""Mains filters and binned Morlet power. Signals are columns: arrays have the shape (sample, signal)."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from episodica.arrays import Float32Array, FloatArray, IndexArray
from episodica.compiled import compiled
from episodica.errors import InputError

_SIGNAL_BATCH = 64  # keeps one batch's transform in the processor's cache
_RUN = 8  # samples, whose product float64 can hold whatever their unit
_SHORT_WAVELET, _SHORT_BLOCK, _LONGEST_BLOCK = 100, 12, 320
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
    return signals - waves @ (fit @ np.diff(signals, axis=0).astype(np.float32))


@lru_cache(maxsize=8)
def _hum_model(n_samples: int, rate: float, lines: tuple[float, ...], width: float) -> tuple[Float32Array, ...]:
    """Return the waves (sample, wave), and the matrix that fits them to a signal's differences.

    Differences have a flatter spectrum, so that large slow waves do not leak into the fit.
    """
    phase = 2 * np.pi * np.outer(np.arange(n_samples) / rate, lines)
    envelopes = np.polynomial.legendre.legvander(np.linspace(-1, 1, n_samples), math.ceil(width * n_samples / rate))
    waves = (np.hstack([np.cos(phase), np.sin(phase)])[:, :, None] * envelopes[:, None]).reshape(n_samples, -1)
    return waves.astype(np.float32), np.linalg.pinv(np.diff(waves, axis=0)).astype(np.float32)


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
    sizes = np.diff(edges)
    bin_of = np.repeat(np.arange(len(sizes)), sizes)
    operators = [_block_convolution(frequency, rate, cycles) for frequency in frequencies]
    margin = max(analysis.shape[1] for analysis, _ in operators)

    power = np.empty((len(sizes), signals.shape[1], len(frequencies)), np.float32)
    for low in range(0, signals.shape[1], _SIGNAL_BATCH):
        batch = slice(low, low + _SIGNAL_BATCH)
        padded = np.zeros((len(signals) + 2 * margin, signals[:, batch].shape[1]), np.float32)
        padded[margin:-margin] = signals[:, batch]
        for index, (analysis, synthesis) in enumerate(operators):
            digits, twos = _energy_products(padded, margin + edges[0], analysis, synthesis, bin_of)
            with np.errstate(divide="ignore"):
                power[:, batch, index] = (np.log2(digits) + twos) * (np.log10(2) / sizes[:, None]).astype(np.float32)
    return power


@compiled(fastmath={"contract"})
def _energy_products(
    signals: Float32Array, first: int, analysis: Float32Array, synthesis: Float32Array, bin_of: IndexArray
) -> tuple[Float32Array, Float32Array]:
    """Return the product of the power at each bin's samples, as digits and powers of 2, shape (bin, signal).

    So a bin needs only one logarithm. `bin_of` starts at the sample `first`.
    """
    span, n_signals = analysis.shape[1], signals.shape[1]
    digits, twos = np.ones((bin_of[-1] + 1, n_signals)), np.zeros((bin_of[-1] + 1, n_signals), np.int64)
    scores, bits = np.empty((len(analysis), n_signals), np.float32), digits.view(np.int64)
    parts = np.empty((len(synthesis), n_signals), np.float32) if len(synthesis) else scores
    block = len(parts) // 2
    for done in range(len(bin_of)):
        if done % block == 0:
            start = first + done - (span - block) // 2
            np.dot(analysis, signals[start : start + span], scores)
            if len(synthesis):
                np.dot(synthesis, scores, parts)
        own, real, imaginary = np.uint64(bin_of[done]), np.uint64(done % block), np.uint64(done % block + block)
        for i in range(n_signals):
            digits[own, i] *= parts[real, i] * parts[real, i] + parts[imaginary, i] * parts[imaginary, i]
        if done % _RUN == 0 or done + 1 == len(bin_of) or bin_of[done + 1] != bin_of[done]:
            for i in range(n_signals):  # frexp, in a form that vectorises; 0 and NaN stay as they are
                exponent = bits[own, i] >> 52
                shift = exponent - 1023 if 0 < exponent < 2047 else 0
                bits[own, i] -= shift << 52
                twos[own, i] += shift
    return digits.astype(np.float32), twos.astype(np.float32)


@lru_cache(maxsize=256)
def _block_convolution(frequency: float, rate: float, cycles: float) -> tuple[Float32Array, Float32Array]:
    """Factor the convolution of one block of samples as ``synthesis @ analysis``: real parts, then imaginary.

    A wavelet passes a narrow band, so this matrix has a low rank, and two thin products beat an FFT. A short
    wavelet's has not, and gets no `synthesis`.
    """
    wavelet = morlet(frequency, rate, cycles)
    short = len(wavelet) < _SHORT_WAVELET
    block = _SHORT_BLOCK if short else min(round(3 * len(wavelet) ** 0.6), _LONGEST_BLOCK)  # near the least work
    shifts = sliding_window_view(np.pad(wavelet[::-1], block - 1), len(wavelet) + block - 1)[::-1]
    matrix = np.vstack([shifts.real, shifts.imag])
    if short:
        return matrix.astype(np.float32), np.empty((0, 0), np.float32)
    energy, axes = np.linalg.eigh(matrix @ matrix.T)
    synthesis = axes[:, energy > energy[-1] * _RANK_TOLERANCE**2]
    return (synthesis.T @ matrix).astype(np.float32), np.ascontiguousarray(synthesis, dtype=np.float32)
