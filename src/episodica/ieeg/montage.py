"""A recording's bipolar pairs: which there are, where they lie, and which cannot be used."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from episodica.bids import entities, natural_key, read_json
from episodica.errors import InputError
from episodica.ieeg.atlas import assign_networks, distance_to_cortex, distance_to_region
from episodica.ieeg.recording import Recording, Signal
from episodica.ieeg.settings import NetworkSettings
from episodica.tables import Column, read_table

XYZ = ["x", "y", "z"]
_MILLIMETRES = {"m": 1000, "cm": 10, "mm": 1, "n/a": 1}
# From FreeSurfer's documentation of its coordinate systems.
_FSAVERAGE_TO_MNI152 = np.array(
    [[0.9975, -0.0073, 0.0176, -0.0429], [0.0146, 1.0009, -0.0024, 1.5496], [-0.0130, -0.0093, 0.9971, 1.1840]]
)
_WIDEST_GRID = 32
_INTRACRANIAL = ("ecog", "seeg", "dbs", "")
_MARKS = ("type", "description", "status", "category", "ind.region")
_NOTES = (*(Column(name, required=False, allow_missing=True) for name in (*_MARKS, "group")), Column("name"))


@dataclass(frozen=True)
class Montage:
    """One row of `pairs` for each bipolar pair, screened or not.

    Its columns: pair, anode, cathode, x, y, z, pair_length_mm, the distance to each network, network, built (from
    two channels), epileptic, coincident (under 1 mm long) and `excluded`, which is the reason or "".
    """

    pairs: pd.DataFrame
    off_cortex: float
    """The share of located contacts that are far from the cortex."""
    fault: str
    """Why the coordinates as a whole cannot be trusted, or ""."""


def read_montage(recording: Recording, settings: NetworkSettings, epileptic: Collection[str] = ()) -> Montage:
    """Use the recording's pairs if it is bipolar, or else build them. `epileptic` names contacts or pairs."""
    contacts = read_contacts(recording, settings.space)
    channels = _channels(recording)
    halves = [split_pair(name, contacts.index) for name in channels.index]
    built = not recording.bipolar and sum(map(all, halves)) <= len(halves) / 2
    if built:
        halves = list(adjacent_contacts(contacts[contacts.index.isin(channels.index)]))
    names = ["-".join(pair) for pair in halves] if built else list(channels.index)
    pairs = pd.DataFrame(halves, columns=["anode", "cathode"], dtype=str)
    pairs.insert(0, "pair", pd.array(names, dtype="str"))
    if built:
        unknown = channels.index.difference(contacts.index)
        pairs = pd.concat([pairs, pd.DataFrame({"pair": unknown, "anode": "", "cathode": ""})], ignore_index=True)

    anode, cathode = (contacts[XYZ].reindex(pairs[end]).to_numpy() for end in ("anode", "cathode"))
    pairs[XYZ] = (anode + cathode) / 2
    pairs["pair_length_mm"] = np.linalg.norm(anode - cathode, axis=1)
    pairs = pairs.join(assign_networks(pairs[XYZ].to_numpy(), settings))

    def involves(sites: Collection[str]) -> pd.Series:
        return pairs[["pair", "anode", "cathode"]].isin(set(sites)).any(axis=1)

    def marked(column: str, pattern: str) -> pd.Series:
        return involves(
            [name for table in (contacts, channels) for name in table.index[table[column].str.contains(pattern)]]
        )

    pairs["built"] = built
    pairs["epileptic"] = involves(epileptic) | marked("category", "soz|interictal|brain_lesion")
    pairs["coincident"] = pairs["pair_length_mm"] < 1
    reasons = {
        "a contact is not in the electrode table": pairs["anode"] == "",
        "a contact has no coordinates": pairs["x"].isna(),
        "micro-wire": marked("type", "micro")
        | marked("description", "micro")
        | pairs["pair"].str.contains("(?i)micro"),
        "marked as bad": marked("status", "bad") | marked("category", "bad_channel"),
        f"contacts over {settings.max_pair_mm:g} mm apart": pairs["pair_length_mm"] > settings.max_pair_mm,
        "in the hippocampus": pairs["hippocampal"] & (not settings.keeps_hippocampus),
        "in no network": pairs["network"] == "",
        "epileptic site": pairs["epileptic"] & settings.exclude_epileptic,
    }
    pairs["excluded"] = np.select(list(reasons.values()), list(reasons), "")
    return Montage(pairs, *_screen(contacts.dropna(subset=XYZ), settings))


def common_pairs(sessions: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Return the pairs that are usable in every session, and in the same network, at their first session's place."""
    usable = pd.concat([pairs[pairs["excluded"] == ""] for pairs in sessions], ignore_index=True)
    same = usable.groupby(["pair", "network"])["epileptic"]
    usable["epileptic"] = same.transform("any")
    return usable[same.transform("size") == len(sessions)].drop_duplicates("pair").reset_index(drop=True)


def shortage(pairs: pd.DataFrame, settings: NetworkSettings) -> str:
    """Return why these pairs are too few to analyse, or ""."""
    short = [name for name in settings.areas if (pairs["network"] == name).sum() < settings.min_pairs]
    return f"fewer than {settings.min_pairs} pairs in {' and '.join(short)}" if short else ""


def read_contacts(recording: Recording, space: str = "auto") -> pd.DataFrame:
    """Return the contacts by name, in MNI152 millimetres. One that lacks any coordinate has none."""
    found = {}
    for path in recording.electrodes:
        system = _coordinate_system(path, recording)
        name = entities(path).get("space") or str(system.get("iEEGCoordinateSystem", "an unnamed space"))
        standard = (
            "fsaverage" if name.lower() in ("fsaverage", "mni305") else "MNI152" if name[:3].lower() == "mni" else name
        )
        found[standard] = (path, str(system.get("iEEGCoordinateUnits", "mm")))
    wanted = ["fsaverage", "MNI152"] if space == "auto" else [space]
    for name in (name for name in wanted if name in found):
        path, unit = found[name]
        if unit not in _MILLIMETRES:
            raise InputError(f"{path.name} has coordinates in {unit}, which is no length")
        table = _read_notes(path, [Column(axis, "number", allow_missing=True) for axis in XYZ])
        points = table[XYZ].to_numpy() * _MILLIMETRES[unit]
        points[np.isnan(points).any(axis=1)] = np.nan
        table[XYZ] = (
            points @ _FSAVERAGE_TO_MNI152[:, :3].T + _FSAVERAGE_TO_MNI152[:, 3] if name == "fsaverage" else points
        )
        if table["x"].notna().any():
            return table
    if others := found.keys() - wanted:
        raise InputError(f"no MNI or fsaverage coordinates, only {', '.join(sorted(others))}")
    raise InputError("no contact has coordinates" if found else "there is no electrodes.tsv")


def split_pair(name: str, contacts: Collection[str]) -> tuple[str, str]:
    """Split a pair's name where both halves are known contacts, whose own names may hold hyphens; else ("", "")."""
    splits = [(name[: hyphen.start()], name[hyphen.end() :]) for hyphen in re.finditer("-", name)]
    known = [(anode, cathode) for anode, cathode in splits if anode in contacts and cathode in contacts]
    return known[0] if len(known) == 1 and name not in contacts else ("", "")


def adjacent_contacts(contacts: pd.DataFrame) -> Iterator[tuple[str, str]]:
    """Yield neighbours on each lead: successive contacts of a strip or depth electrode, and a grid's rows and columns.

    Tables do not give a grid's width, and warping to a template bends it too much for nearest neighbours to do.
    So of all widths, a single row included, the one whose neighbours lie closest together is taken.
    """
    lead = contacts["group"].where(contacts["group"] != "", contacts.index.str.rstrip("0123456789"))
    for _, members in contacts.groupby(lead, sort=False):
        names = sorted(members.index, key=natural_key)
        layouts = [list(pairwise(names))]
        numbered = {int(found[0]): name for name in names if (found := re.search(r"[0-9]{1,4}$", name))}
        if len(numbered) == len(names) and not members["type"].isin(["strip", "depth", "micro"]).all():
            for width in range(2, min((max(numbered) - min(numbered) + 1) // 2, _WIDEST_GRID) + 1):
                steps = [(n, n + step) for n in numbered for step in (1, width) if step > 1 or n % width]
                layouts.append([(numbered[a], numbered[b]) for a, b in steps if b in numbered])
        place = dict(zip(members.index, members[XYZ].to_numpy(), strict=True))
        lengths = [pd.Series([np.linalg.norm(place[a] - place[b]) for a, b in pairs], dtype=float) for pairs in layouts]
        yield from layouts[np.argmin(np.nan_to_num([own.mean() for own in lengths], nan=np.inf))]


def _screen(contacts: pd.DataFrame, settings: NetworkSettings) -> tuple[float, str]:
    points = contacts[XYZ].to_numpy()
    share = float(np.mean(distance_to_cortex(points, settings.surface) > settings.off_cortex_mm))
    if share > settings.max_off_cortex:
        return share, (
            f"wrong coordinates: over {settings.max_off_cortex:.0%} of contacts are more than "
            f"{settings.off_cortex_mm:g} mm from the cortex"
        )
    astray = pd.Series(distance_to_region(points, contacts["ind.region"].to_numpy(str))).dropna()
    if len(astray) >= 10 and astray.median() > settings.max_label_mm:
        return (
            share,
            f"wrong coordinates or labels: most contacts are over {settings.max_label_mm:g} mm from their region",
        )
    return share, ""


def _coordinate_system(electrodes: Path, recording: Recording) -> dict[str, object]:
    space = entities(electrodes).get("space")
    systems = (path for path in recording.sidecars if path.name.endswith("_coordsystem.json"))
    return read_json(*(path for path in systems if entities(path).get("space") in (space, None)))


def _channels(recording: Recording) -> pd.DataFrame:
    if recording.channels:
        table = _read_notes(recording.channels)
        return table[table["type"].isin(_INTRACRANIAL)]
    if not recording.downloaded:
        raise InputError("there is neither a channels.tsv nor a signal")
    return pd.DataFrame("", index=Signal(recording).names, columns=_MARKS)


def _read_notes(path: Path, others: Sequence[Column] = ()) -> pd.DataFrame:
    """Read a table of contacts or channels. Names keep their case, and a name listed twice counts once."""
    table = read_table(path, [*_NOTES, *others]).drop_duplicates("name").set_index("name")
    marks = {name: table[name].fillna("").str.lower() if name in table else "" for name in _MARKS}
    return table.assign(**marks, group=table["group"].fillna("") if "group" in table else "")
