"""What an experiment recorded beside its scores, joined over subjects."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from episodica.circuits.inside import SavedTest
from episodica.circuits.protocol import Outputs, Protocol
from episodica.circuits.stages import Recall
from episodica.circuits.subject import Subject
from episodica.leabra.emergent_patterns import format_patterns
from episodica.runs.arrays import RowArrays
from episodica.stats.patterns import correlations, mean_of_defined
from episodica.studies.subjects import stack

MAX_MATRIX_ITEMS = 60


class Gathered(NamedTuple):
    tables: dict[str, pd.DataFrame]
    arrays: dict[str, RowArrays]
    files: dict[str, bytes | str]


def outputs_of(protocol: Protocol, subject: Subject, run: int) -> Outputs:
    """Run a subject. If its networks are saved, so is the first test with its patterns, which the viewer needs."""
    if run >= protocol.inside.network_runs:
        protocol.inside = protocol.inside.replace(networks=())
    outputs = protocol.outputs(subject)
    if "networks" in outputs.tables:
        tests = (getattr(block, "test", None) or block for way in protocol.conditions for block in way.blocks)
        first = next(test for test in tests if isinstance(test, Recall))
        kind, pairs, given, _ = next(subject.trials(first))
        outputs.tables["networks"]["test"] = SavedTest(
            name=first.name, kind=kind, changes=first.changes
        ).model_dump_json()
        shaped = {name: values.reshape(-1, *protocol.network.layer(name).shape) for name, values in given.items()}
        outputs.tables["networks"]["patterns"] = format_patterns({"Name": [pair["item"] for pair in pairs]} | shaped)
    return outputs


def gather(outputs: Mapping[int, Any], protocol: Protocol) -> Gathered:
    """Join the `Protocol.outputs` of the runs, and label each row with its run."""
    parts: dict[str, list[pd.DataFrame]] = {}
    values: dict[str, dict[str, list[Any]]] = {}
    for run, (own_tables, own_arrays) in outputs.items():
        for name, table in own_tables.items():
            table.insert(0, "run", run)
            parts.setdefault(name, []).append(table)
            for key, array in own_arrays.get(name, {}).items():
                values.setdefault(name, {}).setdefault(key, []).append(array)
    tables, files = {name: stack(own) for name, own in parts.items()}, {}
    arrays = {name: RowArrays({key: np.concatenate(own[key]) for key in own}) for name, own in values.items()}
    for name in {"activity", "similarity", "separation", "sparseness"} & tables.keys():
        table = tables[name]
        tables[name] = table.astype({"epoch": "Int64"}) if table["epoch"].notna().any() else table.drop(columns="epoch")
    if "activity" in arrays:
        responses = protocol.inside.responses(protocol.plan.circuit)
        axes: Any = {"response": {"response": [*responses], "cycle": [*responses.values()]}, "unit": {}}
        arrays["activity"] = arrays["activity"]._replace(axes=axes)
    if "similarity" in tables:
        tables["item_similarity"] = _item_similarity(tables, arrays["activity"].values, protocol)
    if "networks" in tables:
        saved = tables["networks"]
        words = saved[["run", *stage_columns(saved)]].fillna("").astype(str).agg(" ".join, axis=1)
        names = [f"networks/{n}-run-{'-'.join(re.findall('[A-Za-z0-9]+', w))[:80]}.npz" for n, w in enumerate(words, 1)]
        patterns = [f"networks/patterns-run-{run}.tsv" for run in saved["run"]]
        files = dict(zip([*names, *patterns], [*saved["file"], *saved["patterns"]], strict=True))
        files |= {f"networks/test-run-{run}.json": test for run, test in zip(saved["run"], saved["test"], strict=True)}
        tables["networks"] = saved.assign(file=names, patterns=patterns).drop(columns="test")
    return Gathered(tables, arrays, files)


def stage_columns(table: pd.DataFrame) -> list[str]:
    """Return the columns that say where in the design a row is from: the forks, and `stage`."""
    return list(table.columns[1 : list(table).index("stage") + 1])


def _item_similarity(tables: Mapping[str, pd.DataFrame], activity: Mapping[str, Any], protocol: Protocol) -> Any:
    """Return the mean r over subjects of each two of the table's first items, as last met in each compared stage."""
    trials, inside, found = tables["activity"], protocol.inside, []
    where, items = stage_columns(trials), [pair["item"] for pair in protocol.plan.pairs]
    trials = trials[trials["stage"].isin(tables["similarity"]["stage"])].fillna(dict.fromkeys(where, ""))
    for cell, own in trials.drop_duplicates(["run", *where, "item"], keep="last").groupby(where, sort=False):
        rows = own.assign(row=own.index).pivot(index="run", columns="item", values="row")
        rows = rows[[item for item in dict.fromkeys([*items, *rows]) if item in rows][:MAX_MATRIX_ITEMS]]
        first, second = np.triu_indices(rows.shape[1], 1)
        numbers, shown = rows.fillna(0).to_numpy(int), rows.notna().to_numpy()[..., None]
        for place, response in enumerate(inside.responses(protocol.plan.circuit)):
            for layer in dict.fromkeys(inside.layers):
                r, count = mean_of_defined(correlations(activity[layer][numbers, place] * shown)[:, first, second].T)
                named = {"item": rows.columns[first], "other_item": rows.columns[second], "r": r, "n_runs": count}
                labels = dict(zip(stage_columns(tables["similarity"]), cell, strict=True))
                found.append(pd.DataFrame(labels | {"layer": layer, "response": response} | named))
    return stack(found)
