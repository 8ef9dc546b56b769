"""One simulated subject: its patterns and its network, and the trials that it is given."""

import copy
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from episodica.arrays import Float32Array as Floats
from episodica.circuits import scoring
from episodica.circuits.inside import Inside, stage_name
from episodica.circuits.lexicon import Lexicon
from episodica.circuits.plan import Plan
from episodica.circuits.procedures import Criterion
from episodica.circuits.stages import Block, Pair, Pretrain, Recall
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
        self._stages_learned = self._epochs_to_criterion = 0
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
            cycles, layers = tuple(self.inside.responses(network.spec).values()), self.inside.recorded_layers
            watched = [Probe(layer=layer, variable="act", every="cycle", cycles=cycles) for layer in layers]
            recording = network.run(kind, given, [*probes, *watched], draws=draws)
            # A layer that is off still holds an earlier trial's activity.
            on = {layer.name: not layer.off and layer.name not in kind.off for layer in network.spec.layers}
        labels = {"stage": stage_name(block)} if isinstance(block, Recall) else {}
        rows = [(pair, labels | {"epoch": epoch, "trial": number}) for number, pair in enumerate(pairs, start=1)]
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
        given |= dict.fromkeys(circuit.targets.get(how.kind, ()), given[circuit.parts["word"].layer])
        trained = self.network.fork() if how.keep else self.network
        rng, count = self._orders or stream(self.seed, "pretrain-loop"), len(given[circuit.parts["word"].layer])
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
            if layer in used or circuit.kinds[kind].roles.get(layer, circuit.network.layer(layer).role) == "input"
        }
        if kind in circuit.targets:
            given |= dict.fromkeys(circuit.targets[kind], self.with_word(pairs, shown) if answers is None else answers)
        return given

    def with_word(self, pairs: Sequence[Pair], shown: Collection[str]) -> Floats:
        """Return what an answer layer should hold."""
        return self.lexicon.patterns(pairs, {*shown, "word"})[self.plan.circuit.parts["word"].layer]

    def trials(self, block: Block) -> Iterator[tuple[TrialKind, list[Pair], Given]]:
        """Yield each epoch's kind of trial, pairs and patterns."""
        plan, pairs, shown = self.plan, self.plan.chosen(block), self.plan.shown(block)
        runs = [(plan.kind(block), self.given(block.trial, pairs, shown))]
        if isinstance(block, Pretrain) and "pretrain-letters" in plan.circuit.targets:
            spelling = self.given("pretrain-letters", pairs, ["letter"], self.with_word(pairs, ()))
            runs.append((plan.kind(block, "pretrain-letters"), spelling))
        rng = self._orders or stream(self.seed, f"order/{0 if isinstance(block, Recall) else self._stages_learned}")
        for epoch in range(block.epochs):
            if isinstance(block, Pretrain) and plan.relates_words(block):
                meanings = self.lexicon.meanings(pairs, epoch, block.relatedness, block.filler)
                runs[0][1].update(dict.fromkeys(plan.circuit.targets[block.trial], meanings))
            order = rng.permutation(len(pairs)) if block.order == "shuffled" else np.arange(len(pairs))
            for kind, given in runs:
                yield kind, [pairs[i] for i in order], rows_of(given, order)

    def train(self, block: Block) -> Scores:
        """Run a stage's epochs. One with a criterion returns its tests, and stops when that is met."""
        scores: Scores = []
        if isinstance(block, Criterion):
            self._epochs_to_criterion *= block.count_on
            block = block.replace(epochs=max(0, block.epochs - self._epochs_to_criterion))
        for epoch, (kind, pairs, given) in enumerate(self.trials(block), start=1):
            self.run(block, kind, pairs, given, epoch=epoch)
            if isinstance(block, Criterion):
                self._epochs_to_criterion += 1
                tested, studied = self.test(block.test, self._epochs_to_criterion), {pair["item"] for pair in pairs}
                scores += tested
                if sum(s["correct"] for pair, s in tested if pair["item"] in studied) >= block.criterion * len(pairs):
                    break
        self._stages_learned += 1
        return scores

    def test(self, block: Recall, epoch: int | None = None) -> Scores:
        """Cue each pair, and score its word by d′ and the whole item as right or wrong."""
        plan, ((kind, pairs, given),) = self.plan, self.trials(block)
        probes = [Probe(layer=plan.answer_layer(block))]
        probes += [Probe(layer=plan.circuit.cue_layer, variable="act_q1")] if plan.circuit.cue_layer else []
        # Named draws keep a test's noise apart from what other branches have tested on the network that they share.
        draws = [f"{block.name}{epoch or ''}/{pair['item']}" for pair in pairs]
        recording = self.run(block, kind, pairs, given, probes, epoch=epoch, draws=draws)
        recalled, *cued = (recording.array(probe.name) for probe in probes)
        items = self.with_word(pairs, plan.shown(block))
        cue = cued[0] if cued else given.get(plan.circuit.parts["word"].layer, 0 * items)
        measures: dict[str, Any] = {"correct": scoring.completed(items, recalled, cue)}
        measures |= scoring.detection(*(self.lexicon.in_word_pools(pairs, each) for each in (items, recalled)))
        labels = {"test": block.name, "epoch": epoch}
        return [(pair, labels | {name: measures[name][i] for name in measures}) for i, pair in enumerate(pairs)]


def rows_of(given: Given, rows: Any) -> Given:
    return {layer: values[rows] for layer, values in given.items()}
