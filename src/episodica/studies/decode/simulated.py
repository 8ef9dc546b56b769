"""The activity that an experiment recorded, as trials to decode."""

from pathlib import Path
from typing import Any

import numpy as np

from episodica.decoding.data import Trials
from episodica.runs import Results, load_results


def holds_simulation(given: Any) -> bool:
    if isinstance(given, Path | str):
        return (Path(given).expanduser() / "activity.npz").is_file()
    return isinstance(given, Results)


def simulated_trials(given: Results | Path | str) -> tuple[dict[str, Trials], dict[str, list[str]], list[Any]]:
    """Return each run's trials, each layer's units, and what was read. A cycle counts as a millisecond."""
    results = given if isinstance(given, Results) else load_results(given)
    names = results.record.get("arrays", {}).get("activity", {}).get("names", [""])
    layers, table = [results.array("activity", name) for name in names], results["activity"]
    units = {str(layer.name): [f"{layer.name} {unit}" for unit in range(layer.sizes["unit"])] for layer in layers}
    activity, sites = np.concatenate(layers, axis=2), [site for own in units.values() for site in own]
    trials = {
        str(run): Trials(activity[own.index], own.reset_index(drop=True), layers[0]["cycle"], sites, ["activity"])
        for run, own in table.groupby("run")
    }
    return trials, units, [results.out / f"activity.{kind}" for kind in ("csv", "npz")] if results.out else [table]
