import re
from xml.etree import ElementTree

import pandas as pd

from episodica.report.page import Page, format_p
from episodica.runs import Run
from episodica.settings import Settings

TEXT = '<script>"$x^$ & {{ 1 }}'


def page():
    made = Page(TEXT, TEXT, TEXT, [TEXT])
    made.section(TEXT, TEXT)
    made.note(TEXT)
    made.table(pd.DataFrame({TEXT: [TEXT, None], "p": [0.0312, 1e-9], "d": [-0.5, 1234.56]}), TEXT)
    with made.figure("curve", TEXT) as (_, axes):
        axes.semilogy([1, 1000])
        axes.set_title(TEXT)  # as mathtext, this would not parse
    return made


def test_users_text_stays_text_and_nothing_is_fetched():
    files = page().files()
    html = files["report.html"]
    assert "<script" not in html and html.count("&lt;script&gt;") == 13
    assert {link[:5] for link in re.findall(r'(?:src|href)="([^"]*)', html)} == {"data:", "./fig"}
    assert all(f">{cell}<" in html for cell in (".031", "&lt; .001", "−0.500", "1,234.6"))
    assert ElementTree.fromstring(files["figures/curve.svg"]).tag.endswith("svg")
    assert "</text>" in files["figures/curve.svg"]
    assert "mathdefault" not in files["figures/curve.svg"]
    assert files == page().files()


def test_p_values():
    assert [format_p(p) for p in (1, 0.05, 0.0009)] == ["p = 1.000", "p = .050", "p < .001"]


def test_a_notebook_shows_the_report_and_draws_it_only_then():
    drawn = []
    with Run("toy", Settings()) as run:
        results = run.finish({}, summary=TEXT, page=lambda: drawn.append(1) or page())
    assert not drawn
    shown = results._repr_html_()
    assert drawn and "<iframe sandbox" in shown and "<script" not in shown
