"""What the setting `circuit` may name."""

from pathlib import Path
from typing import Annotated, Any, Literal, cast, get_args

from pydantic import BeforeValidator

from episodica.circuits import teach
from episodica.circuits.block import plain_label
from episodica.circuits.builtin import hippocampus
from episodica.circuits.builtin.free_recall import RecallCircuit
from episodica.circuits.contract import CircuitSpec
from episodica.errors import InputError, unknown_name
from episodica.settings import SettingsError, merge, read_toml


def _own(given: Any) -> Any:
    """Read a circuit's file, and fill in from the built-in circuit that is named as its `base`, at some `size`."""
    if isinstance(given, Path) or (isinstance(given, str) and given.lower().endswith(".toml")):
        path = Path(getattr(given, "folder", ""), Path(given).expanduser())
        try:
            return CircuitSpec.model_validate(_own(read_toml(path)))
        except SettingsError as error:
            raise InputError(str(SettingsError(error.problem, error.path, str(path)))) from None
    if not (isinstance(given, dict) and "base" in given):
        return given
    own = dict(given)
    base, size = plain_label(str(own.pop("base"))), plain_label(str(own.pop("size", "small")))
    if base not in get_args(BuiltIn):
        raise unknown_name("built-in circuit", base, get_args(BuiltIn))
    spec = find_circuit(cast(BuiltIn, base), size)
    kinds = merge(spec.kinds, own.get("kinds", {}))
    return {name: getattr(spec, name) for name in spec.model_fields_set} | own | {"kinds": kinds}


BuiltIn = Literal["teach", "theremin", "free-recall"]
Choice = Annotated[BuiltIn | CircuitSpec, BeforeValidator(_own)]


def find_circuit(choice: Choice, size: str, switches: teach.Circuit = teach.Circuit()) -> CircuitSpec:
    """Return the chosen circuit, before any `changes`. Refuse settings that are another circuit's."""
    for name, field in teach.Circuit.model_fields.items():
        if choice != "teach" and name != "changes" and getattr(switches, name) != field.default:
            raise InputError(f"{name} is a setting of the TEACH circuit, and would do nothing in this one.")
    if isinstance(choice, CircuitSpec) or choice == "free-recall":
        if size != "small":
            raise InputError(
                "size is a setting of the built-in circuits TEACH and Theremin. Change the shapes instead."
            )
        return choice if isinstance(choice, CircuitSpec) else RecallCircuit().circuit_spec()
    sizes = teach.SIZES if choice == "teach" else hippocampus.SIZES
    if size not in sizes:
        raise unknown_name(f"size of {choice}", size, sizes)
    return switches.circuit_spec(sizes[size]) if choice == "teach" else hippocampus.theremin(sizes[size])
