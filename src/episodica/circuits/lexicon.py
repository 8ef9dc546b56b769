"""The patterns that stand for a table's labels, and their places in a circuit."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from episodica.arrays import Float32Array as Floats
from episodica.arrays import FloatArray, IndexArray
from episodica.circuits.plan import Plan
from episodica.circuits.stages import Pair
from episodica.circuits.stimuli import Drift, partial_copy
from episodica.leabra.connections import round_half_up
from episodica.leabra.weights import stream


class Lexicon:
    """One subject's patterns. Those that the task does not bring depend on the seed and their own label alone."""

    def __init__(self, plan: Plan, seed: np.random.SeedSequence) -> None:
        self._circuit, self._coding, self._contexts, self._seed = plan.circuit, plan.coding, plan.contexts, seed
        self._plan, self._asked = plan, plan.circuit.asked
        self._known = {part: dict(plan.patterns.get(part, {})) for part in plan.circuit.parts}
        self._layouts = {part: plan.circuit.layout(place.layer) for part, place in plan.circuit.parts.items()}
        self._orders: dict[str, IndexArray] = {}
        self._drifts = {
            part: Drift(plan.circuit.shape_of(part)[1], how.drift, stream(seed, f"drift/{part}"))
            for part, how in plan.stimuli.items()
            if how.drift
        }
        self._all: dict[str, tuple[np.ndarray, Floats]] = {}
        self._directions: dict[str, FloatArray] = {}

    def _order(self, part: str, key: str) -> IndexArray:
        if key not in self._orders:
            self._orders[key] = stream(self._seed, f"patterns/{key}").permutation(self._layouts[part][1])
        return self._orders[key]

    def _units(self, part: str, label: str, pool: int = 0) -> IndexArray:
        coding = self._coding
        active = self._plan.stimuli[part].active or coding.item_units
        if label in (vectors := self._plan.sources.vectors.get(part, {})):
            if (key := f"{part}/{pool}") not in self._directions:
                shape = self._layouts[part][1], len(vectors[label])
                self._directions[key] = stream(self._seed, f"vectors/{key}").standard_normal(shape)
            return np.argsort(-self._directions[key] @ vectors[label], kind="stable")[:active]
        if not self._plan.is_context(part):
            return self._order(part, f"{part}{pool or ''}/{label}")[:active]
        active = coding.context_units[pool % 2]
        if coding.random_contexts:
            return self._order(part, f"context/{pool}/{label}")[:active]
        shared = coding.shared_units(len(self._contexts), self._layouts[part][1])[pool % 2]
        order, own = self._order(part, f"contexts/{pool}"), shared + self._contexts.index(label) * (active - shared)
        return np.concatenate([order[:shared], order[own : own + active - shared]])

    def codes(self, part: str, labels: Sequence[str]) -> Floats:
        """Return the patterns of some labels, (labels, pools, units)."""
        known = self._known[part]
        for label in set(labels) - known.keys():
            known[label] = self._drawn(part, label)
        return np.array([known[label] for label in labels], np.float32)

    def known(self, part: str) -> tuple[np.ndarray, Floats]:
        """Return all of the table's labels for a part, and their patterns, (labels, units)."""
        if part not in self._all:
            labels = self._plan.sources.labels(part)
            self._all[part] = np.array(labels, object), self.codes(part, labels).reshape(len(labels), -1)
        return self._all[part]

    def _drawn(self, part: str, label: str) -> Floats:
        if copied := self._plan.sources.copies.get(part, {}).get(label):
            return partial_copy(self.codes(part, copied[:1])[0], copied[1], stream(self._seed, f"copy/{part}/{label}"))
        pattern = np.zeros(self._circuit.shape_of(part), np.float32)
        for number, pool in enumerate(pattern if label else ()):
            pool[self._units(part, label, number)] = 1
        return pattern

    def drifted(self, layers: Mapping[str, Floats], times: IndexArray, holders: Collection[str]) -> dict[str, Floats]:
        """Return layers' patterns as they are at each trial's time. `holders` are laid out as the word's layer is."""
        moved = dict(layers)
        for part, drift in self._drifts.items():
            place, units = self._circuit.parts[part], drift.at(times)[:, None]
            for layer in layers.keys() & {place.layer, *(holders if place.layer == self._circuit.home else ())}:
                values, pools = moved[layer].reshape(-1, *self._layouts[part]).copy(), list(place.pools)
                values[:, pools] = np.take_along_axis(values[:, pools], units, axis=2)
                moved[layer] = values.reshape(len(values), -1)
        return moved

    def _places(self, part: str, pairs: Sequence[Pair]) -> tuple[IndexArray, IndexArray]:
        """Return the index of a part in an array of (pairs, pools, units)."""
        place = self._circuit.parts[part]
        pools = np.array(place.pools)
        if place.alternatives:
            pools = pools[[(int(pair.get("pool", 1)) - 1) % len(pools) for pair in pairs], None]
        return np.arange(len(pairs))[:, None], pools

    def laid_out(self, codes: Mapping[str, Floats], pairs: Sequence[Pair]) -> dict[str, Floats]:
        """Return each layer's patterns, (pairs, units), with the `codes` of some parts in their places."""
        parts = self._circuit.parts
        layers = {parts[part].layer: np.zeros((len(pairs), *self._layouts[part]), np.float32) for part in parts}
        for part, values in codes.items():
            layers[parts[part].layer][self._places(part, pairs)] = values
        return {layer: values.reshape(len(pairs), -1) for layer, values in layers.items()}

    def patterns(self, pairs: Sequence[Pair], parts: Collection[str]) -> dict[str, Floats]:
        """Return each layer's patterns, (pairs, units), with the named parts of each pair filled in."""
        return self.laid_out({part: self.codes(part, [pair[part] for pair in pairs]) for part in parts}, pairs)

    def like_these(self, layers: Mapping[str, Floats], count: int) -> dict[str, Floats]:
        """Return so many random patterns for each layer, with the activity in each pool that the given ones have."""
        rng, others = stream(self._seed, "patterns/others"), {}
        for layer, values in layers.items():
            models = values[rng.integers(len(values), size=count)].reshape(count, *self._circuit.layout(layer))
            others[layer] = rng.permuted(models, axis=2).reshape(count, -1)
        return others

    def in_word_pools(self, pairs: Sequence[Pair], activity: Floats, part: str | None = None) -> Floats:
        """Return what an answer layer's activity, (pairs, units), has in the pools of each pair's word or `part`."""
        part = part or self._asked
        return activity.reshape(-1, *self._layouts[part])[self._places(part, pairs)].reshape(len(pairs), -1)

    def meanings(self, pairs: Sequence[Pair], epoch: int, relatedness: float, filler: bool) -> Floats:
        """Return each word with, in the other word pool, a share of the units of a word of its family.

        A word with several relatives there meets one each epoch. With `filler`, an unused word makes up the rest.
        """
        place = self._circuit.parts["word"]
        patterns = self.patterns(pairs, ["word"])[place.layer].reshape(-1, *self._layouts["word"])
        families: dict[tuple[str, int], list[str]] = {}
        for pair in pairs:
            families.setdefault((pair["family"], int(pair["pool"]) - 1), []).append(pair["word"])
        for pattern, pair in zip(patterns, pairs, strict=True):
            other_pool = 2 - int(pair["pool"])
            relatives, other = families.get((pair["family"], other_pool), []), pattern[place.pools[other_pool]]
            relative = relatives[epoch % len(relatives)] if relatives else pair["word"]
            units = self._order("word", f"word/{relative}")
            units = units[self.codes("word", [relative])[0, 0, units] > 0]
            active, shared = len(units), round_half_up(relatedness * len(units)) if relatives else 0
            other[units[:shared]] = 1
            if filler:
                other[self._order("word", f"filler/{pair['word']}")[: active - shared]] = 1
        return patterns.reshape(len(pairs), -1)
