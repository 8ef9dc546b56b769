"""What a study returns, and how a result folder is opened again."""

import html
import io
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import pandas as pd

from episodica.errors import InputError, unknown_name
from episodica.files import checksum, inside, read_bytes
from episodica.runs.arrays import RowArrays, read_array
from episodica.runs.folder import RECORD, read_record
from episodica.runs.synthetic import is_synthetic, remember, synthetic_among
from episodica.tables import as_text
from episodica.tables.writing import unguard

if TYPE_CHECKING:
    import xarray as xr


class Report(Protocol):
    """What a run needs of a report page."""

    def files(self, record: Mapping[str, Any] | None = None) -> dict[str, str]: ...


@dataclass(frozen=True)
class Failure:
    """A task that crashed."""

    task: str
    error: str
    details: str = ""


@dataclass(eq=False, repr=False)
class Results(Mapping[str, pd.DataFrame]):
    """A study's tables by name, as in ``results["scores"]``. A notebook shows the report."""

    tables: dict[str, pd.DataFrame]
    summary: str
    record: dict[str, Any]
    """The contents of run.json."""
    settings: Any = None
    out: Path | None = None
    failures: tuple[Failure, ...] = ()
    page: Report | Callable[[], Report] | None = field(default=None)
    refusal: str = ""
    """Why there is no result, where the tables hold only what was left out. The command then exits with 2."""
    arrays: Mapping[str, RowArrays] = field(default_factory=dict)

    def array(self, table: str, name: str) -> "xr.DataArray":
        """Return an array that goes with a table, as in ``array("activity", "CA1")``. The table labels its rows."""
        import xarray as xr

        described = self.record.get("arrays", {})
        if table not in described:
            raise unknown_name("table with arrays", table, described)
        if name not in described[table]["names"]:
            raise unknown_name("array", name, described[table]["names"])
        if self.arrays or self.out is None:
            values = self.arrays[table].values[name]
        else:
            values = read_array(inside(self.out, f"{table}.npz"), name, len(self[table]))
        axes = described[table]["axes"] or {f"axis_{number}": {} for number in range(1, values.ndim)}
        dims = ["row", *axes]
        coords = {str(column): ("row", labels.to_numpy()) for column, labels in self[table].items()}
        coords |= {dim: (dim, np.arange(size)) for dim, size in zip(dims, values.shape, strict=True)}
        coords |= {key: (dim, labels) for dim, named in axes.items() for key, labels in named.items()}
        return xr.DataArray(values, coords, dims, name)

    @property
    def reused(self) -> int:
        """How many tasks were taken from the folder."""
        return int(self.record["reused"])

    @property
    def computed(self) -> int:
        """How many tasks this invocation finished."""
        return int(self.record["computed"])

    @property
    def synthetic(self) -> bool:
        """Whether no person gave the data."""
        return is_synthetic(self.record)

    @cached_property
    def report_files(self) -> dict[str, str]:
        """report.html and its figures, by file name. They are drawn when first asked for."""
        page = self.page() if callable(self.page) else self.page
        return page.files(self.record) if page else {}

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in self.tables:
            raise KeyError(f'there is no table "{name}". There are: {", ".join(self.tables)}')
        return self.tables[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.tables)

    def __len__(self) -> int:
        return len(self.tables)

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name} ({len(table):,} rows)" for name, table in self.tables.items())
        return "\n".join(filter(None, [self.summary, sizes and f"Tables: {sizes}"]))

    def _repr_html_(self) -> str:
        shown = f"<pre>{html.escape(repr(self))}</pre>"
        if report := self.report_files.get("report.html"):
            shown += framed(report, scripts=hasattr(self.page, "_repr_html_"))
        return shown


def framed(page: str, *, scripts: bool) -> str:
    """Return a page in a frame for a notebook, which it can neither read nor restyle."""
    page = html.escape(page.replace('href="#', 'href="about:srcdoc#'))  # or the frame would load the notebook
    sandbox, style = "sandbox" + '="allow-scripts"' * scripts, "width:100%;height:640px;border:1px solid #ddd"
    return f'<iframe {sandbox} title="Report" style="{style}" srcdoc="{page}"></iframe>'


def load_results(folder: Path | str) -> Results:
    """Return the tables in a result folder, with the types that they had."""
    folder = Path(folder).expanduser()
    record = read_record(folder)
    if record["status"] == "running":
        raise InputError(f"the run in {folder} has not finished. Run the same command again to finish it.")
    try:
        tables = {name: _load_table(inside(folder, f"{name}.csv"), types) for name, types in record["tables"].items()}
        if is_synthetic(record):
            paths = {str(folder / f"{name}.csv"): table for name, table in tables.items()}
            unedited = synthetic_among({"path": path, "sha256": checksum(path)} for path in paths if paths[path].size)
            remember(paths[path] for path in unedited)
        failures = tuple(Failure(**failure) for failure in record["failures"])
        return Results(tables, str(record["summary"]), record, record["settings"], folder, failures)
    except InputError:
        raise
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError) as error:
        raise InputError(f"the tables in {folder} do not match its {RECORD} ({error}). Run the study again.") from None


def _load_table(path: Path, types: dict[str, str]) -> pd.DataFrame:
    if not types:
        return pd.DataFrame()
    raw = io.BytesIO(read_bytes(path, 20_000_000_000))
    cells = pd.read_csv(raw, header=None, dtype="str", keep_default_na=False, na_values=[""])
    header = [unguard(name) for name in cells.iloc[0].fillna("")]
    if sorted(header) != sorted(types):
        raise ValueError(f"{path.name} has other columns")
    table = cells.iloc[1:].set_axis(header, axis="columns").reset_index(drop=True)[list(types)]
    for name, kind in types.items():
        if kind.lower().startswith("bool"):
            table[name] = table[name].astype("Int8").astype(kind)
        elif kind.lower().startswith(("int", "uint", "float")):
            table[name] = table[name].astype(kind)
        else:
            table[name] = as_text(table[name].map(unguard, na_action="ignore"))
    return table
