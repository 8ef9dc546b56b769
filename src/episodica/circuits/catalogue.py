"""What the setting `circuit` may name."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from episodica.circuits import teach
from episodica.circuits.builtin import hippocampus
from episodica.circuits.builtin.free_recall import RecallCircuit
from episodica.circuits.contract import CircuitSpec
from episodica.errors import InputError, unknown_name
from episodica.settings import resolve


def _from_file(given: Any) -> Any:
    if not (isinstance(given, Path) or (isinstance(given, str) and given.lower().endswith(".toml"))):
        return given
    path = Path(getattr(given, "folder", ""), Path(given).expanduser())
    return resolve(CircuitSpec, path)


Choice = Annotated[Literal["teach", "theremin", "free-recall"] | CircuitSpec, BeforeValidator(_from_file)]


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
