import io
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


def test_a_figures_table_has_every_mark_with_its_panel_series_and_tick():
    made = Page("", "")
    with made.figure("all", "", ncols=3) as (figure, (bars, curves, grid)):
        bars.bar([0, 1], [3, 4], label="=1+1")
        bars.set(title="Bars", ylabel="Words", xticks=[0, 1], xticklabels=["@first", "second\nlist"])
        bars.axhline(0.5, color="grey")
        curves.fill_between([1, 2], [0.1, 0.2], [0.5, 0.6], color="red", alpha=0.2)
        curves.plot([1, 2, 3], [0.3, 0.4, float("nan")], "o-", color="red", label="old")
        curves.errorbar([5], [6], xerr=[1], fmt="s", color="green", capsize=2, label="young")
        figure.colorbar(grid.imshow([[7, 8], [9, float("nan")]]))
        grid.set_yticks([0, 1], ["top", "bottom"])
    table = pd.read_csv(io.StringIO(made.files()["figures/all.csv"]), dtype=str).drop(columns="x_axis")
    assert [" | ".join(row.dropna()) for _, row in table.iterrows()] == [
        "Bars | '=1+1 | bar | '@first | 0.0 | 3.0 | Words",
        "Bars | '=1+1 | bar | second list | 1.0 | 4.0 | Words",
        "Bars | segment | 0.5 | 0.5 | Words",
        "2 | old | point | 1.0 | 0.3",
        "2 | old | point | 2.0 | 0.4",
        "2 | young | point | 5.0 | 6.0",
        "2 | old | band | 1.0 | 0.1 | 0.5",
        "2 | old | band | 2.0 | 0.2 | 0.6",
        "2 | young | segment | 4.0 | 6.0 | 6.0 | 6.0",
        "3 | cell | top | 0.0 | 0.0 | 7.0",
        "3 | cell | top | 1.0 | 0.0 | 8.0",
        "3 | cell | bottom | 0.0 | 1.0 | 9.0",
    ]


def test_a_long_page_lists_its_sections_and_links_only_files_that_are_there(tmp_path):
    made = Page("", "See scores.csv, not old_scores.csv, data/scores.csv or other.csv. Then best.toml.")
    assert "<nav" not in made.files()["report.html"]
    for heading in "ABC":
        made.section(heading)
    with Run("toy", Settings(), out=tmp_path) as run:
        run.finish({"scores": pd.DataFrame({"a": [1]})}, summary="", page=made, files={"best.toml": ""})
    html = (tmp_path / "report.html").read_text()
    assert re.findall(r'href="./([^"]*)', html.partition("<footer>")[0]) == ["scores.csv", "best.toml"]
    assert re.findall(r'href="#(.*)">(.)', html) == re.findall(r'<h2 id="(.*)">(.)', html) != []


def test_p_values():
    assert [format_p(p) for p in (1, 0.05, 0.0009)] == ["p = 1.000", "p = .050", "p < .001"]


def test_a_notebook_shows_the_report_and_draws_it_only_then():
    drawn = []
    with Run("toy", Settings()) as run:
        results = run.finish({}, summary=TEXT, page=lambda: drawn.append(1) or page())
    assert not drawn
    shown = results._repr_html_()
    assert drawn and "<iframe sandbox" in shown and "<script" not in shown
