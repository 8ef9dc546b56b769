"""One simulated subject: its patterns and its network, and the trials that it is given."""

import copy
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain, islice, pairwise
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from episodica.arrays import Float32Array as Floats
from episodica.arrays import IndexArray
from episodica.circuits import sequences
from episodica.circuits.inside import Inside, stage_name
from episodica.circuits.lexicon import Lexicon
from episodica.circuits.plan import Plan
from episodica.circuits.stages import Block, Learning, Pair, Pretrain, Recall
from episodica.leabra import Probe, Recording, Simulator, TrialKind
from episodica.leabra.emergent_weights import four_digits
from episodica.leabra.weights import stream

Given = dict[str, Floats]
"""By layer, a pattern for each trial."""
Scores = list[tuple[Pair, dict[str, Any]]]
"""Pairs, each with what was measured."""


class Kept(NamedTuple):
    """Rows of one of the results' tables, and arrays that have a row for each."""

    table: str
    rows: Scores | pd.DataFrame
    arrays: Mapping[str, Floats]
    stage: str = ""


class Trials(NamedTuple):
    """A run of trials of one kind, which ask for the same part."""

    kind: TrialKind
    pairs: list[Pair]
    given: Given
    asked: str


class Subject:
    """A new, pretrained network with its lexicon.

    Parameters
    ----------
    familiar
        By part, the patterns to pretrain on, (items, pools, units). By default they are the table's.
    orders
        The source of all shuffling. By default each stage has its own, so that branches shuffle alike.
    """

    def __init__(
        self,
        plan: Plan,
        seed: np.random.SeedSequence,
        familiar: Mapping[str, Floats] | None = None,
        orders: np.random.Generator | None = None,
    ) -> None:
        self.plan, self.seed, self._orders = plan, seed, orders
        self.lexicon, self.network = Lexicon(plan, seed), Simulator(plan.circuit.network, seed)
        self.signals: dict[str, Given] = {}
        """By phase and layer, what a stage's electrodes picked up."""
        self.inside, self.kept, self.history = Inside(), list[Kept](), list[str]()
        self._prepared: tuple[Any, ...] = (None,)
        self.stages_learned = self.epochs_tested = self.blocks_slept = self.clock = 0
        self.studied, self.stopped = frozenset[str](), False
        self._pretrain(familiar)

    def fork(self) -> Self:
        """Return a copy, which goes on as this subject would."""
        twin = copy.copy(self)
        twin.network, twin._orders = self.network.fork(), copy.deepcopy(self._orders)
        twin.kept, twin.history = [], [*self.history]
        return twin

    def keep(self, table: str, rows: Scores | pd.DataFrame, arrays: Mapping[str, Floats] | None = None) -> None:
        """Add rows to a table of the results. The runner labels them with the forks and the stage."""
        self.kept.append(Kept(table, rows, arrays or {}))

    def run(
        self,
        block: Block,
        kind: TrialKind,
        pairs: Sequence[Pair],
        given: Given,
        probes: Sequence[Probe] = (),
        *,
        epoch: int | None = None,
        draws: Sequence[str] | None = None,
    ) -> Recording:
        """Run a pass of a stage's trials under its changes, and keep the activity that the design asks for."""
        with self.network.configured(block.changes) as network:
            if not self.inside.records(block):
                return network.run(kind, given, probes, draws=draws)
            cycles, layers = tuple(self.inside.responses(self.plan.circuit).values()), self.inside.recorded_layers
            watched = [Probe(layer=layer, variable="act", every="cycle", cycles=cycles) for layer in layers]
            recording = network.run(kind, given, [*probes, *watched], draws=draws)
            # A layer that is off still holds an earlier trial's activity.
            on = {layer.name: not layer.off and layer.name not in kind.off for layer in network.spec.layers}
        labels = {"stage": stage_name(block)} if isinstance(block, Recall) else {}
        rows = [(pair, labels | {"epoch": epoch}) for pair in pairs]
        self.keep("activity", rows, {p.layer: recording.array(p.name) * on[p.layer] for p in watched})
        return recording

    def _pretrain(self, familiar: Mapping[str, Floats] | None) -> None:
        circuit, pairs = self.plan.circuit, self.plan.pairs
        if (how := circuit.pretraining) is None:
            return
        if familiar:
            given = self.lexicon.laid_out(familiar, [{}] * len(familiar["word"]))
        else:
            given = self.lexicon.patterns(pairs, circuit.parts.keys() & pairs[0].keys())
            if how.random_items:
                others = self.lexicon.like_these(given, how.random_items)
                given = {layer: np.concatenate([given[layer], others[layer]]) for layer in given}
        given |= dict.fromkeys(circuit.targets.get(how.kind, ()), given[circuit.home])
        trained = self.network.fork() if how.keep else self.network
        rng, count = self._orders or stream(self.seed, "pretrain-loop"), len(given[circuit.home])
        for _ in range(how.epochs):
            trained.run(circuit.kinds[how.kind], rows_of(given, rng.permutation(count)) if how.shuffled else given)
        for name in how.keep:
            weights = trained.weight_matrix(name)
            self.network.set_weights(name, four_digits(weights) if how.rounded else weights)
        for layer in circuit.network.layers if how.keep else ():
            for variable in ("act_m_avg", "act_p_avg", "act_p_avg_eff"):
                self.network.set_state(layer.name, variable, trained.state(layer.name, variable))

    def given(self, kind: str, pairs: Sequence[Pair], shown: Collection[str], answers: Floats | None = None) -> Given:
        """Return the patterns for trials of one kind. Its targets get `answers`, or else the item with its word."""
        circuit = self.plan.circuit
        used = {circuit.parts[part].layer for part in shown}
        given = {
            layer: values
            for layer, values in self.lexicon.patterns(pairs, shown).items()
            if layer in used or self.plan.role(circuit.kinds[kind], layer) == "input"
        }
        if kind in circuit.targets:
            given |= dict.fromkeys(circuit.targets[kind], self.with_word(pairs, shown) if answers is None else answers)
        return given

    def with_word(self, pairs: Sequence[Pair], shown: Collection[str], asked: str | None = None) -> Floats:
        """Return what an answer layer should hold."""
        asked = asked or self.plan.circuit.asked
        return self.lexicon.patterns(pairs, {*shown, asked})[self.plan.circuit.parts[asked].layer]

    def now(self, block: Block, given: Given) -> Given:
        """Return patterns as they have drifted: by a step a trial in learning, and not at all within a test."""
        steps, targets = np.arange(len(next(iter(given.values())))), self.plan.circuit.targets.values()
        times = self.clock + (steps if isinstance(block, Learning) else 0 * steps + block.delay)
        return self.lexicon.drifted(given, times, [layer for layers in targets for layer in layers])

    def epochs(self, block: Block, together: int = 1) -> Iterator[Iterator[Trials]]:
        """Yield the trials of each epoch, or of so many together, in runs that are of one kind."""
        plan = self.plan
        if self._prepared[0] is not block:  # a test during training comes again and again
            pairs = plan.chosen(block)
            parts, asked = np.unique(plan.asked(block, pairs), return_inverse=True)
            kinds = {part: plan.kind(block, asked=part) for part in parts.tolist()}
            given = {part: self.given(block.trial, pairs, plan.shown(block, part)) for part in kinds}
            self._prepared = block, pairs, parts, asked, kinds, given
        _, pairs, parts, asked, kinds, given = self._prepared
        previous = block.previous if isinstance(block, Learning) else 0

        def runs(epoch: int, rows: IndexArray, before: IndexArray) -> Iterator[Trials]:
            if isinstance(block, Pretrain) and plan.relates_words(block):
                meanings = self.lexicon.meanings(pairs, epoch, block.relatedness, block.filler)
                given[plan.circuit.asked].update(dict.fromkeys(plan.circuit.targets[block.trial], meanings))
            for start, stop in pairwise([0, *np.flatnonzero(np.diff(asked[rows])) + 1, len(rows)]):
                part, own, earlier = str(parts[asked[rows[start]]]), rows[start:stop], before[start:stop]
                patterns = rows_of(given[part], own)
                for layer, values in patterns.items() if previous else ():
                    np.maximum(values, previous * given[part][layer][earlier] * (earlier >= 0)[:, None], out=values)
                yield Trials(kinds[part], [pairs[row] for row in own.tolist()], self.now(block, patterns), part)
            if isinstance(block, Pretrain) and "pretrain-letters" in plan.circuit.targets:
                ordered = [pairs[row] for row in rows.tolist()]
                spelling = self.given("pretrain-letters", ordered, ["letter"], self.with_word(ordered, ()))
                yield Trials(plan.kind(block, "pretrain-letters"), ordered, spelling, plan.circuit.asked)

        rng = self._orders or stream(self.seed, f"order/{0 if isinstance(block, Recall) else self.stages_learned}")
        orders = sequences.epochs(block, pairs, rng)
        for epoch in range(0, block.epochs, together):
            rows, before = map(np.concatenate, zip(*islice(orders, together), strict=True))
            yield runs(epoch, rows, before)

    def trials(self, block: Block) -> Iterator[Trials]:
        return chain.from_iterable(self.epochs(block))


def rows_of(given: Given, rows: Any) -> Given:
    return {layer: values[rows] for layer, values in given.items()}
