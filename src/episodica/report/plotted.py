"""The table of what a figure plots, read from the figure itself so that the two cannot differ."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import collections, colors, container, contour, image, lines, patches, text, ticker

_NUMBERS = ("x", "y", "x_end", "y_end", "value")
_COLUMNS = ("panel", "series", "mark", "x_label", "y_label", *_NUMBERS, "x_axis", "y_axis")
_NO_LABEL = re.compile(r"_(child\d+|container\d+|nolegend_)|None")


def plotted(figure: Any) -> pd.DataFrame:
    """Return a row for each mark. A label that starts with "_" is kept from the legend, and names the kind of mark.

    A mark without a label of its own belongs to the series that has its colour.
    """
    panels = [axes for axes in figure.axes if axes.get_label() != "<colorbar>"]
    drawn = [list(_artists(axes)) for axes in panels]
    everywhere = _by_colour([artist for artists in drawn for artist in artists])
    parts: dict[str, list[Any]] = {name: [np.empty(0)] for name in _COLUMNS}
    for number, (axes, artists) in enumerate(zip(panels, drawn, strict=True), start=1):
        named, ticks = everywhere | _by_colour(artists), {name: _ticks(axes, name) for name in "xy"}
        about = {
            "panel": axes.get_title("left") or axes.get_title() or str(number),
            "x_axis": _axis_title(axes, "x") or figure.get_supxlabel(),
            "y_axis": _axis_title(axes, "y") or figure.get_supylabel(),
        }
        for artist, label, shades, lying in artists:
            series = label if label[:1] not in "_" else next((named[s] for s in shades if s in named), "")
            scale = getattr(artist, "get_data_transform", artist.get_transform)()
            for kind, *numbers in _marks(artist, lying):
                values = np.full((len(_NUMBERS), np.broadcast(*numbers).size), np.nan)
                values[: len(numbers)] = [np.ravel(one) for one in np.broadcast_arrays(*numbers)]
                values = values[:, ~np.isnan(values[[0, 1, 4] if kind == "cell" else [0, 1]]).any(axis=0)]
                if scale is axes.get_xaxis_transform():  # its height is a place on the page
                    values[1::2] = np.nan
                elif scale is axes.get_yaxis_transform():
                    values[0:3:2] = np.nan
                words = about | {"series": series, "mark": label[1:] if label.startswith("_") else kind}
                own = {name: np.full(values.shape[1], " ".join(word.split()), object) for name, word in words.items()}
                own |= {f"{name}_label": _nearest(ticks[name], at) for name, at in zip("xy", values, strict=False)}
                for name, column in (own | dict(zip(_NUMBERS, values, strict=True))).items():
                    parts[name].append(column)
    return pd.DataFrame({name: np.concatenate(columns) for name, columns in parts.items()})


def _artists(axes: Any) -> Iterator[tuple[Any, str, list[str], bool]]:
    """Yield each artist with its label, its colours, and whether it is a bar that lies on its side."""
    groups = {artist: group for group in axes.containers for artist in group.get_children()}
    for artist in (*axes.patches, *axes.lines, *axes.collections, *axes.images, *axes.texts):
        group, is_a = groups.get(artist, artist), partial(isinstance, artist)
        if is_a(lines.Line2D):
            if isinstance(group, container.ErrorbarContainer) and artist is not group.lines[0]:
                continue  # a cap repeats the end of its bar
            shades: list[Any] = [artist.get_markerfacecolor(), artist.get_color()]
        elif is_a(collections.Collection):
            both = (artist.get_facecolor(), artist.get_edgecolor()) if artist.get_array() is None else ()
            shades = [own[0] for own in both if len(own) and (own == own[0]).all()]
        else:
            shades = [artist.get_facecolor()] if is_a(patches.Patch) else []
        label = artist.get_text() if is_a(text.Text) else str(group.get_label())
        lying = getattr(group, "orientation", "") == "horizontal"
        yield artist, "" if _NO_LABEL.fullmatch(label) else label, [colors.to_hex(one) for one in shades], lying


def _by_colour(artists: list[tuple[Any, str, list[str], bool]]) -> dict[str, str]:
    """Return the name of each colour that only one series has."""
    names: dict[str, set[str]] = {}
    for _, label, shades, _ in artists:
        if shades and label[:1] not in "_":
            names.setdefault(shades[-1], set()).add(label)
    return {shade: own.pop() if len(own) == 1 else "" for shade, own in names.items()}


def _marks(artist: Any, lying: bool) -> Iterator[tuple[Any, ...]]:
    """Yield a kind of mark with its x and y, and then any x_end, y_end and value."""
    is_a = partial(isinstance, artist)
    if is_a(lines.Line2D):
        points, marked = artist.get_xydata(), artist.get_marker() not in ("None", "")
        if len(points) == 2 and not marked and (points[0] == points[1]).any():
            yield "segment", *points.ravel()
        else:
            yield "point" if marked else "line", *points.T
    elif is_a(collections.LineCollection):
        yield "segment", *np.reshape([ends for ends in artist.get_segments() if len(ends) == 2], (-1, 4)).T
    elif is_a(collections.PathCollection):
        value = np.nan if artist.get_array() is None else np.ma.filled(artist.get_array().astype(float), np.nan)
        yield "point", *np.ma.filled(artist.get_offsets(), np.nan).T, np.nan, np.nan, value
    elif is_a(collections.PolyCollection):
        for points in (path.vertices for path in artist.get_paths()):
            x, y = points[np.lexsort(points.T[::-1])].T
            places, first, count = np.unique(x, return_index=True, return_counts=True)
            yield "band", places, y[first], np.nan, y[first + count - 1]
    elif is_a(collections.QuadMesh | image.AxesImage):
        cells = np.ma.filled(artist.get_array().astype(float), np.nan)
        if is_a(collections.QuadMesh):
            across, down = artist.get_coordinates()[0, :, 0], artist.get_coordinates()[:, 0, 1]
        else:
            left, right, bottom, top = artist.get_extent()
            first, last = (top, bottom) if artist.origin == "upper" else (bottom, top)
            across = np.linspace(left, right, cells.shape[1] + 1)
            down = np.linspace(first, last, len(cells) + 1)
        if cells.ndim == 2:
            yield "cell", (across[1:] + across[:-1]) / 2, (down[1:] + down[:-1])[:, None] / 2, np.nan, np.nan, cells
    elif is_a(patches.Rectangle):
        (x, y), width, height = artist.get_xy(), artist.get_width(), artist.get_height()
        if artist.get_data_transform() is not artist.axes.transData:
            yield "band", x, y, x + width, y + height
        else:
            yield "bar", *((width, y + height / 2) if lying else (x + width / 2, height))
    elif is_a(contour.ContourSet) and not artist.filled:
        yield from (("outline", *path.vertices.T) for path in artist.get_paths())
    elif is_a(patches.Polygon):
        yield "outline", *artist.get_xy().T
    elif is_a(text.Annotation) and artist.xycoords == "data":
        yield "text", *artist.xy


def _axis_title(axes: Any, name: str) -> str:
    """Return the title of an axis, or that of the panels which share it."""
    siblings = getattr(axes, f"get_shared_{name}_axes")().get_siblings(axes)
    titles = {getattr(one, f"get_{name}label")() for one in siblings} - {""}
    return getattr(axes, f"get_{name}label")() or (titles.pop() if len(titles) == 1 else "")


def _ticks(axes: Any, name: str) -> list[tuple[Any, Any, float]]:
    """Return the places, words and reach of an axis's named ticks, and of any second row that groups them."""
    found = []
    for one in (axes, *axes.child_axes):
        axis = getattr(one, f"{name}axis")
        given = isinstance(axis.get_major_locator(), ticker.FixedLocator) or axis.have_units()
        if given and not isinstance(axis.get_major_formatter(), ticker.ScalarFormatter):
            places = np.asarray(axis.get_majorticklocs(), float)
            words = [" ".join(word.split()) for word in axis.get_major_formatter().format_ticks(places)]
            found += [(places, np.array(words, object), 0.5 if one is axes else np.inf)] * bool(words)
    return found


def _nearest(ticks: list[tuple[Any, Any, float]], at: Any) -> Any:
    labels = np.full(len(at), "", object)
    for row, (places, words, reach) in enumerate(ticks):
        distance = np.abs(at[:, None] - places)
        labels += np.where(distance.min(axis=1) < reach, ", " * row + words[distance.argmin(axis=1)], "")
    return labels
