"""What a design says about its patterns, read and checked once for all subjects."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from episodica.arrays import Float32Array as Floats
from episodica.arrays import FloatArray
from episodica.circuits.block import Pair, column_named, plain_label
from episodica.circuits.contract import CircuitSpec, Stimulus
from episodica.circuits.pairs import emergent_items, is_option, numbers_in
from episodica.errors import InputError, unknown_name
from episodica.leabra.patterns import fit_patterns
from episodica.tables import read_matrix

Patterns = Mapping[str, Mapping[str, Floats]]
"""By part and label, a pattern of the shape (pools, units)."""


class Sources:
    """By part and label: the `patterns` that are given, the `vectors` that patterns follow, and the `copies`."""

    def __init__(
        self, circuit: CircuitSpec, pairs: Sequence[Pair], stimuli: Mapping[str, Stimulus], patterns: Patterns
    ) -> None:
        self._circuit, self._pairs, self.patterns = circuit, pairs, dict(patterns)
        self.stimuli = dict.fromkeys(circuit.parts, Stimulus())
        self.vectors: dict[str, dict[str, FloatArray]] = {}
        self.copies: dict[str, dict[str, tuple[str, float]]] = {}
        """The label that it is like, and the share of that one's active units which it keeps."""
        for name, stimulus in stimuli.items():
            if (part := plain_label(name)) not in circuit.parts:
                raise unknown_name("part", name, circuit.parts)
            self.stimuli[part] = stimulus
            try:
                self._read(part, stimulus)
            except InputError as error:
                raise InputError(f"stimuli.{name}: {error}") from None

    def labels(self, part: str) -> list[str]:
        """Return the labels that the table has for a part, its options among them."""
        columns = [name for name in self._pairs[0] if name == part or (part == self._circuit.asked and is_option(name))]
        return list(dict.fromkeys(pair[name] for name in columns for pair in self._pairs if pair[name]))

    def _read(self, part: str, stimulus: Stimulus) -> None:
        self.copies[part] = copies = self._copies(part, stimulus) if stimulus.like else {}
        labels = [label for label in self.labels(part) if label not in copies]
        shape = self._circuit.shape_of(part)
        if stimulus.vectors:
            from episodica.decoding.embeddings import load_embedding

            embedding = load_embedding(str(stimulus.vectors), labels)
            if lacking := [label for label in labels if not embedding.has(label)]:
                raise InputError(f'{stimulus.vectors} has no vector for "{lacking[0]}" ({len(lacking)} in all).')
            self.vectors[part] = {label: np.asarray(embedding.centroid([label])) for label in labels}
            return
        if stimulus.file:
            found = self._from_file(part, stimulus.file)
        elif stimulus.units or stimulus.code == "local":
            each = stimulus.active or 1
            units = stimulus.units or {label: (*range(at * each, (at + 1) * each),) for at, label in enumerate(labels)}
            size = shape[0] * shape[1]
            if beyond := [label for label, own in units.items() if max(own, default=0) >= size]:
                raise InputError(
                    f'"{beyond[0]}" needs unit {max(units[beyond[0]])}, but the units are 0 to {size - 1}.'
                )
            found = {label: np.isin(np.arange(size), own).astype(np.float32) for label, own in units.items()}
        else:
            return
        plain = {plain_label(label): pattern for label, pattern in found.items()}
        for label in (label for label in labels if plain_label(label) not in plain):
            raise unknown_name("pattern", label, found)
        self.patterns[part] = {label: plain[plain_label(label)].reshape(shape) for label in labels}

    def _from_file(self, part: str, path: Path) -> dict[str, Floats]:
        place, (pools, size) = self._circuit.parts[part], self._circuit.shape_of(part)
        if emergent := emergent_items(path):
            labels, columns = emergent
            tensors = {plain_label(name): values for name, values in columns.items() if values.ndim > 1}
            values = tensors.get(part, tensors.get(plain_label(place.layer)))
            if values is None:
                raise unknown_name(f"column of patterns in {path}", place.layer, tensors)
            if values[0].size != pools * size:
                whole = np.nan_to_num(fit_patterns(values, self._circuit.network.layer(place.layer).shape))
                values = whole.reshape(len(whole), -1, size)[:, list(place.pools)]
        else:
            table = read_matrix(path)
            labels, values = list(table.index), table.to_numpy()
        if values[0].size != pools * size:
            raise InputError(
                f"{path} has {values[0].size} numbers for each label, but the part has {pools * size} units."
            )
        plain = list(map(plain_label, labels))
        if len(set(plain)) < len(plain):
            raise InputError(f'{path} has two patterns for "{max(plain, key=plain.count)}". Keep one.')
        for label in (label for label, one in zip(labels, values, strict=True) if not 0 <= one.min() <= one.max() <= 1):
            raise InputError(
                f'{path}: the pattern of "{label}" must lie between 0 and 1. Give word vectors as `vectors`.'
            )
        return dict(zip(labels, values.astype(np.float32), strict=True))

    def _copies(self, part: str, stimulus: Stimulus) -> dict[str, tuple[str, float]]:
        own, like, overlap = (column_named(str(name), self._pairs) for name in (part, stimulus.like, stimulus.overlap))
        known = {plain_label(label): label for label in self.labels(part)}
        rows = [pair for pair in self._pairs if plain_label(pair[like]) not in ("", plain_label(pair[own]))]
        copies: dict[str, tuple[str, float]] = {}
        for pair, share in zip(rows, numbers_in(rows, overlap, most=1).tolist(), strict=True):
            if plain_label(pair[like]) not in known:
                raise unknown_name(f"{part}, as the column {like} has it,", pair[like], known.values())
            source = known[plain_label(pair[like])], share
            if copies.setdefault(pair[own], source) != source:
                raise InputError(f'two rows differ in what "{pair[own]}" is like, or in how much.')
        for label in (label for label, (source, _) in copies.items() if source in copies):
            raise InputError(f'"{label}" is like "{copies[label][0]}", which is a copy itself. Name the original.')
        return copies
