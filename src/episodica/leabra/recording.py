"""What probes recorded."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np

from episodica.errors import unknown_name
from episodica.leabra.kernel.layout import Floats
from episodica.leabra.trials import UNIT_VARIABLES, Probe

if TYPE_CHECKING:
    import xarray as xr


class Recording(Mapping[str, "xr.DataArray"]):
    """Labelled arrays by ``"layer/variable"``, over trial, then quarter or cycle (from 1), then unit."""

    def __init__(self, values: Mapping[Probe, Floats]) -> None:
        self._values = {probe.name: (probe, array) for probe, array in values.items()}

    def array(self, name: str) -> Floats:
        """Return one probe's values as a plain array."""
        if name not in self._values:
            raise KeyError(str(unknown_name("probe", name, self._values)))
        return self._values[name][1]

    def __getitem__(self, name: str) -> "xr.DataArray":
        import xarray as xr

        values, probe = self.array(name), self._values[name][0]
        coords = {"trial": np.arange(len(values))}
        if probe.every != "trial":
            coords[probe.every] = np.array(probe.cycles or range(1, values.shape[1] + 1))
        if probe.variable in UNIT_VARIABLES:
            coords["unit"] = np.arange(values.shape[-1])
        return xr.DataArray(values, coords, list(coords), name)

    def __contains__(self, name: object) -> bool:
        return name in self._values

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return f"<Recording of {', '.join(f'{name} {self.array(name).shape}' for name in self) or 'nothing'}>"
