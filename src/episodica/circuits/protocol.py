"""Running an experiment's stages on one simulated subject."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from episodica.circuits.changes import Blueprint
from episodica.circuits.hippocampus import Shapes
from episodica.circuits.pairs import Coding, Lexicon, Pair, plain_label
from episodica.circuits.stages import (
    Block,
    Condition,
    Practice,
    Pretrain,
    Recall,
    Stage,
    conditions,
    replaying_the_studied,
)
from episodica.circuits.teach import Circuit
from episodica.errors import InputError
from episodica.leabra import Probe, Simulator, TrialKind
from episodica.leabra.encode import check_kind
from episodica.leabra.kernel.layout import Floats
from episodica.leabra.simulator import check_same_structure
from episodica.leabra.weights import stream

_LOOP_EPOCHS = 5
_SCORE_COLUMNS = ("run", "test", "hit_rate", "false_alarm_rate", "dprime")
Scores = list[tuple[dict[str, str], dict[str, float]]]  # each pair with its measures


def result_names(names: Collection[str], taken: Collection[str]) -> dict[str, str]:
    """Return what the results call a user's columns: `own_` goes before a name that one of our columns has."""
    chosen = {}
    for name in names:
        chosen[name] = name
        while chosen[name] in (*taken, *(other for other in names if other != name)):
            chosen[name] = f"own_{chosen[name]}"
    return chosen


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
        ways = conditions(stages)
        self.factors: dict[str, list[str]] = {}  # each fork's branches, in the design's order
        for factor, level in dict.fromkeys(chosen for way in ways for chosen in way.levels.items()):
            self.factors.setdefault(factor, []).append(level)
        blocks = {block.model_dump_json(): block for way in ways for block in way.blocks}.values()
        self._own, self._stage_changes = circuit.own_blueprint(size), [block.changes for block in blocks]
        self.network, self.kinds = self._own.changed(circuit.changes, elsewhere=self._stage_changes)
        self._contexts: dict[str, str] = {}
        for context in (*(pair["context"] for pair in pairs), *(block.context for block in blocks if block.context)):
            self._contexts.setdefault(plain_label(context), context)
        self.contexts = set(self._contexts.values())
        coding.shared_units(len(self.contexts))
        if repeated := [name for name in self.factors if name in pairs[0]]:
            raise InputError(f'the results would have two columns "{repeated[0]}". Rename that factor or table column.')
        self.columns = result_names([*self.factors, *pairs[0]], _SCORE_COLUMNS)
        for way in ways:
            names = [block.name for block in way.blocks if isinstance(block, Recall)]
            if repeated := [name for name in names if names.count(name) > 1]:
                raise InputError(f'two tests in one branch are named "{repeated[0]}". Give each its own `name`.')
        for block in blocks:
            self._check(block)
        self.conditions = replaying_the_studied(ways, pairs)

    def _during(self, block: Block) -> Blueprint:
        if not block.changes:
            return Blueprint(self.network, self.kinds)
        return self._own.changed(self.circuit.changes, block.changes, elsewhere=self._stage_changes)

    def chosen(self, block: Block) -> list[dict[str, str]]:
        """Return a stage's pairs, with each context under its first spelling."""
        return [pair | {"context": self._contexts[plain_label(pair["context"])]} for pair in block.choose(self.pairs)]

    def _check(self, block: Block) -> None:
        try:
            block.choose(self.pairs)
            network, kind = self._during(block).network, self.kind(block)
            check_same_structure(self.network, network)
            check_kind(self.network, kind.replace(off=kind.off + block.frozen))
            if isinstance(block, Recall) and (block.layer in kind.off or network.layer(block.layer).off):
                raise InputError(f"{block.layer} is scored, so it cannot be off.")
        except InputError as error:
            raise InputError(f"in a {block.model_dump()['do']} stage: {error}") from None

    def kind(self, block: Block, name: str | None = None) -> TrialKind:
        """Return the kind of trial that a stage runs, with its lesions and freezes."""
        name = name or block.model_dump()["do"].replace("restudy", "study")
        name = "practice-with-feedback" if isinstance(block, Practice) and block.feedback else name
        kind = self._during(block).kinds[name]
        frozen = {p.name for p in self.network.projections if {p.name, p.receiver} & {*block.frozen}}
        learning = tuple(name for name in kind.learning or () if name not in frozen)
        return kind.replace(off=kind.off + block.off, learning=learning)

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
        """Run all conditions, and return a row for each pair in each test. Forks that follow a test are left empty."""
        protocol, rows = self.protocol, []
        for levels, name, scores in self._follow(self.new_network(), protocol.conditions, 0):
            for pair, score in scores:
                rows.append({protocol.columns[k]: v for k, v in (levels | pair).items()} | {"test": name} | score)
        factors, own = ([protocol.columns[name] for name in names] for names in (protocol.factors, protocol.pairs[0]))
        return pd.DataFrame(rows, columns=[*factors, "test", *own, *_SCORE_COLUMNS[2:]]).astype(
            dict.fromkeys(factors, "str")
        )

    def _follow(
        self, network: Simulator, ways: Sequence[Condition], done: int
    ) -> Iterator[tuple[dict[str, str], str, Scores]]:
        """Go on with conditions that have run the same `done` learning stages, and so share `network`."""
        while ways:
            tested: dict[str, Scores] = {}
            reported = set[tuple[Any, ...]]()
            onward: dict[str, tuple[Block, list[Condition]]] = {}
            for way in ways:
                for number, (block, forks) in enumerate(zip(way.blocks, way.forks_before, strict=True), start=1):
                    key, levels = block.model_dump_json(), tuple(way.levels.items())[:forks]
                    if not isinstance(block, Recall):
                        rest = Condition(way.levels, way.blocks[number:], way.forks_before[number:])
                        onward.setdefault(key, (block, []))[1].append(rest)
                        break
                    if key not in tested:
                        tested[key] = self.test(network, block)
                    if (key, levels) not in reported:
                        reported.add((key, levels))
                        yield dict(levels), block.name, tested[key]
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
        pairs, kind, rng = protocol.chosen(block), protocol.kind(block), stream(self.seed, f"order/{position}")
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

    def test(self, network: Simulator, block: Recall) -> Scores:
        ((kind, pairs, patterns),), probe = self.trials(block), Probe(layer=block.layer)
        # Named draws keep a test's noise apart from what other branches have tested on the network that they share.
        draws = [f"{block.name}/{pair['item']}" for pair in pairs]
        with network.configured(block.changes):
            scores = self.lexicon.score(pairs, network.run(kind, patterns, [probe], draws=draws).array(probe.name))
        return [(dict(pair), {k: v[i] for k, v in scores.items()}) for i, pair in enumerate(pairs)]
