"""Running an experiment's stages on one simulated subject."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from episodica.circuits.hippocampus import Shapes
from episodica.circuits.pairs import Coding, Lexicon, Pair
from episodica.circuits.stages import Block, Condition, Practice, Pretrain, Recall, Stage, conditions
from episodica.circuits.teach import Circuit
from episodica.errors import InputError
from episodica.leabra import Probe, Simulator, TrialKind
from episodica.leabra.encode import check_kind
from episodica.leabra.kernel.layout import Floats
from episodica.leabra.simulator import check_same_structure
from episodica.leabra.weights import stream
from episodica.settings import merge

_LOOP_EPOCHS = 5
_SCORE_COLUMNS = ("run", "test", "hit_rate", "false_alarm_rate", "dprime")


class Protocol:
    """An experiment, checked and ready to run. Conditions that start with the same stages share that work."""

    def __init__(
        self,
        stages: Sequence[Stage],
        pairs: Sequence[dict[str, str]],
        size: Literal["paper", "small"] | Shapes = "paper",
        circuit: Circuit = Circuit(),
        coding: Coding = Coding(),
    ) -> None:
        self.pairs, self.circuit, self.coding = pairs, circuit, coding
        self.network, self.kinds, self.conditions = circuit.network(size), circuit.trial_kinds(), conditions(stages)
        self.factors = list(dict.fromkeys(factor for condition in self.conditions for factor in condition.levels))
        blocks = {block.model_dump_json(): block for way in self.conditions for block in way.blocks}.values()
        self.contexts = {pair["context"] for pair in pairs} | {block.context for block in blocks if block.context}
        coding.shared_units(len(self.contexts))
        columns = [*self.factors, *pairs[0], *_SCORE_COLUMNS]
        if repeated := [name for name in columns if columns.count(name) > 1]:
            raise InputError(f'the results would have two columns "{repeated[0]}". Rename that factor or table column.')
        for way in self.conditions:
            names = [block.name for block in way.blocks if isinstance(block, Recall)]
            if repeated := [name for name in names if names.count(name) > 1]:
                raise InputError(f'two tests in one branch are named "{repeated[0]}". Give each its own `name`.')
        for block in blocks:
            self._check(block)

    def _check(self, block: Block) -> None:
        try:
            block.choose(self.pairs)
            check_same_structure(self.network, self.network.changed(block.changes))
            kind = self.kind(block)
            check_kind(self.network, kind.replace(off=kind.off + block.frozen))
            if isinstance(block, Recall) and (block.layer in kind.off or self.network.layer(block.layer).off):
                raise InputError(f"{block.layer} is scored, so it cannot be off.")
        except InputError as error:
            raise InputError(f"in a {block.model_dump()['do']} stage: {error}") from None

    def kind(self, block: Block, name: str | None = None) -> TrialKind:
        """Return the kind of trial that a stage runs, with its lesions and freezes."""
        name = name or block.model_dump()["do"].replace("restudy", "study")
        kind = self.kinds["practice-with-feedback" if isinstance(block, Practice) and block.feedback else name]
        frozen = {p.name for p in self.network.projections if {p.name, p.receiver} & {*block.frozen}}
        # A scale that the user has changed replaces the schedule's, which would otherwise hide it.
        changed: Mapping[str, Any] = merge(self.circuit.changes, block.changes)
        scales = {
            field: {key: value for key, value in getattr(kind, field).items() if field not in changed.get(key, ())}
            for field in ("absolute_scale", "relative_scale")
        }
        learning = tuple(name for name in kind.learning or () if name not in frozen)
        return kind.replace(off=kind.off + block.off, learning=learning, **scales)

    def subject(self, seed: np.random.SeedSequence) -> "Subject":
        return Subject(self, seed)


class Subject:
    """One simulated subject: its patterns, and networks that start from its seed."""

    def __init__(self, protocol: Protocol, seed: np.random.SeedSequence) -> None:
        self.protocol, self.seed = protocol, seed
        self.lexicon = Lexicon(protocol.coding, protocol.contexts, seed)

    def new_network(self) -> Simulator:
        protocol = self.protocol
        network = Simulator(protocol.network, self.seed)
        if protocol.circuit.hippocampus == "theremin":
            patterns = self.lexicon.patterns(protocol.pairs, ("cue", "letter", "word", "context"))
            rng = stream(self.seed, "pretrain-loop")
            for _ in range(_LOOP_EPOCHS):
                network.run(protocol.kinds["pretrain-loop"], {"Input": rng.permutation(patterns)})
        return network

    def scores(self) -> pd.DataFrame:
        """Run all conditions, and return a row for each pair in each test."""
        rows = list(self._follow(self.new_network(), self.protocol.conditions, 0))
        return pd.DataFrame(
            rows, columns=[*self.protocol.factors, "test", *self.protocol.pairs[0], *_SCORE_COLUMNS[2:]]
        )

    def _follow(self, network: Simulator, ways: Sequence[Condition], done: int) -> Iterator[dict[str, Any]]:
        """Go on with conditions that have run the same `done` learning stages, and so share `network`."""
        while ways:
            tested: dict[str, list[dict[str, Any]]] = {}
            onward: dict[str, tuple[Block, list[Condition]]] = {}
            for way in ways:
                for number, block in enumerate(way.blocks, start=1):
                    key = block.model_dump_json()
                    if not isinstance(block, Recall):
                        onward.setdefault(key, (block, []))[1].append(Condition(way.levels, way.blocks[number:]))
                        break
                    if key not in tested:
                        tested[key] = self.test(network, block)
                    yield from (way.levels | row for row in tested[key])
            ways = []
            for number, (block, ways) in enumerate(onward.values(), start=1):
                branch = network.fork() if number < len(onward) else network  # the last needs no copy
                self.train(branch, block, done)
                if branch is not network:
                    yield from self._follow(branch, ways, done + 1)
                del branch
            done += 1

    def trials(self, block: Block, position: int = 0) -> Iterator[tuple[TrialKind, list[Pair], dict[str, Floats]]]:
        """Yield each epoch's kind of trial, pairs and patterns. `position` keys the shuffling."""
        protocol, lexicon = self.protocol, self.lexicon
        pairs, kind, rng = block.choose(protocol.pairs), protocol.kind(block), stream(self.seed, f"order/{position}")
        patterns = {"Input": lexicon.patterns(pairs, block.shown)}
        if isinstance(block, Practice) and block.feedback:
            patterns["ECout"] = patterns["Output"] = lexicon.patterns(pairs, (*block.shown, "word"))
        for epoch in range(block.epochs):
            runs = [(kind, patterns)]
            if isinstance(block, Pretrain):
                patterns["ECin"] = lexicon.meanings(pairs, epoch, block.relatedness, block.filler)
                if protocol.circuit.semantic_to_output:
                    patterns["Output"] = patterns["ECin"]
                if protocol.circuit.pretrain_letters:
                    spelling = dict.fromkeys(("ECin", "Output"), lexicon.patterns(pairs, ["word"]))
                    spelling["Input"] = lexicon.patterns(pairs, ["letter"])
                    runs.append((protocol.kind(block, "pretrain-letters"), spelling))
            order = rng.permutation(len(pairs)) if block.order == "shuffled" else np.arange(len(pairs))
            for each_kind, given in runs:
                yield each_kind, [pairs[i] for i in order], {layer: values[order] for layer, values in given.items()}

    def train(self, network: Simulator, block: Block, position: int = 0) -> None:
        with network.configured(block.changes):
            for kind, _, patterns in self.trials(block, position):
                network.run(kind, patterns)

    def test(self, network: Simulator, block: Recall) -> list[dict[str, Any]]:
        ((kind, pairs, patterns),), probe = self.trials(block), Probe(layer=block.layer)
        with network.configured(block.changes):
            scores = self.lexicon.score(pairs, network.run(kind, patterns, [probe]).array(probe.name))
        return [{"test": block.name, **pair, **{k: v[i] for k, v in scores.items()}} for i, pair in enumerate(pairs)]
