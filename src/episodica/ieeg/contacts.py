"""The tables of contacts and channels: where each contact lies, and what is noted about it."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd

from episodica.arrays import Columns, FloatArray
from episodica.bids import entities, read_json
from episodica.errors import InputError
from episodica.ieeg.atlas import distance_to_region, is_off_cortex
from episodica.ieeg.names import PAIR_NAME, find_name, split_pair
from episodica.ieeg.recording import Recording
from episodica.ieeg.settings import NetworkSettings
from episodica.tables import Column
from episodica.tables.reading import read_columns

XYZ = ["x", "y", "z"]
_MILLIMETRES = {"m": 1000, "cm": 10, "mm": 1, "n/a": 1}
# From FreeSurfer's documentation of its coordinate systems.
_FSAVERAGE_TO_MNI152 = np.array(
    [[0.9975, -0.0073, 0.0176, -0.0429], [0.0146, 1.0009, -0.0024, 1.5496], [-0.0130, -0.0093, 0.9971, 1.1840]]
)
_NOTES = ("type", "description", "status", "category", "ind.region", "group", "reference")
_COLUMNS = (Column("name"), *(Column(name, required=False, allow_missing=True) for name in _NOTES))
_MNI = [f"mni.{axis}" for axis in XYZ]
_PLACES = [Column(name, "number", required=False, allow_missing=True) for name in (*XYZ, *_MNI)]

# A mark is a whole cell, or a whole item of a list, and never a word within other text.
_MICRO = re.compile(r"micro ?(wire|electrode|contact)?s?")
_DEEP = re.compile(r"dbs|deep brain( stimulation)?")
_EPILEPTIC = re.compile(r"((soz|interictal|brain lesion|bad channel) ?)+(?<!^bad channel)")
_BAD = re.compile(r"bad|((soz|interictal|brain lesion) )*bad channel( (soz|interictal|brain lesion))*")
_PART = r"(l|r|lh|rh|left|right|ctx|ant|anterior|post|posterior|mid|head|body|tail|proper|formation|gyrus|\d+)"
_FIELD = r"(left|right)?(hippocampus|hippocampal|hippo?|hip|hpc|hc|ca ?[1-4]|dg|dentate|sub|subiculum)"
_HIPPOCAMPUS = re.compile(rf"({_PART} )*{_FIELD}( {_PART}| {_FIELD})*")
_LETTER = re.compile(r"[A-Za-z]")
_ANATOMY = re.compile(r"region|label|anat|atlas|area|locali|location|structure|roi|aseg|aal", re.IGNORECASE)
_SURFACE_ONLY = ("ind.region", "avg.region")  # the nearest cortex, even for a contact in the hippocampus
UNLABELLED = ("", "unknown", "none", "na", "nan")

Marks = dict[str, set[str]]
"""The names that are micro, deep, bad, epileptic, hippocampal, or labelled with anatomy that could have said so."""


class NoCoordinatesError(InputError):
    """No table places the contacts in a standard space."""


@dataclass(frozen=True)
class Notes:
    """A table of contacts or channels. A name may come twice."""

    names: list[str]
    columns: Columns

    @classmethod
    def read(cls, path: Path, others: Sequence[Column] = ()) -> "Notes":
        columns = read_columns(path, [*_COLUMNS, *others])
        return cls(columns.pop("name").tolist(), columns)

    @property
    def points(self) -> FloatArray:
        return np.column_stack([self.columns.get(axis, np.full(len(self.names), np.nan)) for axis in XYZ])

    def text(self, column: str) -> list[str]:
        """Return a column's text, with "" for a gap and for all of a column that is absent."""
        return self.columns[column].tolist() if column in self.columns else [""] * len(self.names)

    def where(self, kept: Sequence[bool]) -> "Notes":
        rows = slice(None) if all(kept) else np.flatnonzero(kept)
        return Notes(list(compress(self.names, kept)), {name: cells[rows] for name, cells in self.columns.items()})

    def distinct(self) -> "Notes":
        """Return the first row of each name."""
        first: dict[str, int] = {}
        return self.where([first.setdefault(name, row) == row for row, name in enumerate(self.names)])


@dataclass(frozen=True)
class Contacts:
    """The best of a recording's tables of electrodes."""

    table: Notes
    """In MNI152 millimetres. A contact that lacks any coordinate has none."""
    marks: Marks
    """From all the tables."""
    off_cortex: float
    """The share of located contacts that are far from the cortex, deep-brain ones aside."""
    fault: str
    """Why the coordinates as a whole cannot be trusted, or ""."""
    standard: bool = True
    """If false, the coordinates are in any space and unit, and show only which contacts are neighbours."""


def read_contacts(recording: Recording, settings: NetworkSettings, deep_channels: Collection[str] = ()) -> Contacts:
    """Take, of the tables in a standard space that can be trusted, the one that locates most contacts."""
    wanted: list[str] = ["fsaverage", "MNI152"] if settings.space == "auto" else [settings.space]
    tables, located, spaces, problems = [], {}, set(), []
    for path in recording.electrodes:
        system = _coordinate_system(path, recording)
        name = entities(path).get("space") or str(system.get("iEEGCoordinateSystem", "an unnamed space"))
        space = "MNI152" if name[:3].lower() == "mni" else name
        space = "fsaverage" if name.lower() in ("fsaverage", "mni305") else space
        spaces.add(space)
        try:
            tables.append(table := Notes.read(path, _PLACES))
            unit = str(system.get("iEEGCoordinateUnits", "mm"))
            if space not in ("MNI152", "fsaverage") and set(_MNI) <= set(table.columns):
                table.columns.update(zip(XYZ, [table.columns[axis] for axis in _MNI], strict=True))
                space, unit = "MNI152", "mm"
            if space in wanted and _locate(table, path, space, unit):
                located[name] = (table, -wanted.index(space))  # a session's table replaces the patient's
        except InputError as error:
            problems += [error] * (space in wanted)
    if located:
        marks = read_marks(tables)
        deep = {*marks["deep"], *deep_channels}
        ranked = [(Contacts(table, marks, *_screen(table, deep, settings)), rank) for table, rank in located.values()]
        return max(
            ranked[::-1], key=lambda own: (not own[0].fault, np.isfinite(own[0].table.columns["x"]).sum(), own[1])
        )[0]
    if problems:
        raise problems[0]
    if others := spaces - set(wanted):
        sought = "MNI or fsaverage" if settings.space == "auto" else settings.space
        raise NoCoordinatesError(f"no {sought} coordinates, only {', '.join(sorted(others))}")
    raise NoCoordinatesError("no contact has coordinates" if spaces else "there is no electrodes.tsv")


def any_contacts(
    recording: Recording, settings: NetworkSettings, channels: Sequence[str], deep: Collection[str]
) -> Contacts:
    """Return the contacts, with coordinates if those can be trusted. Without a table, the `channels` name them."""
    with suppress(NoCoordinatesError):
        if not recording.scalp and not (contacts := read_contacts(recording, settings, deep)).fault:
            return contacts
    tables = [] if recording.scalp else [Notes.read(path, _PLACES) for path in recording.electrodes]
    if tables:
        table = max(tables, key=lambda own: len(own.names))
    else:
        ends = [halves.group(1, 3) if (halves := PAIR_NAME.fullmatch(name)) else [name] for name in channels]
        table = Notes(list(dict.fromkeys(name for own in ends for name in own)), {})
    return Contacts(table, read_marks(tables), np.nan, "", standard=False)


def read_marks(tables: Collection[Notes]) -> Marks:
    """Gather what the tables note about each name."""
    marks: Marks = defaultdict(set)
    for table in tables:
        anatomy = [column for column in table.columns if _ANATOMY.search(column) and column not in _SURFACE_ONLY]
        # A lead's group and description name its target, which most of its contacts are not in.
        others = [column for column in table.columns if column not in (*_NOTES, *XYZ, *_MNI)]
        for mark, pattern, columns in [
            ("micro", _MICRO, ["type", "description"]),
            ("deep", _DEEP, ["type", "description"]),
            ("bad", _BAD, ["status", "category"]),
            ("epileptic", _EPILEPTIC, ["category"]),
            ("hippocampal", _HIPPOCAMPUS, [*others, "ind.region"]),
        ]:
            for cells in map(table.text, table.columns.keys() & columns):
                if marking := {cell for cell in filter(_LETTER.search, set(cells)) if _says(pattern, cell)}:
                    marks[mark].update(compress(table.names, map(marking.__contains__, cells)))
        for cells in map(table.text, anatomy):
            marks["labelled"].update(compress(table.names, [cell.lower() not in UNLABELLED for cell in cells]))
    return marks


@cache
def _says(pattern: re.Pattern[str], cell: str) -> bool:
    items = re.split(r"[,;|/+]", cell.lower()) if len(cell) < 100 else []
    return any(pattern.fullmatch(" ".join(re.findall(r"[^\W_]+", item))) for item in items)


def _locate(table: Notes, path: Path, space: str, unit: str) -> bool:
    """Put a table's coordinates in MNI152 millimetres, and tell whether it has any."""
    if not set(XYZ) <= set(table.columns):
        return False
    if (scale := _MILLIMETRES.get(unit.strip().lower())) is None:
        raise InputError(f"{path.name} has coordinates in {unit}, where m, cm or mm are needed")
    points = table.points * scale
    # Zeros and -999 stand in for a missing place.
    points[np.isnan(points).any(axis=1) | (points == 0).all(axis=1) | (points <= -999).all(axis=1)] = np.nan
    if len(set(table.names)) < len(table.names):
        places = pd.DataFrame(points).groupby(np.array(table.names, object))
        points = np.where(
            (places.transform("nunique") > 1).any(axis=1).to_numpy()[:, None], np.nan, places.transform("first")
        )
    if space == "fsaverage":
        points = points @ _FSAVERAGE_TO_MNI152[:, :3].T + _FSAVERAGE_TO_MNI152[:, 3]
    table.columns.update(zip(XYZ, points.T, strict=True))
    return not np.isnan(points).all()


def _screen(contacts: Notes, deep: Collection[str], settings: NetworkSettings) -> tuple[float, str]:
    """Return the share of contacts that are off the cortex, and any fault. `deep` names those that are meant to be."""
    points, sites = contacts.points, set(contacts.names)
    located = ~np.isnan(points[:, 0])
    points, regions = points[located], np.array([label.lower() for label in contacts.text("ind.region")])[located]
    meant = {site for name in deep for site in (find_name(name, sites), *split_pair(name, sites))}
    far = is_off_cortex(points, settings.off_cortex_mm, settings.surface)
    cortical = np.array([name not in meant for name in contacts.names])[located]
    share = float(far[cortical].mean()) if cortical.any() else 0.0
    if len(points) >= 10 and np.median(np.linalg.norm(np.diff(points, axis=0), axis=1)) < 1.2 and np.ptp(points) < 25:
        return share, "wrong coordinates: all contacts lie close together, so iEEGCoordinateUnits seems to be wrong"
    if share > settings.max_off_cortex:
        return share, (
            f"wrong coordinates: over {settings.max_off_cortex:.0%} of contacts are more than "
            f"{settings.off_cortex_mm:g} mm from the cortex"
        )
    astray = distance_to_region(points, regions)
    if np.isfinite(astray).sum() >= 10 and np.nanmedian(astray) > settings.max_label_mm:
        limit = f"{settings.max_label_mm:g} mm"
        return share, f"wrong coordinates or labels: most contacts are over {limit} from their region"
    return share, ""


def _coordinate_system(electrodes: Path, recording: Recording) -> dict[str, object]:
    space = entities(electrodes).get("space")
    systems = (path for path in recording.sidecars if path.name.endswith("_coordsystem.json"))
    return read_json(*(path for path in systems if entities(path).get("space") in (space, None)))
