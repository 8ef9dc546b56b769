"""Regions that need no atlas: by a column of labels, by lists of channels, or all channels."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from episodica.errors import InputError, unknown_name
from episodica.ieeg.contacts import UNLABELLED, Notes
from episodica.ieeg.names import Pair, find_name
from episodica.ieeg.recording import Recording
from episodica.ieeg.settings import RegionSettings
from episodica.tables.cells import plain_name


def assign_regions(
    sites: Sequence[Pair], hippocampal: NDArray[np.bool_], recording: Recording, settings: RegionSettings
) -> tuple[list[str], NDArray[np.bool_]]:
    """Return each pair's region, or "", and which pairs have none because their contacts are in two."""
    if settings.region_channels:
        known = {name for site in sites for name in site.names}
        listed = {find_name(n, known): region for region, own in settings.region_channels.items() for n in own}
        listed.pop("", None)
        ends = [{listed.get(end, "") for end in (site.anode, site.cathode) if end} for site in sites]
        found = [
            {listed[site.pair]} if site.pair in listed else set() if "" in own else own
            for site, own in zip(sites, ends, strict=True)
        ]
    elif settings.regions in ("all", "hippocampus"):
        found = [{settings.regions} if settings.regions == "all" or inside else set() for inside in hippocampal]
    else:
        labels = _labels(recording, settings.regions)
        found = [
            {region for name in site for region in _regions_of(labels.get(name, ""), settings)}
            for site in ([own.pair] if own.pair in labels else own.names for own in sites)
        ]
    return [min(own) if len(own) == 1 else "" for own in found], np.array([len(own) > 1 for own in found], bool)


def _labels(recording: Recording, column: str) -> dict[str, str]:
    """Return the label of each contact or channel that has one."""
    tables = [Notes.read(path) for path in (*recording.electrodes, recording.channels) if path]
    having = [(table, name) for table in tables for name in table.columns if plain_name(name) == plain_name(column)]
    if not having:
        known = sorted({name for table in tables for name in table.columns} - set("xyz"))
        if not known:
            raise InputError(f"no electrodes.tsv or channels.tsv has the column {column}")
        raise unknown_name("column of the electrode or channel table", column, known)
    cells = [cell for table, name in having[::-1] for cell in zip(table.names, table.text(name), strict=True)]
    return {name: label for name, label in cells if label.lower() not in UNLABELLED}


def _regions_of(label: str, settings: RegionSettings) -> list[str]:
    if not label or not settings.region_labels:
        return [label] if label else []
    return [
        region
        for region, patterns in settings.region_labels.items()
        if any(re.fullmatch(".*".join(map(re.escape, own.split("*"))), label, re.IGNORECASE) for own in patterns)
    ]
