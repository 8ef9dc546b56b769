"""The one runner: any task's stages, on any circuit that has what they need."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from episodica.arrays import Float32Array as Floats
from episodica.circuits.changes import Changes
from episodica.circuits.conditions import Condition, conditions, replaying_the_studied
from episodica.circuits.contract import CircuitSpec, Coding, Stimulus
from episodica.circuits.forced_choice import choose
from episodica.circuits.free_recall import recall_lists
from episodica.circuits.given_patterns import Patterns
from episodica.circuits.inside import Inside, is_among, stage_name
from episodica.circuits.plan import Plan
from episodica.circuits.procedures import ForcedChoice, FreeRecall
from episodica.circuits.replay import replay
from episodica.circuits.representations import analyses, check_inside, weight_changes, whole_epochs
from episodica.circuits.stages import Block, Fork, Learning, Pair, Recall, Repeat, Replay
from episodica.circuits.subject import Kept, Scores, Subject
from episodica.circuits.testing import run_test
from episodica.circuits.training import train
from episodica.errors import InputError
from episodica.tables import as_text


class Outputs(NamedTuple):
    """All that a subject's stages gave."""

    tables: dict[str, pd.DataFrame]
    arrays: dict[str, dict[str, Floats]]
    """By table, arrays that have a row for each of its rows."""


def result_names(names: Collection[str], taken: Collection[str]) -> dict[str, str]:
    """Return what the results call a user's columns: `own_` goes before a name that one of our columns has."""
    chosen = {}
    for name in names:
        chosen[name] = name
        while chosen[name] in (*taken, *(other for other in names if other != name)):
            chosen[name] = f"own_{chosen[name]}"
    return chosen


def perform(subject: Subject, block: Block) -> Scores:
    """Take a subject through one stage, and return what was measured in it."""
    match block:
        case Recall():
            return run_test(subject, block)
        case Replay():
            return replay(subject, block)
        case ForcedChoice():
            return choose(subject, block)
        case FreeRecall():
            return recall_lists(subject, block)
    assert isinstance(block, Learning)
    return train(subject, block)


class Protocol:
    """A task on a circuit, checked and ready to run. Conditions that start with the same stages share that work.

    Parameters
    ----------
    pairs
        The rows of the table, as text. A part of an item is labelled in the column of its name.
    changes
        Changes to the network that hold throughout.
    coding, stimuli, patterns
        How labels become patterns, in general and by part; and by part and label, those that the task brings.
    measures
        The columns to report. By default all that the stages measure.
    inside, runs
        What to record beside the scores, and of how many subjects that must fit into one result.
    """

    def __init__(
        self,
        circuit: CircuitSpec,
        stages: Sequence[Block | Repeat | Fork],
        pairs: Sequence[Pair],
        *,
        changes: Changes | None = None,
        coding: Coding = Coding(),
        patterns: Patterns | None = None,
        stimuli: Mapping[str, Stimulus] | None = None,
        measures: Sequence[str] | None = None,
        inside: Inside | None = None,
        runs: int = 1,
    ) -> None:
        ways, self.inside = conditions(stages), inside or Inside()
        blocks = {_key(block): block for way in ways for block in way.blocks}.values()
        self.measures = measures = measures or [*dict.fromkeys(name for block in blocks for name in block.measured)]
        self.factors: dict[str, list[str]] = {}  # each fork's branches, in the design's order
        levels = [*(way.levels for way in ways), *map(_labels, blocks)]
        for factor, level in dict.fromkeys(chosen for own in levels for chosen in own.items()):
            self.factors.setdefault(factor, []).append(level)
        if repeated := [name for name in self.factors if name in pairs[0]]:
            raise InputError(f'the results would have two columns "{repeated[0]}". Rename that factor or table column.')
        self.columns = result_names([*self.factors, *pairs[0]], ("run", "test", *measures))
        for way in ways:
            names = [(block.name, _labels(block)) for block in way.blocks if isinstance(block, Recall | FreeRecall)]
            if repeated := [name for name, labels in names if names.count((name, labels)) > 1]:
                raise InputError(f'two tests in one branch are named "{repeated[0]}". Give each its own `name`.')
        self.plan = Plan(circuit, blocks, pairs, changes or {}, coding, patterns or {}, stimuli or {})
        self.network, self.conditions = self.plan.circuit.network, replaying_the_studied(ways, pairs)
        try:
            check_inside(self.inside, self.plan, self.conditions, runs)
        except InputError as error:
            raise InputError(f"in [inside]: {error}") from None

    def subject(
        self,
        seed: np.random.SeedSequence,
        familiar: Mapping[str, Floats] | None = None,
        orders: np.random.Generator | None = None,
    ) -> Subject:
        """Return a new subject, who has been through no stage."""
        return Subject(self.plan, seed, familiar, orders)

    def run(self, subject: Subject) -> pd.DataFrame:
        """Run all conditions, and return a row for each pair in each test. Forks that follow a test are left empty."""
        return self.outputs(subject).tables["scores"]

    def outputs(self, subject: Subject) -> Outputs:
        """Run all conditions, and return the `scores` with all else that the stages kept."""
        subject.inside = self.inside
        found: dict[str, list[tuple[dict[str, str], Kept]]] = {"scores": []}
        for levels, outputs in self._follow(subject, self.conditions):
            for kept in outputs:
                found.setdefault(kept.table, []).append((levels, kept))
        arrays = {
            name: {key: np.concatenate([kept.arrays[key] for _, kept in parts]) for key in parts[0][1].arrays}
            for name, parts in found.items()
            if parts and parts[0][1].arrays
        }
        return Outputs({name: self._table(name, parts) for name, parts in found.items()}, arrays)

    def _table(self, name: str, parts: Sequence[tuple[dict[str, str], Kept]]) -> pd.DataFrame:
        """Return the rows as one table, in which a user's column gives way to ours of the same name."""
        rows, places = Scores(), []
        for levels, kept in parts:
            given = kept.rows
            given = [({}, row) for row in given.to_dict("records")] if isinstance(given, pd.DataFrame) else given
            rows += given
            places += [[*map(levels.get, self.factors), kept.stage]] * len(given)
        headers = dict.fromkeys(key for _, kept in parts if isinstance(kept.rows, pd.DataFrame) for key in kept.rows)
        ours, theirs = (pd.DataFrame([row[side] for row in rows]) for side in (1, 0))
        *levels, stages = pd.DataFrame(places, columns=range(len(self.factors) + 1), dtype=object).T.to_numpy()
        if name == "scores":
            names, own, before, after = self.columns, list(self.plan.pairs[0]), ["test"], self.measures
        else:
            own, after = [column for column in self.plan.pairs[0] if column in theirs], ()
            before = [*dict.fromkeys(["stage", *headers, *ours])]
            names = result_names([*self.factors, *own], ("run", *before))
            ours["stage"] = ours["stage"].fillna(pd.Series(stages)) if "stage" in ours else stages.tolist()
        used = set[str]().union(*(way.levels for way in self.conditions), *(chosen for chosen, _ in parts))
        factors = [names[factor] for factor in self.factors if name == "scores" or factor in used]
        forks = pd.DataFrame(dict(zip(map(names.get, self.factors), levels, strict=True)), ours.index)[factors]
        labels = theirs.reindex(columns=own).rename(columns=names)
        table = pd.concat([forks, ours.reindex(columns=before), labels, ours.reindex(columns=after)], axis="columns")
        gappy = [name for name in table if table[name].dtype == object and infer_dtype(table[name]) == "boolean"]
        table = table.astype(dict.fromkeys(gappy, "boolean"))
        return as_text(table, *factors) if factors else table

    def _perform(self, subject: Subject, block: Block) -> list[Kept]:
        """Return all that a stage gave. Learning stages of one name are numbered from the second."""
        if subject.stopped:
            return []
        inside, network, stage = self.inside, subject.network, stage_name(block)
        before = network.fork() if inside.weighs(block) and not isinstance(block, Recall) else None
        subject.kept = []
        subject.keep("scores", perform(subject, block))
        recorded = list(whole_epochs(kept for kept in subject.kept if kept.table == "activity"))
        subject.kept = [kept for kept in subject.kept if kept.table != "activity"]
        for activity in recorded:
            subject.kept += [activity, *analyses(inside, list(inside.responses(self.plan.circuit)), activity, block)]
        if inside.records(block) and not recorded:
            raise InputError(f'in [inside]: the activity of the stage "{stage}" cannot be recorded. Leave it out.')
        if before:
            subject.keep("weight_change", weight_changes(before, network))
        if is_among(block, inside.networks):
            subject.keep("networks", [({}, {"file": network.to_bytes()})])
        if not isinstance(block, Recall):
            subject.history.append(stage)
            stage += f" {count}" if (count := subject.history.count(stage)) > 1 else ""
        return [kept._replace(stage=stage) for kept in subject.kept]

    @property
    def tests_leave_trace(self) -> bool:
        """Whether any test's kind of trial changes the network."""
        tests = [getattr(block, "test", block) for way in self.conditions for block in way.blocks]
        return any(isinstance(test, Recall) and not self._only_reads(test) for test in tests)

    def _only_reads(self, block: Block) -> bool:
        return isinstance(block, Recall) and not self.plan.circuit.kinds[block.trial].leaves_trace

    def _follow(self, subject: Subject, ways: Sequence[Condition]) -> Iterator[tuple[dict[str, str], list[Kept]]]:
        """Go on with conditions that have changed the network in the same ways so far, and so share `subject`."""
        while ways:
            tested: dict[str, list[Kept]] = {}
            reported = set[tuple[Any, ...]]()
            onward: dict[str, tuple[Block, list[Condition], list[dict[str, str]]]] = {}
            for way in ways:
                for number, (block, levels) in enumerate(way.steps(), start=1):
                    key = _key(block)
                    unreported = [] if (key, *levels.items()) in reported else [levels | _labels(block)]
                    reported.add((key, *levels.items()))
                    if not self._only_reads(block):
                        _, rests, cells = onward.setdefault(key, (block, [], []))
                        rests.append(Condition(way.levels, way.blocks[number:], way.forks_before[number:]))
                        cells += unreported
                        break
                    if key not in tested:
                        tested[key] = self._perform(subject, block)
                    yield from ((cell, tested[key]) for cell in unreported)
            ways = []
            for number, (block, ways, cells) in enumerate(onward.values(), start=1):
                branch = subject.fork() if number < len(onward) else subject  # the last needs no copy
                kept = self._perform(branch, block)
                yield from ((cell, kept) for cell in cells)
                if branch is not subject:
                    yield from self._follow(branch, ways)
                del branch


def _labels(block: Block) -> dict[str, str]:
    if (test := getattr(block, "test", None)) and test.labels:
        raise InputError(f"the test within a {block.do} stage cannot have labels. Give it a `name`.")
    return block.labels if isinstance(block, Recall) else {}


def _key(block: Block) -> str:
    return type(block).__name__ + block.model_dump_json()
