"""The page that every report is: one offline HTML file, with each figure beside it as SVG and as a table."""

import base64
import io
import json
import math
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from episodica.report.terms import COMMON, HEADINGS
from episodica.runs.synthetic import synthetic_note
from episodica.settings import flatten
from episodica.tables import format_table

Tables = Mapping[str, pd.DataFrame]

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
BLUE, VERMILION, GREEN, PINK, ORANGE, _, BLACK, GREY = PALETTE
SEQUENTIAL = "viridis"
_TEMPLATES = Path(__file__).parent / "templates"
_IMAGE_DPI = 200
_INK = "#1f2933"
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a $ in a user's label is a dollar
    "font.size": 9.5,
    "text.color": _INK,
    "axes.labelcolor": _INK,
    "axes.edgecolor": "#7b8794",
    "axes.linewidth": 0.8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.axisbelow": True,
    "xtick.color": "#52606d",
    "ytick.color": "#52606d",
    "grid.color": "#e4e7eb",
    "lines.linewidth": 1.8,
    "lines.markersize": 5,
    "legend.frameon": False,
    "image.cmap": SEQUENTIAL,
    "axes.titley": 1.0,  # or every axis is measured again and again, to keep the title clear of it
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],  # none is wider than the first, which the layout measures
    "svg.fonttype": "none",  # text stays text
    "svg.hashsalt": "episodica",  # the same figure gives the same file
}


@dataclass
class Page:
    """A report. It opens with the `finding` in plain words, and ends with the methods and the papers to cite.

    Everything given is shown as text, never read as HTML. An empty line starts a new paragraph, and the name of a
    result file becomes a link.
    """

    title: str
    finding: str
    methods: str = ""
    citations: Sequence[str] = ()
    terms: Mapping[str, str] = field(default_factory=dict)
    """The meanings of its own symbols. Those that it shows are listed, with the common ones."""
    _blocks: list[dict[str, Any]] = field(default_factory=list, init=False, repr=False)
    _figures: dict[str, str] = field(default_factory=dict, init=False, repr=False)

    def section(self, heading: str, text: str = "") -> None:
        """Start a section."""
        self._blocks.append({"kind": "heading", "text": heading})
        self.text(text)

    def text(self, text: str) -> None:
        """Add paragraphs."""
        self._blocks.append({"kind": "text", "text": text})

    def note(self, text: str) -> None:
        """Add a caveat that stands out."""
        self._blocks.append({"kind": "note", "text": text})

    def table(self, table: pd.DataFrame, caption: str = "", *, max_rows: int = 40, digits: int = 3) -> None:
        """Add the first rows of a table, without its index and its empty columns."""
        shown = table.head(max_rows)
        if len(shown):
            shown = shown.loc[:, (shown.notna() & ~shown.isin([""])).any().to_numpy()]
        columns = [[_cell(value, str(name), digits) for value in column.tolist()] for name, column in shown.items()]
        self._blocks.append(
            {
                "kind": "table",
                "caption": caption,
                "header": [_heading(str(name)) for name in shown.columns],
                "numeric": [pd.api.types.is_numeric_dtype(kind) for kind in shown.dtypes],
                "rows": list(zip(*columns, strict=True)),
                "hidden": len(table) - len(shown),
            }
        )

    @contextmanager
    def figure(
        self, name: str, caption: str, *, size: tuple[float, float] = (8.5, 3.4), **subplots: Any
    ) -> Iterator[tuple[Any, Any]]:
        """Yield a figure and its axes to draw on, as `pyplot.subplots` would.

        It is saved as figures/NAME.svg, and all that it plots as figures/NAME.csv.
        """
        import matplotlib.style
        from matplotlib.figure import Figure
        from matplotlib.rcsetup import cycler

        from episodica.report.plotted import plotted

        style = _STYLE | {"axes.prop_cycle": cycler(color=PALETTE)}
        with matplotlib.style.context(["default", style]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", message="Glyph .* missing")
            figure = Figure(figsize=size, layout="constrained")
            yield figure, figure.subplots(**subplots)
            _plain_log_labels(figure)
            svg = _as_svg(figure)
        path = f"figures/{name}"
        self._figures |= {f"{path}.svg": svg, f"{path}.csv": format_table(plotted(figure))}
        source = base64.b64encode(svg.encode(errors="replace")).decode()
        self._blocks.append({"kind": "figure", "caption": caption, "path": path, "svg": source, "width": size[0] * 104})

    def files(self, record: Mapping[str, Any] | None = None) -> dict[str, str]:
        """Return report.html and the figures, by file name. `record` is the run's, as in run.json."""
        settings = json.dumps(record["settings"], indent=2, ensure_ascii=False) if record else ""
        blocks = [{"kind": "note", "text": note}] if (note := synthetic_note(record or {})) else []
        written = {*(f"{name}.csv" for name in record.get("tables", ())), *record.get("files", ())} if record else set()
        names = sorted(written - {"report.html", *self._figures} | {"run.json"})
        pieces = re.compile(rf"(?<![\w/.-])({'|'.join(map(re.escape, names))})(?![\w/-]|\.\w)").split
        context: dict[str, Any] = {"blocks": blocks + self._blocks, "run": record, "settings": settings}
        context["names"] = [name for name in names if "/" not in name]
        html = render(_TEMPLATES / "page.html", page=self, pieces=pieces, terms=self._explained(), **context)
        return self._figures | {"report.html": html}

    def _explained(self) -> dict[str, str]:
        said = [block.get(part, "") for block in self._blocks for part in ("text", "caption", "header", "rows")]
        drawn = [word for file in self._figures.values() for word in re.findall(">([^<]*)</text>", file)]
        shown = " ".join(map(str, [self.finding, *said, *drawn]))
        terms = {**COMMON, **self.terms}
        return {term: terms[term] for term in terms if re.search(rf"\b{re.escape(term)}(?![\w′])", shown)}


def render(template: Path, **context: Any) -> str:
    """Return a template filled in, with every value escaped. It may include its neighbours and look.css."""
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader([template.parent, _TEMPLATES]),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template(template.name).render(context)


def format_p(p: float) -> str:
    """Return "p = .031" or "p < .001"."""
    return "p < .001" if p < 0.001 else f"p = {p:.3f}".replace("0.", ".", 1)


def with_interval(value: float, low: float, high: float, form: str = ".2f", unit: str = "") -> str:
    """Return "0.61 (95% interval 0.58 to 0.64)", in the format `form`. A zero has no sign."""
    shown = [re.sub(r"^[+-](?=[0.%]*$)", "", format(one, form)).replace("-", "−") for one in (value, low, high)]
    spread = "with no spread" if low == high else f"95% interval {shown[1]} to {shown[2]}"
    return shown[0] + unit + f" ({spread})" * (not pd.isna(low))


def spelt_out(changes: Mapping[str, Any]) -> str:
    """Return settings as "name = value, ..."."""
    return ", ".join(f"{name} = {value}" for name, value in flatten(changes).items())


def _heading(column: str) -> str:
    words = [HEADINGS.get(word, word) for word in column.removeprefix("n_").split("_")]
    return HEADINGS.get(column) or " ".join(words)


def _cell(value: Any, column: str, digits: int) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if value is None or value is pd.NA or (isinstance(value, float) and math.isnan(value)):
        return ""
    if not isinstance(value, float):
        return str(value)
    if column == "p" or column.startswith("p_") or column.endswith("_p"):
        return format_p(value).removeprefix("p ").removeprefix("= ")
    if column.partition("_")[0] in ("df", "n") and round(value, 6).is_integer():
        return f"{value:,.0f}"
    if 1e-12 < abs(value) < 1e-6 or abs(value) >= 1e9:
        return f"{value:.1e}".replace("-", "−")
    if 1e-6 <= abs(value) < 10**-digits:  # as far as its first digit
        digits = -math.floor(math.log10(abs(value)))
    return f"{value:z,.{digits if abs(value) < 100 else 1}f}".replace("-", "−")


def _as_svg(figure: Any) -> str:
    """Lay a figure out and draw it once. `savefig` would draw it twice, and work out each axis's ticks 20 times."""
    from matplotlib.backends.backend_svg import FigureCanvasSVG

    for axes in figure.axes:
        for axis in (axes.xaxis, axes.yaxis):
            _fewer_ticks(axis)
            for private in ("_update_ticks", "_get_ticklabel_bboxes"):
                if hasattr(axis, private):  # if Matplotlib renames one, we lose only time
                    setattr(axis, private, _until_moved(axes, getattr(axis, private)))
        if not (axes.texts or axes.child_axes or axes.get_legend() or axes.get_axes_locator()):
            axes.get_tightbbox = _measured_once(axes) if axes.get_aspect() == "auto" else axes.get_tightbbox
        for part in (axes.patch, *axes.spines.values()):
            part.set_in_layout(False)
    svg, canvas = io.StringIO(), FigureCanvasSVG(figure)
    figure.dpi = _IMAGE_DPI
    canvas.print_svg(svg, metadata={"Date": None, "Creator": None})
    return svg.getvalue()


def _fewer_ticks(axis: Any) -> None:
    """Make no ticks beyond the ends of an axis. Ticks are half of a figure's time."""
    from matplotlib.ticker import MaxNLocator

    def in_view() -> Any:
        places, (low, high) = axis.get_major_locator()(), sorted(axis.get_view_interval())
        return places[np.abs(places - places.clip(low, high)) <= 1e-9 * (high - low)]

    if isinstance(axis.get_major_locator(), MaxNLocator):
        axis.get_majorticklocs = in_view


def _measured_once(axes: Any) -> Callable[..., Any]:
    """Return `get_tightbbox` for a layout's second pass, which finds the same margins unless the ticks have changed."""
    measure, margins = axes.get_tightbbox, {}

    def tight_box(*arguments: Any, **options: Any) -> Any:
        ticks = repr([list(axis.get_majorticklocs()) for axis in (axes.xaxis, axes.yaxis)])
        if ticks not in margins:
            margins[ticks] = measure(*arguments, **options).get_points() - axes.bbox.get_points()
        return type(axes.dataLim)(axes.bbox.get_points() + margins[ticks])

    return tight_box


def _until_moved(axes: Any, work: Callable[..., Any]) -> Callable[..., Any]:
    """Return `work`, done again only once the axes have another place or other limits."""
    done: dict[object, Any] = {}

    def once(*arguments: Any, **options: Any) -> Any:
        if (state := (axes.bbox.bounds, axes.viewLim.bounds)) not in done:
            done.clear()
            done[state] = work(*arguments, **options)
        return done[state]

    return once


def _plain_log_labels(figure: Any) -> None:
    """Label logarithmic axes with plain numbers, since their usual labels need the math parser."""
    from matplotlib import ticker

    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        if isinstance(axis.get_major_formatter(), ticker.LogFormatterMathtext):
            axis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
        if isinstance(axis.get_minor_formatter(), ticker.LogFormatterMathtext):
            low, high = sorted(axis.get_view_interval())
            narrow = high < 15 * low  # with hardly a power of ten in view, the ticks between need labels
            axis.set_minor_formatter(ticker.FuncFormatter(_label_some) if narrow else ticker.NullFormatter())


def _label_some(value: float, _: int) -> str:
    return f"{value:g}" if f"{value:e}"[0] in "12346" else ""
