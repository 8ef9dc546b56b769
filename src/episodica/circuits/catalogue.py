"""What the setting `circuit` may name."""

from typing import Literal

from episodica.circuits import teach
from episodica.circuits.builtin import hippocampus
from episodica.circuits.contract import CircuitSpec
from episodica.errors import InputError, unknown_name

Choice = Literal["teach", "theremin"] | CircuitSpec


def find_circuit(choice: Choice, size: str, switches: teach.Circuit = teach.Circuit()) -> CircuitSpec:
    """Return the chosen circuit, before any `changes`. Refuse settings that are another circuit's."""
    for name, field in teach.Circuit.model_fields.items():
        if choice != "teach" and name != "changes" and getattr(switches, name) != field.default:
            raise InputError(f"{name} is a setting of the TEACH circuit, and would do nothing in this one.")
    if isinstance(choice, CircuitSpec):
        if size != "small":
            raise InputError("size is a setting of the built-in circuits. Change the shapes of your own instead.")
        return choice
    sizes = teach.SIZES if choice == "teach" else hippocampus.SIZES
    if size not in sizes:
        raise unknown_name(f"size of {choice}", size, sizes)
    return switches.circuit_spec(sizes[size]) if choice == "teach" else hippocampus.theremin(sizes[size])
