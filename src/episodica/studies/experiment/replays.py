"""What an experiment's replay stages replayed: its tables, its lines in the summary, and its section of the report."""

from collections.abc import Collection, Sequence
from itertools import cycle

import pandas as pd

from episodica.circuits.protocol import result_names
from episodica.circuits.stages import Pair
from episodica.errors import InputError
from episodica.leabra.free_running import Event
from episodica.report.citations import SINGH
from episodica.report.page import GREY, PALETTE, Page, Tables
from episodica.studies.experiment.inside import stage_columns
from episodica.studies.experiment.inside_page import mean_bars, panel_grid, row_labels, shared_legend
from episodica.studies.subjects import stack, t_tests

_OF_AN_EVENT = ("block", *Event._fields, "match", "wrong_units", "recognised")
_OF_THE_OTHER_TABLES = ("cycles", "events", "plus_threshold", "minus_threshold", "column", "value", "items")
_UNCLEAR = "(unclear)"
_MOST_LINES, _MOST_NAMED_ITEMS = 8, 30


def check_factors(factors: Collection[str]) -> None:
    for name in sorted({*factors} & {*_OF_AN_EVENT, *_OF_THE_OTHER_TABLES}):
        raise InputError(f'the tables of replay have a column "{name}" of their own. Rename that factor.')


def count_replays(tables: Tables, items: Sequence[Pair], columns: Sequence[str]) -> dict[str, pd.DataFrame]:
    """Return the events, each subject's number of them for each value of some of the table's columns, and the means."""
    blocks, own = tables["replay_blocks"], pd.DataFrame(list(items))
    where = ["run", *stage_columns(blocks)]
    names = result_names([*where[1:-1], *own], ("run", "stage", *_OF_AN_EVENT))
    events = tables["replays"].reindex(columns=[*where, *_OF_AN_EVENT, *(names[name] for name in own)])
    events = events.astype(dict.fromkeys(_OF_AN_EVENT, int) | {"match": float, "recognised": bool})
    cells, counts = blocks[where].fillna("").drop_duplicates(), []
    for column in columns or ["item"]:
        values = own[column].value_counts(sort=False).rename_axis("value").reset_index(name="items")
        values.loc[len(values)] = [_UNCLEAR, 0]
        named = events[where].fillna("").assign(value=events[names[column]].where(events["recognised"], _UNCLEAR))
        found, wanted = named.value_counts(), cells.assign(column=column).merge(values, how="cross")
        counts.append(wanted.assign(events=[found.get(tuple(key), 0) for key in wanted[[*named]].to_numpy()]))
    each, groups = stack(counts), [*where[1:], "column", "value", "items"]
    means = t_tests(each.set_index(groups)["events"], groups, mean="events")[[*groups, "events", "ci_low", "ci_high"]]
    return {"replays": events, "replay_counts": each, "replay_means": means}


def replay_findings(tables: Tables) -> list[str]:
    """Say how many events each stage had, and what to try where a block had none."""
    if (blocks := tables.get("replay_blocks")) is None:
        return []
    counts, lines = tables["replay_counts"], []
    counts = counts[counts["column"] == counts["column"].iloc[0]]
    *forks, _ = where = stage_columns(blocks)
    if pooled := len(blocks[where].drop_duplicates()) > _MOST_LINES // 2:
        where = ["stage"]
    counted = dict(list(counts.fillna("").groupby(where)))
    for key, own in list(blocks.fillna("").groupby(where, sort=False))[:_MOST_LINES]:
        found = counted[key].groupby("value", sort=False)["events"].sum()
        shares = ", ".join(f"{value} {count / found.sum():.0%}" for value, count in found.items() if count)
        named = f" By {counts['column'].iloc[0]}: {shares}." if shares and len(found) <= _MOST_LINES else ""
        levels = [f"{name}: {level}" for name, level in zip(forks, key[:-1], strict=False) if level]
        place = ", ".join(["over all conditions"] if pooled and forks else levels)
        stage = f'the stage "{key[-1]}"' + f" ({place})" * bool(place)
        lines.append(f"A block of {stage} had {own['events'].mean():.1f} learning events on average.{named}")
    if len(idle := blocks[blocks["events"] == 0]):
        names = ", ".join(idle["stage"].unique())
        lines.append(f"{len(idle)} of {len(blocks)} blocks (of {names}) had no learning event, and so changed nothing.")
        lines[-1] += f" {_remedy(idle)}"
    return lines


def _remedy(idle: pd.DataFrame) -> str:
    block = idle.sort_values("stable_share").iloc[len(idle) // 2]
    if block["highest_stability"] < 0.99:
        return (
            f"The network never settled, least of all {block['least_stable_layer']}. Train it for longer, or if that "
            "layer is silent, switch it off or leave it out of `stability_layers`."
        )
    if block["abandoned"]:
        return "Its stable states ended too abruptly for a minus phase. Try a lower minus_threshold."
    if block["stable_share"] > 0.01:
        return "The network stayed in one state. Try more cycles, or a larger depression.inc or oscillation."
    return (
        f"Stability peaked at {block['highest_stability']:.6f}, against a plus threshold of "
        f"{block['plus_threshold']:.6f}. Try more cycles or a larger depression.inc, and leave out plus_threshold so "
        "that one is found."
    )


def add_replays(page: Page, tables: Tables) -> None:
    if (blocks := tables.get("replay_blocks")) is None:
        return
    page.citations = [*page.citations, SINGH]
    page.section(
        "Replay",
        "In sleep the network ran freely. A learning event is a stable state followed by a less stable one. It is "
        "named after the item nearest to the stable state, and is unclear if it matched none well.",
    )
    if len(tables["replays"]):
        counts = tables["replay_counts"]
        _raster(page, tables["replays"], blocks, counts["column"].iloc[0])
        *forks, _ = stage_columns(counts)
        few = counts[counts.groupby("column")["value"].transform("nunique") <= _MOST_NAMED_ITEMS]
        for number, (column, own) in enumerate(few.groupby("column", sort=False), start=1):
            sizes = own["items"].map(" ({})".format).where((own["items"] > 0) & (column != "item"), "")
            page.text(
                f"Events of a subject by {column}" + ", with the number of items in brackets" * bool(sizes.any()) + "."
            )
            own = own.assign(value=own["value"] + sizes)
            mean_bars(page, f"replay_counts_{number}", own, "events", "Events", forks or ["column"], "value", ["stage"])
    caption = "The first rows of replay_blocks.csv. The counts and their intervals are in replay_means.csv."
    page.table(blocks.loc[:, :"plus_threshold"], caption, max_rows=6, digits=6)


def _raster(page: Page, events: pd.DataFrame, blocks: pd.DataFrame, column: str) -> None:
    run, forks = events["run"].iloc[0], stage_columns(blocks)[:-1]
    events, blocks = events[events["run"] == run], blocks[blocks["run"] == run]
    item, column = (name if name in events else f"own_{name}" for name in ("item", column))
    known = events[events["recognised"]].sort_values([column, item])
    rows = {name: row for row, name in enumerate([*known[item].unique(), _UNCLEAR])}
    levels = list(known[column].unique()) if column != item else []
    labels = row_labels(blocks.fillna(""), forks) if forks else pd.Series("", blocks.index)
    caption = f"What subject {run} replayed, and when. A dot is an event. Items that never came are not listed."
    colours = dict(zip(levels, cycle(PALETTE[:-1]))) | {_UNCLEAR: GREY}
    height = 1 + 0.11 * min(len(rows), _MOST_NAMED_ITEMS)
    with panel_grid(page, "replays", caption, labels, 1, height) as (figure, drawn):
        for axes, mask in drawn:
            own = blocks[mask].assign(start_=blocks[mask]["cycles"].cumsum() - blocks[mask]["cycles"])
            dots = events.merge(own[[*forks, "block", "start_"]])
            places = dots[item].where(dots["recognised"], _UNCLEAR).map(rows)
            series = (dots[column] if levels else pd.Series("recognised", dots.index)).where(
                dots["recognised"], _UNCLEAR
            )
            for level, some in dots.groupby(series):
                colour = colours.get(level, PALETTE[0])
                axes.scatter(some["start_"] + some["cycle"], places[some.index], 9, colour, label=str(level)[:30])
            for start, stage in own[["start_", "stage"]].to_numpy()[:: 1 + len(own) // 13]:
                axes.axvline(start, color=GREY, linewidth=0.5)
                axes.text(start, -0.7, f" {stage}", fontsize=7, va="bottom")
            named = list(rows)[:: -1 - len(rows) // (_MOST_NAMED_ITEMS + 1)]
            axes.set_yticks([rows[name] for name in named], [name[:20] for name in named], fontsize=6.5)
            axes.set(xlim=(0, own["cycles"].sum()), ylim=(len(rows) - 0.3, -2), xlabel="Cycle")
        if 0 < len(levels) < len(PALETTE):
            shared_legend(figure)
