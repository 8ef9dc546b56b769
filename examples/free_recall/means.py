"""Write the means of the fitted half of the patients as tables for `episodica calibrate`.

Usage: python means.py BIDS_FOLDER
"""

import sys
from pathlib import Path

import pandas as pd

import episodica

patients = pd.read_csv(Path(__file__).with_name("patients.csv")).query("half == 'fitted'")["patient"]
scored = episodica.run_recall(sys.argv[1], subjects=list(patients), permutations=2, scheduler="inline")

curves = []
for table, by in [("serial_position", "position"), ("first_recall", "position"), ("lag_crp", "lag")]:
    means = scored[table].groupby(by)["probability"].agg(mean="mean", se="sem").reset_index()
    curves.append((means.query("-5 <= lag <= 5") if by == "lag" else means).assign(table=table, measure="probability"))
factor, rate = scored["subjects"]["category_factor"], scored["subjects"]["recall_rate"]
curves.append(pd.DataFrame([{"table": "subjects", "measure": factor.name, "mean": factor.mean(), "se": factor.sem()}]))
pd.concat(curves).to_csv("curves.csv", index=False)

errors = [rate.sem(), rate.std() / (2 * (len(rate) - 1)) ** 0.5]
spread = pd.DataFrame({"statistic": ["mean", "sd"], "mean": [rate.mean(), rate.std()], "se": errors})
spread.assign(measure="recall_rate").to_csv("spread.csv", index=False)
