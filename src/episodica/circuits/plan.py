"""What each stage comes to on one circuit and one table, and whether it can run there."""

from collections.abc import Collection, Mapping, Sequence

from episodica.circuits.block import column_named
from episodica.circuits.changes import Changes, changed
from episodica.circuits.contract import CircuitSpec, Coding, Stimulus
from episodica.circuits.given_patterns import Patterns, Sources
from episodica.circuits.procedures import ForcedChoice
from episodica.circuits.sequences import chances
from episodica.circuits.stages import Block, Learning, Pair, Pretrain, Recall, Replay, plain_label
from episodica.errors import InputError, unknown_name
from episodica.leabra import FreeRun, Oscillation, TrialKind
from episodica.leabra.checks import check_free_run, check_kind, check_same_structure

OWN_ROLES = ("letter", "context", "semantic")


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
        stimuli: Mapping[str, Stimulus],
    ) -> None:
        blocks = [*blocks, *(block.test for block in blocks if isinstance(block, Learning | Replay) and block.test)]
        self.pairs, self.coding, self.sources = pairs, coding, Sources(circuit, pairs, stimuli, patterns)
        self.patterns, self.stimuli = self.sources.patterns, self.sources.stimuli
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

    def asked(self, block: Block, pairs: Sequence[Pair]) -> list[str]:
        """Return the part that each pair is asked for."""
        parts, ask = self.circuit.parts, plain_label(block.ask or self.circuit.asked)
        if ask in parts:
            return [ask] * len(pairs)
        if ask not in map(plain_label, pairs[0]):
            raise unknown_name("part or column", block.ask, [*parts, *pairs[0]])
        column = column_named(ask, pairs)
        named = {cell: plain_label(cell) for cell in dict.fromkeys(pair[column] for pair in pairs)}
        for cell in (cell for cell, part in named.items() if part not in parts):
            raise unknown_name(f"part, in the column {column},", cell, parts)
        return [named[pair[column]] for pair in pairs]

    def shown(self, block: Block, asked: str | None = None) -> list[str]:
        """Return the parts that a stage shows. Its usual ones are those of the circuit that play the same roles."""
        parts, asked = list(block.show), asked or self.circuit.asked
        if block.show == type(block).model_fields["show"].default:
            roles = {part: part if part in OWN_ROLES else "cue" for part in self.circuit.parts} | {asked: "word"}
            if asked != self.circuit.asked:
                roles.pop("letter", None)  # it is the hint for another part
            parts = [part for part, role in roles.items() if role in block.show or len(roles) == 1]
        return [*parts, "context"] if block.context else parts

    def role(self, kind: TrialKind, layer: str) -> str:
        return kind.roles.get(layer, self.circuit.network.layer(layer).role)

    def kind(self, block: Block, name: str | None = None, asked: str | None = None) -> TrialKind:
        """Return the kind of trial that a stage runs, with its lesions and freezes."""
        kind, projections = self.during(block).kinds[name or block.trial], self.circuit.network.projections
        if block.frozen:
            frozen = {p.name for p in projections if {p.name, p.receiver} & {*block.frozen}}
            learning = [p.name for p in projections if p.learns] if kind.learning is None else kind.learning
            kind = kind.replace(learning=[name for name in learning if name not in frozen])
        if withheld := self._withheld(block, asked):
            others = {part.layer: "input" for part in self.circuit.parts.values()}
            kind = kind.replace(roles=kind.roles | others | {withheld: "target"})
        return kind.replace(off=kind.off + block.off) if block.off else kind

    def _withheld(self, block: Block, asked: str | None) -> str | None:
        """Return the layer of the part that a stage asks for, if it is to answer there itself."""
        layers = [part.layer for part in self.circuit.parts.values()]
        own = self.circuit.parts[asked].layer if block.ask and asked else None
        return own if own and layers.count(own) == 1 and self.circuit.answer[0] in layers else None

    def answer_layer(self, block: Block, asked: str | None = None) -> str:
        if withheld := self._withheld(block, asked):
            return withheld
        layers = {plain_label(layer): layer for layer in self.circuit.answer}
        layer = (block.layer if isinstance(block, Recall) else None) or self.circuit.answer[0]
        if plain_label(layer) not in layers:
            raise unknown_name("layer for answers", layer, self.circuit.answer)
        return layers[plain_label(layer)]

    def _awake(self, block: Replay) -> list[str]:
        """Return the layers that take part in replay. One that no other feeds would only fall silent."""
        network = self.during(block).network
        on = {name for name, part in network.parts.items() if not part.off} - {*block.off}
        links = [(p.sender, p.receiver) for p in network.projections if p.name in on]
        for _ in network.layers:
            on &= {receiver for sender, receiver in links if sender in on}
        return [layer.name for layer in network.layers if layer.name in on]

    def free_run(self, block: Replay) -> FreeRun:
        """Return one block of a replay stage. Thresholds that are still to be found are the engine's defaults."""
        network, awake = self.during(block).network, self._awake(block)
        own = {name: value for name, value in block if name in FreeRun.model_fields and value is not None}
        swings = block.oscillation if isinstance(block.oscillation, dict) else dict.fromkeys(awake, block.oscillation)
        waves = {layer: Oscillation(amplitude=size, period=block.period) for layer, size in swings.items() if size}
        frozen = {p.name for p in network.projections if {p.name, p.receiver} & {*block.frozen}}
        learning = [p.name for p in network.projections if p.learns] if block.learning is None else block.learning
        return FreeRun(**own).replace(
            off=[*block.off, *(layer.name for layer in network.layers if layer.name not in (*awake, *block.off))],
            learning=[name for name in learning if name not in frozen],
            inhibition=waves | block.inhibition,
        )

    def replayed_in(self, block: Replay) -> list[str]:
        """Return the layers in which replay is read."""
        circuit, awake = self.circuit, self._awake(block)
        holders = list(dict.fromkeys(part.layer for part in circuit.parts.values()))
        answers = [] if circuit.home in awake else [layer for layer in circuit.answer if layer in awake][:1]
        layers = list(block.layers) or [*(layer for layer in holders if layer in awake), *answers]
        for layer in layers:
            if layer not in holders and circuit.layout(layer) != circuit.layout(circuit.home):
                raise InputError(f"items cannot be read in {layer}, which has another shape than {circuit.home}.")
        if not layers or not {*layers} <= {*awake}:
            raise InputError(
                f"replay is read in {', '.join(layers or circuit.answer)}, which must be on and get input from a layer "
                "that does too. Sleep needs a loop of projections, as from a hidden layer to the output and back."
            )
        return layers

    def is_context(self, part: str) -> bool:
        """Tell whether a part's patterns follow the settings for contexts."""
        return part == "context" and not (self.stimuli[part].active or self.stimuli[part].vectors)

    def _check_coding(self) -> None:
        for part in self.circuit.parts.keys() - self.patterns.keys():
            _, size = self.circuit.layout(self.circuit.parts[part].layer)
            own, as_context = self.stimuli[part].active, self.is_context(part)
            setting = f"stimuli.{part}.active" if own else "context_units" if as_context else "item_units"
            if (max(self.coding.context_units) if as_context else own or self.coding.item_units) >= size:
                raise InputError(f"{setting} must be below {size}, the number of units in a pool of the {part}.")
            if as_context:
                self.coding.shared_units(len(self.contexts), size)

    def _check(self, block: Block) -> None:
        circuit, pairs = self.circuit, block.choose(self.pairs)
        asked = dict.fromkeys(self.asked(block, pairs))
        shown = [part for one in asked for part in self.shown(block, one)]
        circuit.require(kinds=[block.trial, *block.other_kinds], parts=[*dict.fromkeys([*shown, *block.other_parts])])
        for column in sorted({*shown, *block.columns} - pairs[0].keys()):
            raise unknown_name("column", column, self.pairs[0])
        for pair, part in zip(pairs, self.asked(block, pairs), strict=True):
            if pair.get(part) == "":
                raise InputError(f'the row "{pair["item"]}" has no {part}. Fill it in, or leave it out with `where`.')
        network, kind = self.during(block).network, self.kind(block)
        if block.changes:
            check_same_structure(circuit.network, network)
        check_kind(network, kind.replace(off=kind.off + block.frozen))
        if isinstance(block, ForcedChoice) and (untaught := set(block.other_kinds[1:]) - circuit.targets.keys()):
            raise InputError(f'the circuit names no `targets` for "{min(untaught)}", so no layer would get the word.')
        if isinstance(block, Replay):
            check_free_run(network, self.free_run(block))
            block.replace(where=block.cue).choose(self.pairs)
            layers = self.replayed_in(block)
            homes = {
                layer if any(p.layer == layer for p in circuit.parts.values()) else circuit.home for layer in layers
            }
            if block.cue and not any(circuit.parts[part].layer in homes for part in shown):
                raise InputError(f"the cue goes to {', '.join(layers)}, where no part of `show` lies.")
        if isinstance(block, Learning):
            chances(block, pairs)
            if block.test and block.criterion is not None:
                tested = {pair["item"] for pair in block.test.choose(self.pairs)}
                if untested := [pair["item"] for pair in pairs if pair["item"] not in tested]:
                    raise InputError(f'the criterion covers "{untested[0]}", but the test leaves it out.')
                column_named(block.criterion_by or "item", pairs)
        if isinstance(block, Pretrain) and (block.relatedness != 1 or block.filler) and not self.relates_words(block):
            raise InputError(f"the {circuit.name} circuit cannot relate words, so relatedness and filler do nothing.")
        if isinstance(block, Recall):
            for part in asked:
                if (layer := self.answer_layer(block, part)) in kind.off or network.layer(layer).off:
                    raise InputError(f"{layer} is scored, so it cannot be off.")
                if circuit.layout(layer) != circuit.layout(circuit.parts[part].layer):
                    raise InputError(f"the {part} cannot be read in {layer}, which has another shape.")
                if self.role(self.kind(block, asked=part), layer) == "input":
                    raise InputError(
                        f"{layer} is an input, so it cannot answer. Name another as the circuit's `answer`."
                    )
                self._check_input(block, part)
            if kind.learning != ():
                raise InputError(f'the kind of trial "{block.trial}" learns. Make a test of it with `as_test`.')

    def _check_input(self, block: Recall, asked: str) -> None:
        """A target is clamped only after the answer is read, so a test that shows only targets shows nothing."""
        kind, parts = self.kind(block, asked=asked), self.circuit.parts
        layers = list(dict.fromkeys(parts[part].layer for part in self.shown(block, asked)))
        if layers and all(self.role(kind, layer) in ("target", "compare") for layer in layers):
            raise InputError(
                f"the network gets no input, since it is shown only {', '.join(layers)}. Give the layers of the cue "
                'the role "input". A stage\'s `ask` can still ask for any of them.'
            )

    def relates_words(self, block: Pretrain) -> bool:
        """Tell whether pretraining has targets, with a second word pool for a word's relative."""
        word = self.circuit.parts[self.circuit.asked]
        return word.alternatives and len(word.pools) == 2 and block.trial in self.circuit.targets
