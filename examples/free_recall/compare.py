"""Set the network and CMR, before and after fitting, beside the patients who were held out.

Usage: python compare.py BIDS_FOLDER [SETTINGS]
It writes errors.csv and held-out.svg. The settings are the calibrated network's; by default, those beside this file.
"""

import sys
from pathlib import Path

import pandas as pd

import episodica
from episodica.recall.cmr.parameters import PARAMETERS, VARIANTS
from episodica.report.intervals import points_beside_interval
from episodica.report.page import BLACK, BLUE, GREY, VERMILION, Page
from episodica.report.recall import draw_curves

HERE, FOLDER = Path(__file__).parent, sys.argv[1]
CALIBRATED = sys.argv[2] if len(sys.argv) > 2 else HERE / "calibrated.toml"
CURVES = {"serial_position": "position", "first_recall": "position", "lag_crp": "lag"}
HALVES = pd.read_csv(HERE / "patients.csv").groupby("half")["patient"].agg(list)
COMMON = {"scheduler": "inline", "seed": 100}


def scored(recall, **reading):
    return episodica.run_recall(recall, permutations=2, **reading, **COMMON)


def cmr(**parameters):
    """CMR recalls each of the fitted patients' lists once, as they did."""
    subjects = HALVES["fitted"]
    return scored(episodica.run_simulate_cmr(FOLDER, subjects=subjects, **parameters, **COMMON)["recall"])


def network(config, runs):
    recall_only = {"lesions": [], "layers": [], "scoring.permutations": 2}
    return episodica.run_simulate_recall(config=config, runs=runs, lists=25, **recall_only, **COMMON)


episodica.run_fit(FOLDER, subjects=HALVES["fitted"], models=["cmr-category"], out="cmr", **COMMON)
free = [name for name in VARIANTS["cmr-category"][1] if PARAMETERS[name].held is None]
groups = {
    "Held-out patients": scored(FOLDER, subjects=HALVES["held_out"]),
    "Fitted patients": scored(FOLDER, subjects=HALVES["fitted"]),
    "Network, before": network(None, runs=10),
    "Network, after": network(CALIBRATED, runs=40),
    "CMR, before": cmr(models=["cmr-category"], fixed={name: sum(PARAMETERS[name].typical) / 2 for name in free}),
    "CMR, after": cmr(fits="cmr"),
}
people = groups["Held-out patients"]


def curve(results, table):
    means = results[table].groupby(CURVES[table])["probability"].mean()
    return means.loc[-5:5] if table == "lag_crp" else means


rows = {}
for name, results in groups.items():
    subjects, position, lags = results["subjects"], curve(results, "serial_position"), curve(results, "lag_crp")
    row = {f"rmse_{table}": ((curve(results, table) - curve(people, table)) ** 2).mean() ** 0.5 for table in CURVES}
    row |= {"recall": subjects["recall_rate"].mean(), "sd": subjects["recall_rate"].std()}
    row |= {"first": position.iloc[0], "middle": position.iloc[4:8].mean(), "last": position.iloc[-1]}
    row |= {"lag_minus_1": lags[-1], "lag_plus_1": lags[1], "category_factor": subjects["category_factor"].mean()}
    rows[name] = row | {"intrusions": (subjects["n_intrusions"] / subjects["n_lists"]).mean()}
errors = pd.DataFrame(rows).T.rename_axis("group")
errors.to_csv("errors.csv")
print(errors.round(3).to_string())

page = Page("", "")
with page.figure("held-out", "", size=(10.5, 5.6), nrows=2, ncols=4, sharey="col") as (_, grid):
    for axes, (model, colour) in zip(grid, {"Network": VERMILION, "CMR": BLUE}.items(), strict=True):
        shown = {f"{model}, before": GREY, f"{model}, after": colour, "Held-out patients": BLACK}
        for place, (name, own) in enumerate(shown.items()):
            draw_curves(axes, groups[name], own, name)
            points_beside_interval(axes[3], place, groups[name]["subjects"]["recall_rate"], own)
        axes[1].legend()
        axes[3].set_xticks(range(3), ["Before", "After", "Patients"])
        axes[3].set(title="Between people", ylabel="Share recalled")
Path("held-out.svg").write_text(page.files()["figures/held-out.svg"], "utf-8")
