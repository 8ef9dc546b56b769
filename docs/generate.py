"""A MkDocs hook that writes the look-up pages from the code, so that they cannot fall behind it."""

import inspect
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from importlib import import_module
from pathlib import Path
from typing import Any

from cyclopts import App, Argument
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from pygments.formatters import HtmlFormatter

from episodica.cli import build_app, commands
from episodica.cli.study import Common
from episodica.leabra import FreeRun, NetworkSpec, Probe, TrialKind
from episodica.leabra.emergent_names import LAYER_NAMES, PROJECTION_NAMES
from episodica.studies import STUDIES, find_study

Schema = Mapping[str, Any]
ROOT = Path(__file__).parents[1]
API = {
    "episodica": None,  # None stands for all that the package exports
    "episodica.leabra": ["Simulator", "Recording", "fit_patterns"],
    "episodica.leabra.emergent_weights": ["read_weights", "write_weights"],
    "episodica.leabra.emergent_patterns": ["read_patterns", "write_patterns", "patterns_for"],
    "episodica.leabra.emergent_names": ["translate"],
    "episodica.studies.view": ["record_trial", "view_network"],
    "episodica.associates": None,
    "episodica.fitting": None,
    "episodica.recall.cmr.model": ["CMR"],
    "episodica.decoding.analysis": ["Activity", "decode_subject"],
    "episodica.decoding.data": ["Voltage", "Trials", "Retrieval"],
    "episodica.decoding.targets": ["analyse_trials"],
    "episodica.decoding.speech": ["Speech"],
    "episodica.decoding.trials": ["Words", "standardise"],
    "episodica.runs": ["Run"],
    "episodica.settings": ["Settings", "resolve"],
    "episodica.tables": ["Column", "read_table", "write_table"],
    "episodica.report.page": ["Page"],
}
_WORDS = {"integer": "whole number", "number": "number", "string": "text", "boolean": "true or false"}
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


def on_files(files: Files, config: MkDocsConfig) -> Files:
    pages = {
        "reference/commands.md": commands_page(),
        "reference/settings.md": settings_page(),
        "reference/network.md": network_page(),
        "reference/api.md": api_page(),
        "reference/emergent-names.md": emergent_page(),
    }
    for path, parts in pages.items():
        files.append(File.generated(config, path, content="\n\n".join(parts)))
    for name in ("CONTRIBUTING.md", "CHANGELOG.md"):
        text = (ROOT / name).read_text("utf-8").replace("](docs/", "](")
        files.append(File.generated(config, name.lower(), content=text))
    files.append(File.generated(config, "code.css", content=HtmlFormatter().get_style_defs(".highlight")))
    return files


def on_post_build(config: MkDocsConfig) -> None:
    """Turn the search index into a script for search.js. A page's own entry only repeats its sections, so it goes."""
    index = Path(config.site_dir, "search/search_index.json")
    entries = json.loads(index.read_text("utf-8"))["docs"]
    titles = {entry["location"]: entry["title"] for entry in entries}
    sections = [one | {"page": titles[one["location"].partition("#")[0]]} for one in entries if "#" in one["location"]]
    index.with_name("sections.js").write_text(f"const SECTIONS = {json.dumps(sections)};", "utf-8")
    index.unlink()


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(" ".join(cell.split()) for cell in line) + " |" for line in lines)


def commands_page() -> Iterator[str]:
    sections, common = [], []
    for name in commands():
        command = reduce(App.__getitem__, name.split(), build_app(name.split()))
        arguments = [
            argument for argument in command.assemble_argument_collection(parse_docstring=True) if argument.show
        ]
        own = [_option(argument) for argument in arguments if not _is_common(argument)]
        common = [_option(argument) for argument in arguments if _is_common(argument)] or common
        about = inspect.getdoc(command.default_command).partition("\nParameters\n")[0]
        sections += [f"## {name}", about, table(["Argument", "Meaning"], own) if own else ""]
        if name.replace(" ", "_") in STUDIES:
            sections.append(f"[All settings of `{name}`](settings.md#{name.replace(' ', '-')})")
    yield "# Commands"
    yield "`episodica COMMAND --help` prints the same text. All but `check` and `fetch` also take these options."
    yield table(["Option", "Meaning"], common)
    yield from sections


def _is_common(argument: Argument) -> bool:
    return bool(argument.keys) and hasattr(Common, argument.keys[0])


def _option(argument: Argument) -> list[str]:
    names = [name for name in argument.names if not name.startswith("--empty-")]
    return [", ".join(f"`{name}`" for name in names), argument.parameter.help or ""]


class Fields:
    """Tables of settings. A group's fields get dotted names, and the items of a list or a choice get a section."""

    def __init__(self) -> None:
        self.definitions: dict[str, Schema] = {}
        self.mentioned: list[str] = []

    def of(self, settings: Any) -> str:
        schema = settings.model_json_schema()
        self.definitions |= schema.get("$defs", {})
        return self._table(schema)

    def parts(self, level: str) -> Iterator[str]:
        for name in self.mentioned:  # grows as the parts mention others
            schema = self.definitions[name]
            yield from (f"{level} {name} {{#part-{name.lower()}}}", schema.get("description", ""), self._table(schema))

    def _table(self, schema: Schema) -> str:
        return table(["Name", "Default", "Takes", "Meaning"], self._rows(schema, "", {}))

    def _rows(self, schema: Schema, prefix: str, defaults: Mapping[str, Any]) -> Iterator[list[str]]:
        for name, field in schema["properties"].items():
            default = defaults.get(name, field.get("default"))
            if "$ref" in field:
                group = self.definitions[field["$ref"].rpartition("/")[2]]
                yield [f"**`{prefix}{name}`**", "", "group", field.get("description") or group.get("description", "")]
                yield from self._rows(group, f"{prefix}{name}.", default or {})
            else:
                shown = "required" if name in schema.get("required", ()) and not defaults else _default(default)
                yield [f"`{prefix}{name}`", shown, self._kind(field), field.get("description", "")]

    def _kind(self, field: Schema) -> str:
        if "$ref" in field:
            name = field["$ref"].rpartition("/")[2]
            self.mentioned += [name] * (name not in self.mentioned)
            return f"[{name}](#part-{name.lower()})"
        if members := field.get("anyOf") or field.get("oneOf"):
            return " or ".join(self._kind(member) for member in members if member.get("type") != "null")
        if "enum" in field or "const" in field:
            return ", ".join(f"`{word}`" for word in field.get("enum") or [field["const"]])
        if "prefixItems" in field:
            return f"list of {len(field['prefixItems'])}: {self._kind(field['prefixItems'][0])}"
        if field.get("type") == "array":
            return f"list: {self._kind(field['items'])}"
        if field.get("type") == "object":
            values = field.get("additionalProperties")
            return f"table: {self._kind(values)}" if isinstance(values, Mapping) else "table"
        bounds = [
            f"{sign}&nbsp;{field[key]:,.15g}" for key, sign in _BOUNDS.items() if key in field and field[key] < 1e15
        ]
        return ", ".join(["path" if field.get("format") == "path" else _WORDS.get(field.get("type"), "any"), *bounds])


def _default(value: Any) -> str:
    if value is None or value in ([], {}):
        return ""
    if isinstance(value, dict) and "kind" in value:
        value = value["kind"]
    text = json.dumps(value, ensure_ascii=False)
    return f"`{text}`" if len(text) <= 90 else f"`{text[:60].rpartition(',')[0]}`, …"


def settings_page() -> Iterator[str]:
    yield "# Settings"
    yield (
        "A setting has one name in a TOML file (`--config`), after `--set`, and as a keyword in Python. A dot reaches "
        "into a group. Where no default is shown, the setting is empty, or is worked out as its meaning says."
    )
    fields = Fields()
    for study in STUDIES:
        yield from (f"## {study.replace('_', ' ')}", fields.of(find_study(study).settings_class))
        for other in find_study(study).also:
            yield from (other.summary, fields.of(other.settings_class))
    yield "## Parts of settings"
    yield from fields.parts("###")


def network_page() -> Iterator[str]:
    yield "# Network parameters"
    yield (
        "These classes of `episodica.leabra` describe a network for [the engine](../engine.md). `spec.changed` and the "
        "`changes` of a study put a layer's or projection's name in front, as in `CA3.inhibition.gi`. The defaults "
        "here are the engine's, and each circuit sets its own."
    )
    fields = Fields()
    for part in (NetworkSpec, TrialKind, FreeRun, Probe):
        yield from (f"## {part.__name__}", inspect.getdoc(part), fields.of(part))
    yield from fields.parts("##")


def api_page() -> Iterator[str]:
    yield "# Python API"
    yield (
        "Each study is one function, whose keywords are its [settings](settings.md). All take the same "
        "[`config`, `out`, `workers` and `scheduler`](../long-runs.md#options-that-every-study-takes). The classes "
        "that describe a network are under [network parameters](network.md)."
    )
    for path, names in API.items():
        module = import_module(path)
        yield f"## {path}"
        for name in names or sorted(module.__all__, key=lambda name: not name.startswith("run_")):
            member = getattr(module, name)
            if name.startswith("run_"):
                settings = f"[Its settings](settings.md#{name.removeprefix('run_').replace('_', '-')})"
                yield from (
                    f"### {name}",
                    f"```python\n{name}{inspect.signature(member)}\n```",
                    member.__doc__,
                    settings,
                )
            elif callable(member):
                yield f"::: {member.__module__}.{name}"


def emergent_page() -> Iterator[str]:
    yield "# Emergent's parameter names"
    yield (
        "[Coming from Emergent](../emergent.md#names) covers types, methods and the parameters that do not map one to "
        "one. [Network parameters](network.md) gives each default and meaning."
    )
    for heading, names in (("Layers", LAYER_NAMES), ("Projections", PROJECTION_NAMES)):
        rows = [[f"`{theirs}`", f"`{ours}`" + " (the opposite)" * (ours == "frozen")] for theirs, ours in names.items()]
        yield from (f"## {heading}", table(["Emergent", "Episodica"], sorted(rows)))
