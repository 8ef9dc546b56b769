"""The page that `episodica synth` writes."""

from collections.abc import Sequence

import pandas as pd

from episodica.report.page import Page
from episodica.report.terms import RULES


def truth_page(title: str, summary: str, methods: str, citations: Sequence[str], truth: pd.DataFrame) -> Page:
    """Return the page that shows what was planted."""
    page = Page(title, summary, methods, citations, RULES)
    page.table(truth.iloc[:, :11], "What was planted. truth.csv has all rows and columns.", max_rows=15)
    return page


def simulated_subjects(count: int) -> str:
    return f"{count} simulated subject{'s' * (count != 1)}"
