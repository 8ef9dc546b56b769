"""What each stage comes to on one circuit and one table, and whether it can run there."""

from collections.abc import Collection, Mapping, Sequence

from episodica.arrays import Float32Array as Floats
from episodica.circuits.changes import Changes, changed
from episodica.circuits.contract import CircuitSpec, Coding
from episodica.circuits.procedures import Criterion, ForcedChoice
from episodica.circuits.stages import Block, Pair, Pretrain, Recall, plain_label
from episodica.errors import InputError, unknown_name
from episodica.leabra import TrialKind
from episodica.leabra.checks import check_kind, check_same_structure

Patterns = Mapping[str, Mapping[str, Floats]]
"""By part and label, a pattern of the shape (pools, units)."""


class Plan:
    """A circuit under a user's changes, with a table and the way in which its labels become patterns."""

    def __init__(
        self,
        circuit: CircuitSpec,
        blocks: Collection[Block],
        pairs: Sequence[Pair],
        changes: Changes,
        coding: Coding,
        patterns: Patterns,
    ) -> None:
        self.pairs, self.coding, self.patterns = pairs, coding, patterns
        self._own, self._changes, self._stage_changes = circuit, changes, [block.changes for block in blocks]
        self.circuit = changed(circuit, changes, elsewhere=self._stage_changes)
        self._during = {repr({}): self.circuit}
        self._spellings: dict[str, str] = {}
        for context in filter(None, (*(pair.get("context") for pair in pairs), *(block.context for block in blocks))):
            self._spellings.setdefault(plain_label(context), context)
        self.contexts = sorted(self._spellings.values())
        self._check_coding()
        for block in blocks:
            try:
                self._check(block)
            except InputError as error:
                raise InputError(f"in a {block.do} stage: {error}") from None

    def during(self, block: Block) -> CircuitSpec:
        """Return the circuit under a stage's changes."""
        if (key := repr(block.changes)) not in self._during:
            self._during[key] = changed(self._own, self._changes, block.changes, elsewhere=self._stage_changes)
        return self._during[key]

    def chosen(self, block: Block) -> list[Pair]:
        """Return a stage's pairs, with each context under its first spelling."""
        pairs = block.choose(self.pairs)
        return [p | {"context": self._spellings[plain_label(p["context"])]} if "context" in p else p for p in pairs]

    def shown(self, block: Block) -> list[str]:
        """Return the parts that a stage shows. Of its usual ones, it does without those that the circuit lacks."""
        usual = block.show == type(block).model_fields["show"].default
        parts = [part for part in block.show if part in self.circuit.parts or part == "cue" or not usual]
        return [*parts, "context"] if block.context else parts

    def kind(self, block: Block, name: str | None = None) -> TrialKind:
        """Return the kind of trial that a stage runs, with its lesions and freezes."""
        kind, projections = self.during(block).kinds[name or block.trial], self.circuit.network.projections
        if block.frozen:
            frozen = {p.name for p in projections if {p.name, p.receiver} & {*block.frozen}}
            learning = [p.name for p in projections if p.learns] if kind.learning is None else kind.learning
            kind = kind.replace(learning=[name for name in learning if name not in frozen])
        return kind.replace(off=kind.off + block.off) if block.off else kind

    def answer_layer(self, test: Recall) -> str:
        layers = {plain_label(layer): layer for layer in self.circuit.answer}
        if test.layer and plain_label(test.layer) not in layers:
            raise unknown_name("layer for answers", test.layer, self.circuit.answer)
        return layers[plain_label(test.layer or self.circuit.answer[0])]

    def _check_coding(self) -> None:
        for part in self.circuit.parts.keys() - self.patterns.keys():
            _, size = self.circuit.layout(self.circuit.parts[part].layer)
            setting = "context_units" if part == "context" else "item_units"
            if (max(self.coding.context_units) if part == "context" else self.coding.item_units) >= size:
                raise InputError(f"{setting} must be below {size}, the number of units in a pool of the {part}.")
            if part == "context":
                self.coding.shared_units(len(self.contexts), size)

    def _check(self, block: Block) -> None:
        circuit, shown = self.circuit, self.shown(block)
        circuit.require(kinds=[block.trial, *block.other_kinds], parts=[*shown, *block.other_parts])
        for column in {*shown, *block.columns} - block.choose(self.pairs)[0].keys():
            raise unknown_name("column", column, self.pairs[0])
        network, kind = self.during(block).network, self.kind(block)
        if block.changes:
            check_same_structure(circuit.network, network)
        check_kind(network, kind.replace(off=kind.off + block.frozen))
        if isinstance(block, ForcedChoice) and (untaught := set(block.other_kinds[1:]) - circuit.targets.keys()):
            raise InputError(f'the circuit names no `targets` for "{min(untaught)}", so no layer would get the word.')
        if isinstance(block, Criterion):
            self._check(block.test)
        if isinstance(block, Pretrain) and (block.relatedness != 1 or block.filler) and not self.relates_words(block):
            raise InputError(f"the {circuit.name} circuit cannot relate words, so relatedness and filler do nothing.")
        if isinstance(block, Recall):
            if (layer := self.answer_layer(block)) in kind.off or network.layer(layer).off:
                raise InputError(f"{layer} is scored, so it cannot be off.")
            if kind.learning != ():
                raise InputError(f'the kind of trial "{block.trial}" learns. Make a test of it with `as_test`.')

    def relates_words(self, block: Pretrain) -> bool:
        """Tell whether pretraining has targets, with a second word pool for a word's relative."""
        word = self.circuit.parts["word"]
        return word.alternatives and len(word.pools) == 2 and block.trial in self.circuit.targets
