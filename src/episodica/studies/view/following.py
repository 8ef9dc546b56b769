"""Following one subject through a design, and showing the trials that it was really given."""

import textwrap
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any, cast

from episodica.circuits.conditions import Condition
from episodica.circuits.procedures import FreeRecall
from episodica.circuits.protocol import Protocol, perform
from episodica.circuits.stages import Block, Pair, Recall, Replay
from episodica.circuits.subject import Given, Subject, rows_of
from episodica.errors import InputError, unknown_name
from episodica.leabra import Recording, Simulator, TrialKind
from episodica.studies.subjects import subject_seed
from episodica.studies.view.page import Viewer
from episodica.studies.view.recording import record_sleep, record_trial
from episodica.studies.view.settings import ViewSettings

_ATTEMPTS_SHOWN = 5


class _Followed(Subject):
    """A subject that notes each item's latest trial: for a stage, and apart from it for the test within."""

    noted: dict[bool, dict[tuple[str, str], tuple[Any, ...]]]

    def run(
        self, block: Block, kind: TrialKind, pairs: Sequence[Pair], given: Given, *probes: Any, **labels: Any
    ) -> Recording:
        own, draws = self.noted.setdefault(isinstance(block, Recall), {}), labels.get("draws") or [None] * len(pairs)
        for row, pair in enumerate(pairs):
            own[pair["item"], kind.name] = kind, pair, given, row, draws[row]
        return super().run(block, kind, pairs, given, *probes, **labels)


def _chosen_way(protocol: Protocol, branch: Mapping[str, str]) -> Condition:
    ways = protocol.conditions
    forks = list(dict.fromkeys(factor for way in ways for factor in way.levels))
    for factor, level in branch.items():
        if factor not in forks:
            raise unknown_name("factor", factor, forks)
        levels = [way.levels[factor] for way in ways if factor in way.levels]
        if level not in levels:
            raise unknown_name(f"branch of {factor}", level, levels)
        ways = [way for way in ways if way.levels.get(factor) == level]
    return ways[0]


def _called(block: Block) -> str:
    return block.do if block.name in (None, block.do.replace("-", " ")) else f"{block.do} ({block.name})"


def _about(block: Block, forks: Mapping[str, str]) -> dict[str, str]:
    """Return what tells a stage from others of its name: the branch that it is in, and what it sets."""
    own = {**({} if isinstance(block, Replay) else block.where), "off": block.off}
    own |= {name: (str(value),) for name in ("context", "epochs") if (value := getattr(block, name)) not in (None, 1)}
    own["changes"] = tuple(f"{path} = {value}" for path, value in block.changes.items())
    details = [f"{name}: {textwrap.shorten(', '.join(values), 90)}" for name, values in own.items() if values]
    levels = {**forks, **getattr(block, "labels", {})}
    return {"forks": ", ".join(f"{name}: {level}" for name, level in levels.items()), "details": "; ".join(details)}


def _trials(subject: _Followed, block: Block, label: str, items: Sequence[str]) -> list[dict[str, Any]]:
    """Run the chosen items' latest trials again. A choice may have had one for each option, named ITEM/OPTION."""
    noted, trials = subject.noted.get(isinstance(block, Recall), {}), []
    places = {pair["item"]: place for place, pair in enumerate(subject.plan.pairs)}
    rows = {name: name if name in places else name.rpartition("/")[0] for name, _ in noted}
    with subject.network.configured(block.changes) as network:
        for item in items or sorted(rows.values(), key=lambda name: places.get(name, 0))[:1]:
            for (name, _), (kind, pair, given, row, draw) in noted.items():
                if rows[name] == item:
                    text = f"{label}: {name}" + f", asking for {subject.plan.asked(block, [pair])[0]}" * bool(block.ask)
                    text += f", {kind.name}" * (kind.name != subject.plan.kind(block).name)
                    trials.append(record_trial(network, kind, rows_of(given, row), text, draw))
    return trials


class _Recalling:
    """Stands in for a network in free recall. It shows trials as they happen, since weights fade between lists."""

    def __init__(self, network: Simulator, pairs: list[Pair], items: Sequence[str], label: str, show: Any) -> None:
        self._network, self._items, self._label, self._show = network, items or [pairs[0]["item"]], label, show
        self._lists, self._shown = (list(rows) for _, rows in groupby(pairs, itemgetter("list"))), False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._network, name)

    def run(self, kind: TrialKind, given: Given, probes: Any, draws: Sequence[str] | None = None) -> Recording:
        network, label = self._network, self._label
        if draws:
            name, _, turn = draws[0].rpartition("/")
            if self._shown and int(turn) <= _ATTEMPTS_SHOWN:
                text = f"{label}, list {name}: attempt {turn}"
                self._show([record_trial(network, kind, rows_of(given, 0), text, draws[0])], None)
            return network.run(kind, given, probes, draws=draws)
        recording, words = network.run(kind, given, probes), [pair["item"] for pair in next(self._lists)]
        studied = [
            record_trial(network, kind, rows_of(given, row), f"{label}, studying: {word}")
            for row, word in enumerate(words)
            if word in self._items
        ]
        self._shown = bool(studied)
        if studied:
            self._show(studied, network)
        return recording


def view_design(protocol: Protocol, seed: int, title: str, settings: ViewSettings) -> Viewer:
    way = _chosen_way(protocol, settings.branch)
    blocks = sum(block.blocks for block in way.blocks if isinstance(block, Replay))
    if (settings.block or bool(settings.stretch)) > blocks:
        raise InputError(f"block and stretch choose among the blocks of replay stages, and this branch has {blocks}.")
    others = {name: [one for one in protocol.factors[name] if one != level] for name, level in way.levels.items()}
    choices = [f"branch.{name}={level}" for name, levels in others.items() for level in levels]
    viewer = Viewer(protocol.network, title, f"For other branches, --set {' or '.join(choices)}." * bool(choices))
    subject, learned = _Followed(protocol.plan, subject_seed(seed, settings.run or 0)), True
    for number, (stage, taken) in enumerate(way.steps(), start=1):
        levels = {name: level for name, level in taken.items() if others[name]}
        label = f"{number}. {_called(stage)}"
        if isinstance(stage, FreeRecall):
            network, show = subject.network, partial(viewer.add, **_about(stage, levels))
            subject.network = cast(
                Simulator, _Recalling(network, subject.plan.chosen(stage), settings.items, label, show)
            )
            perform(subject, stage)
            subject.network, learned = network, True
            continue
        for turn, block in enumerate(
            [stage.replace(blocks=1)] * stage.blocks if isinstance(stage, Replay) else [stage]
        ):
            chosen = subject.blocks_slept + 1 == settings.block if settings.block else turn == 0
            before = subject.fork() if isinstance(block, Replay) and chosen else None
            subject.noted, subject.kept = {}, []
            perform(subject, block)
            learned |= not isinstance(block, Recall)
            if isinstance(block, Replay):
                if not before:
                    continue
                place = f"block {subject.blocks_slept}"
                named = {"label": f"{label}: {place}", "asked_for": bool(settings.block or settings.stretch)}
                shown = [record_sleep(before, block, subject, settings.stretch) | named]
            else:
                place, shown = f"epoch {subject.epochs_tested}", _trials(subject, block, label, settings.items)
            if test := getattr(block, "test", None):
                tested = _trials(subject, test, f"{label}, {_called(test)} after {place}", settings.items)
                shown += [trial | _about(test, levels) for trial in tested]
            if shown:
                viewer.add([_about(block, levels) | trial for trial in shown], subject.network if learned else None)
                learned = False
        if subject.stopped:
            viewer.note += (
                f" This subject missed the criterion of stage {number}, and went no further. Try another --run."
            )
            break
    if not viewer.trials:
        raise InputError("no stage of this branch shows any of those items.")
    return viewer
