"""The names and record types of the arrays that the kernel works on.

Each run of units that shares its inhibition is padded to whole vectors; padding stays silent and has no synapses.

Weights are stored by sender, as one run of whole vectors for each sending unit (a row), with NaN where there is no
synapse. Sparse fixed projections list their receivers instead. One array is state: it holds the effective weights until
a projection first learns, and the linear ones from then on. A row's effective weights are worked out when it first
sends, and cached until the projection next learns. A packed projection caches them in 16 bits, as whole numbers of
the row's `step`.
"""

from collections import namedtuple
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from episodica.leabra.rules import RULES
from episodica.leabra.trials import LAYER_VARIABLES, UNIT_VARIABLES

Floats = NDArray[np.float32]
Records = NDArray[Any]
Record = Any
Unit = Any  # in annotations: a `UnitVariables`, of one unit or of a vector of them
UnitVariables = namedtuple("UnitVariables", UNIT_VARIABLES)  # type: ignore[misc]


def _numbered(*names: str) -> Any:
    """Return constants that compiled code can use as `Names.name`."""
    return namedtuple("Names", names)(*range(len(names)))  # type: ignore[misc, call-arg]


U = _numbered(*UNIT_VARIABLES)
L = _numbered(*LAYER_VARIABLES)  # a pool's statistics are the first two of these
ROLE = _numbered("input", "hidden", "target", "compare")
NOISE = _numbered("nothing", "ge", "vm", "act")
RULE = _numbered(*(rule.__name__ for rule in RULES))
OP = _numbered(
    *("clear_patterns", "present", "present_activity", "start_trial", "cycles", "end_quarter", "rescale", "resend"),
    *("learn", "record_units", "record_layer", "record_scale", "record_cycles", "set_scales", "set_gains", "restore"),
)

# A projection's values for each receiving unit. From `decay` on there is one entry for each stamp.
COLUMN = _numbered("increase", "decrease", "connections", "decay")
DECAY_STAMPS = 32


def _record(**fields: Any) -> np.dtype[Any]:
    return np.dtype(list(fields.items()), align=True)


def _floats(names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), "f4")


def _integers(names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), "i8")


def _switches(names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), "?")


_FFFB = _record(**_floats("gi ff fb fb_dt ff0 max_vs_avg"), on="?")
LAYER = _record(
    **_integers("start stop size first_pool pools pool_size pool_stride role noise_on"),
    **_floats("thr gain vm_act_thr sig_height sig_slope interp_range interp_slope gain_cor gain_cor_slope"),
    **_floats("gbar_e gbar_l gbar_i erev_e erev_l erev_i vm_min vm_max vm_dt g_dt send_threshold send_delta"),
    **_floats("decay rest_vm rest_act rest_ge clamp_min clamp_max soft_ext soft_raw noise_mean noise_spread"),
    **_floats("self_gi self_dt expected_init expected_dt expected_adjust ss_dt s_dt m_dt lrn_m act_avg_dt"),
    **_floats("avg_l_gain avg_l_min avg_l_dt avg_l_lrn_slope mod_min cos_diff_dt"),
    **_switches("on hard_clamp noise_fixed noise_gaussian unit_inhibition expected_fixed use_first err_mod bcm"),
    averaged="?",
    lesioned="?",
    waits="?",
    inhibition=_FFFB,
    pool_inhibition=_FFFB,
)
# Every number and switch of every rule has a field, so that a new rule needs no entry here.
RULE_PARAMETERS = {
    name: "?" if field.annotation is bool else "f4"
    for rule in RULES
    for name, field in rule.model_fields.items()
    if name not in ("kind", "norm", "momentum", "balance", "change", "parameters")
}
PROJECTION = _record(
    **_integers("sender receiver rule first_step steps silent"),
    **_floats("absolute_scale relative_scale"),
    **RULE_PARAMETERS,
    **_floats("contrast_gain contrast_offset"),
    **_floats("norm_keep norm_min norm_comp momentum_keep momentum_comp avg_thr hi_thr hi_gain lo_thr lo_gain"),
    **_switches("on learns batched inhibitory norm momentum balance rebalances balance_all_units"),
)
# Where a projection's data lie, and what changes as it runs.
WIRING = _record(
    **_integers("first_row first_synapse first_column stamps stamp cached"),
    **_floats("mean_connections g_scale"),
    **_switches("sparse linear packed faulty"),
)
ROW = _record(**_integers("start cache"), first="i4", length="i4", **_floats("step norm"), stamp="i2", pending="?")
SLOTS = 4  # cycles of a layer's changes that are kept until all its receivers have had them
MESSAGE = _record(**_integers("start span"), amounts=("f4", SLOTS))
NOT_CACHED = -1

# A step of a user's rule. `op` is an `Op` or `CHOOSE` on earlier steps, or a `READ` of the variable numbered `left`.
STEP = _record(op="i4", left="i4", right="i4", condition="i4", varies="?", number="f4")
CHOOSE = 99  # `left` if `condition`, else `right`
READ: Any = namedtuple("Reads", "number layer sender receiver weight")(*range(100, 105))
SILENT = _numbered("learns", "rests", "decays")  # what the row of a silent sender does under it
STRETCH = 256  # receivers that each step works on at once; few enough that all registers stay near the core


class Network(NamedTuple):
    """All that the kernel reads and writes."""

    layers: Records  # LAYER
    projections: Records  # PROJECTION
    steps: Records  # STEP
    registers: Floats  # (step, STRETCH and some room)
    living: Floats  # (padded unit): in a lesioned layer, 1 for each unit that is spared, and 0 for the rest
    units: Floats  # (U, padded unit)
    layer_state: Floats  # (layer, L)
    pool_state: Floats  # (pool, 2)
    wiring: Records  # WIRING
    rows: Records  # ROW
    columns: Floats  # for each projection (COLUMN, padded receiver)
    weights: Floats
    moments: Floats  # laid out as `weights`, like the next two. Pages that no rule touches take no memory.
    pending: Floats
    cache: Floats
    receivers: NDArray[np.int32]  # of the sparse projections, which come first in `weights`
    counters: NDArray[np.uint64]  # updates since the last weight balance; each layer's random stream
    scratch: Floats  # (3, padded unit); the last row outlasts a cycle
    clocks: NDArray[np.int64]  # the cycles that each layer has run in this call
    changed: NDArray[np.int64]  # (SLOTS, vector): from a layer's first vector on, a bit for each unit that sends
    changes: Floats  # (SLOTS, padded unit): what it sends
    batch: Floats  # (SLOTS, padded unit): what the batched projection has delivered
    messages: Records  # MESSAGE
