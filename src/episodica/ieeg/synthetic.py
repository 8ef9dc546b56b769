"""Synthetic electrodes and voltage. Effects are planted as changes in the amplitude of four bands of 1/f noise."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import fft

from episodica.arrays import FloatArray
from episodica.ieeg.atlas import assign_networks, cortex, network_vertices
from episodica.ieeg.settings import Effect, NetworkSettings

BAND_EDGES_HZ = (0.0, 12.0, 40.0, 75.0, np.inf)
WORD_SECONDS = 1.6
CONTENT_WINDOW = (-1.0, 0.0)
CONTEXT_WINDOW = (-0.6, -0.4)
ECHO_SECONDS = (2.0, 5.0)  # patients differ within this range
_GAIN_RATE = 100  # amplitudes change in steps of 10 ms
_CONTACT_SPACING_MM = 5.0


@dataclass(frozen=True)
class Planted:
    """What one network of one patient carries: SDs of the change in log amplitude, across its pairs and bands."""

    category_at_study: float = 0
    category_before_recall: float = 0
    position_at_study: float = 0
    position_before_recall: float = 0
    coupling: float = 0
    """Of the lowest band, shared by the network's pairs and new for each word."""
    list_drift: float = 0
    """Constant from a list's first word to its last recall."""
    category_echo: float = 0
    position_echo: float = 0
    """From the start of each spoken word, repeats and intrusions from earlier lists included."""
    recall_drift: float = 0
    """Towards the pattern of late positions, for each 10 s of the recall period."""

    @classmethod
    def of(cls, effect: Effect, network: str, strength: float) -> Self:
        at_study = {"category_at_study": 0.024 if network == "PM" else 0.035, "position_at_study": 0.04}
        before = {"category_before_recall": 0.055, "position_before_recall": 0.14}
        echo, drift = {"category_echo": 0.25, "position_echo": 0.25}, {"recall_drift": 0.15}
        sizes: dict[str, dict[str, float]] = {
            "paper": at_study | (before if network == "PM" else {"category_before_recall": 0.1}) | {"coupling": 0.06},
            "none": {},
            "drift": {"list_drift": 0.045},
            "echo": at_study | echo,
            "recall-drift": at_study | drift,
            "confounds": at_study | echo | drift,
        }
        return cls(**{name: round(size * strength, 4) for name, size in sizes[effect].items() if network})


def place_electrodes(pair_counts: dict[str, int], rng: np.random.Generator) -> pd.DataFrame:
    """Return contacts (name, x, y, z, group, network) on short straight leads whose pairs all lie in the network.

    The network "" stands for the rest of the cortex.
    """
    settings = NetworkSettings()
    rows: list[tuple[object, ...]] = []
    for network, n_pairs in pair_counts.items():
        targets = network_vertices(settings.areas[network]) if network else cortex().vertices
        for lead in np.array_split(np.arange(n_pairs), max(n_pairs // 2, 1)):
            while True:
                direction = rng.normal(size=3)
                steps = (np.arange(len(lead) + 1) - len(lead) / 2) * _CONTACT_SPACING_MM
                contacts = (rng.choice(targets) + np.outer(steps, direction / np.linalg.norm(direction))).round(2)
                if (assign_networks((contacts[1:] + contacts[:-1]) / 2, settings)["network"] == network).all():
                    break
            number = len({row[4] for row in rows})
            group = ("L" if contacts[:, 0].mean() < 0 else "R") + chr(65 + number // 26) + chr(65 + number % 26)
            rows += [(f"{group}{i}", *point, group, network) for i, point in enumerate(contacts, start=1)]
    return pd.DataFrame(rows, columns=["name", "x", "y", "z", "group", "network"])


def pair_voltages(
    networks: list[str],
    planted: dict[str, Planted],
    events: pd.DataFrame,
    n_samples: int,
    rate: float,
    mains: float,
    pattern_seed: int,
    rng: np.random.Generator,
) -> Iterator[NDArray[np.float32]]:
    """Yield the voltage of each pair in turn, in microvolts.

    `events` has a row for each studied word and each time that one is said: `studied` and `in_list` (booleans),
    `seconds` on the recording's clock, `response_time`, `list`, `position` (from -1 to 1) and `category` (an index
    below 64). A pair's patterns come from `pattern_seed`, so that they are the same in every session.
    """
    patterns = np.random.default_rng(pattern_seed)
    n_fft = fft.next_fast_len(n_samples, real=True)
    frequency = fft.rfftfreq(n_fft, 1 / rate)
    amplitude = (np.hypot(frequency, 1) ** -patterns.uniform(0.5, 1.0)).astype(np.float32)
    amplitude *= n_fft / 2 / np.linalg.norm(amplitude)  # for a background of SD 1
    bounds = np.searchsorted(frequency, BAND_EDGES_HZ)
    step = (np.arange(n_samples) * (_GAIN_RATE / rate)).astype(np.intp)
    phase = 2 * np.pi * mains * np.arange(n_samples) / rate
    hum = (np.sin(phase) + 0.05 * np.sin(2 * phase) + 0.1 * np.sin(3 * phase)).astype(np.float32)
    shared = {network: rng.normal(size=len(events)) for network in planted}

    echo_seconds = np.random.default_rng([pattern_seed, 1]).uniform(*ECHO_SECONDS)

    for network in networks:
        log_gain = _log_gain(planted[network], events, shared[network], echo_seconds, step[-1] + 1, patterns, rng)
        voltage = hum * np.float32(rng.uniform(0.1, 0.6))
        for band, gain in enumerate(np.exp(log_gain)):
            low, high = bounds[band : band + 2]
            spectrum = np.zeros(len(frequency), np.complex64)
            spectrum[low:high] = (
                rng.standard_normal(2 * (high - low), np.float32).view(np.complex64) * amplitude[low:high]
            )
            voltage += fft.irfft(spectrum, n_fft)[:n_samples] * gain[step]
        yield voltage * np.float32(patterns.uniform(20, 80))


def _log_gain(
    planted: Planted,
    events: pd.DataFrame,
    shared: FloatArray,
    echo_seconds: float,
    n_steps: int,
    patterns: np.random.Generator,
    rng: np.random.Generator,
) -> NDArray[np.float32]:
    """Return one pair's log amplitude, shape (band, step)."""
    n_bands = len(BAND_EDGES_HZ) - 1
    content = patterns.normal(size=(64, n_bands))[events["category"]]
    late = patterns.normal(size=n_bands)
    context = np.outer(events["position"], late)
    studied, seconds = events["studied"].to_numpy(), events["seconds"].to_numpy()
    at_study = planted.category_at_study * content + planted.position_at_study * context
    at_study += 0.04 * rng.normal(size=at_study.shape)  # words differ in every condition
    at_study[:, 0] += planted.coupling * shared
    lists = events.groupby("list")["seconds"].agg(["min", "max"]).to_numpy() + np.array([-1.5, WORD_SECONDS + 1])
    recalled = ~studied & events["in_list"].to_numpy()
    echo = planted.category_echo * content + planted.position_echo * context

    changes = np.zeros((n_steps + 1, n_bands))
    for spans, size in [
        (np.add.outer(seconds[studied], (0, WORD_SECONDS)), at_study[studied]),
        (np.add.outer(seconds[recalled], CONTENT_WINDOW), planted.category_before_recall * content[recalled]),
        (np.add.outer(seconds[recalled], CONTEXT_WINDOW), planted.position_before_recall * context[recalled]),
        (np.add.outer(seconds[~studied], (0, echo_seconds)), echo[~studied]),
        (lists, planted.list_drift * rng.normal(size=(len(lists), n_bands))),
    ]:
        start, stop = (spans * _GAIN_RATE).round().astype(np.intp).clip(0, n_steps).T
        np.add.at(changes, start, size)
        np.add.at(changes, stop, -size)
    log_gain = changes.cumsum(axis=0)
    for last in events[~studied].groupby("list").tail(1).itertuples():
        start, stop = (round(time * _GAIN_RATE) for time in (last.seconds - last.response_time, last.seconds))
        log_gain[start:stop] += np.outer(np.arange(stop - start) / (10 * _GAIN_RATE), planted.recall_drift * late)
    return np.ascontiguousarray(log_gain.T, np.float32)
