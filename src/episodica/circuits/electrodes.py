"""Simulated electrodes, which give a layer the shape that a patient's network has: sites with several channels each."""

from collections.abc import Mapping, Sequence

import numpy as np

from episodica.arrays import Float32Array as Floats
from episodica.circuits.procedures import ElectrodeSettings
from episodica.errors import InputError
from episodica.leabra import TEST, NetworkSpec, Probe, Recording, TrialKind
from episodica.leabra.weights import stream

Signals = dict[str, Floats]


class Electrodes:
    """Records chosen layers. A word at study is the mean of the phases' ends; an attempt is a time course."""

    def __init__(
        self,
        spec: NetworkSpec,
        layers: Sequence[str],
        settings: ElectrodeSettings,
        seed: np.random.SeedSequence,
        attempt: TrialKind = TEST,
    ) -> None:
        self._shape, self._bin = (settings.sites, settings.channels), settings.bin_ms
        phases = attempt.lengths(spec)
        self._response = sum(phases[:-1] or phases)  # the word is read at the end of the minus phase
        if layers and self._bin > self._response:
            raise InputError(f"electrodes.bin_ms is {self._bin}, but an attempt at recall takes {self._response} ms.")
        self.times_ms = self._bin * np.arange(1 - self._response // self._bin, 1)
        """The end of each bin, from the moment at which the word is read."""
        self.study_probes = tuple(Probe(layer=name, variable="act", every="quarter") for name in layers)
        self.recall_probes = tuple(probe.replace(every="cycle") for probe in self.study_probes)
        self._pickup: Signals = {}
        count = settings.sites * settings.channels
        for name in layers:
            units = spec.layer(name).size
            if spec.layer(name).off:
                raise InputError(f"{name} is off, so there is nothing to record. Leave it out of `layers`.")
            if units < count:
                raise InputError(f"{name} has {units} units, too few for {count} channels. Use fewer electrodes.sites.")
            channel = stream(seed, f"electrodes/{name}").permutation(units) % count
            self._pickup[name] = (channel[:, None] == np.arange(count)).astype(np.float32)

    def _pick_up(self, name: str, activity: Floats) -> Floats:
        return (activity @ self._pickup[name]).reshape(len(activity), *self._shape)

    def at_study(self, recording: Recording, words: int) -> Signals:
        """Return (word, site, channel) for the first trials of a recording."""
        return {
            p.layer: self._pick_up(p.layer, recording.array(p.name)[:words].mean(axis=1)) for p in self.study_probes
        }

    def before_recall(self, recording: Recording) -> Signals:
        """Return (time, site, channel) for one attempt."""
        times, signals = len(self.times_ms), {}
        for probe in self.recall_probes:
            window = recording.array(probe.name)[0, self._response - times * self._bin : self._response]
            signals[probe.layer] = self._pick_up(probe.layer, window.reshape(times, self._bin, -1).mean(axis=1))
        return signals

    def gathered(
        self, lists: Sequence[Mapping[str, Floats]], recalls: Sequence[Mapping[str, Floats]]
    ) -> tuple[Signals, Signals]:
        """Join the lists' signals, and stack those of the recalls, of which there may be none."""
        shape = (len(recalls), len(self.times_ms), *self._shape)
        study = {name: np.concatenate([signals[name] for signals in lists]) for name in self._pickup}
        return study, {name: np.array([one[name] for one in recalls], np.float32).reshape(shape) for name in study}
