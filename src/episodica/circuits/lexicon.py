"""The patterns that stand for a table's labels, and their places in a circuit."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from episodica.arrays import Float32Array as Floats
from episodica.arrays import IndexArray
from episodica.circuits.plan import Plan
from episodica.circuits.stages import Pair
from episodica.leabra.connections import round_half_up
from episodica.leabra.weights import stream


class Lexicon:
    """One subject's patterns. Those that the task does not bring depend on the seed and their own label alone."""

    def __init__(self, plan: Plan, seed: np.random.SeedSequence) -> None:
        self._circuit, self._coding, self._contexts, self._seed = plan.circuit, plan.coding, plan.contexts, seed
        self._known = {part: dict(plan.patterns.get(part, {})) for part in plan.circuit.parts}
        self._layouts = {part: plan.circuit.layout(place.layer) for part, place in plan.circuit.parts.items()}
        self._orders: dict[str, IndexArray] = {}

    def _order(self, part: str, key: str) -> IndexArray:
        if key not in self._orders:
            self._orders[key] = stream(self._seed, f"patterns/{key}").permutation(self._layouts[part][1])
        return self._orders[key]

    def _units(self, part: str, label: str, pool: int = 0) -> IndexArray:
        coding = self._coding
        if part != "context":
            return self._order(part, f"{part}{pool or ''}/{label}")[: coding.item_units]
        active = coding.context_units[pool % 2]
        if coding.random_contexts:
            return self._order(part, f"context/{pool}/{label}")[:active]
        shared = coding.shared_units(len(self._contexts), self._layouts[part][1])[pool % 2]
        order, own = self._order(part, f"contexts/{pool}"), shared + self._contexts.index(label) * (active - shared)
        return np.concatenate([order[:shared], order[own : own + active - shared]])

    def codes(self, part: str, labels: Sequence[str]) -> Floats:
        """Return the patterns of some labels, (labels, pools, units)."""
        known, place = self._known[part], self._circuit.parts[part]
        for label in set(labels) - known.keys():
            known[label] = np.zeros((1 if place.alternatives else len(place.pools), self._layouts[part][1]), np.float32)
            for number, pool in enumerate(known[label]):
                pool[self._units(part, label, number)] = 1
        return np.array([known[label] for label in labels], np.float32)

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

    def in_word_pools(self, pairs: Sequence[Pair], activity: Floats) -> Floats:
        """Return what an answer layer's activity, (pairs, units), has in the pools of each pair's word."""
        return activity.reshape(-1, *self._layouts["word"])[self._places("word", pairs)].reshape(len(pairs), -1)

    def meanings(self, pairs: Sequence[Pair], epoch: int, relatedness: float, filler: bool) -> Floats:
        """Return each word with, in the other word pool, a share of the units of a word of its family.

        A word with several relatives there meets one each epoch. With `filler`, an unused word makes up the rest.
        """
        place, active = self._circuit.parts["word"], self._coding.item_units
        patterns = self.patterns(pairs, ["word"])[place.layer].reshape(-1, *self._layouts["word"])
        families: dict[tuple[str, int], list[str]] = {}
        for pair in pairs:
            families.setdefault((pair["family"], int(pair["pool"]) - 1), []).append(pair["word"])
        for pattern, pair in zip(patterns, pairs, strict=True):
            other_pool = 2 - int(pair["pool"])
            relatives, other = families.get((pair["family"], other_pool), []), pattern[place.pools[other_pool]]
            shared = round_half_up(relatedness * active) if relatives else 0
            if shared:
                other[self._units("word", relatives[epoch % len(relatives)])[:shared]] = 1
            if filler:
                other[self._order("word", f"filler/{pair['word']}")[: active - shared]] = 1
        return patterns.reshape(len(pairs), -1)
