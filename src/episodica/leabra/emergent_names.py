"""Emergent's parameter names, and ours for them."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pydantic import TypeAdapter, ValidationError

from episodica.errors import InputError, unknown_name


def _group(theirs: str, ours: str, pairs: str) -> dict[str, str]:
    return {f"{theirs}.{a}": f"{ours}.{b}" for a, b in (pair.split(":") for pair in pairs.split())}


_FFFB = "On:on Gi:gi FF:ff FB:fb FBTau:fb_tau FF0:ff0 MaxVsAvg:max_vs_avg"
LAYER_NAMES = {
    "Off": "off",
    **_group("Act.XX1", "xx1", "Thr:thr Gain:gain NVar:n_var VmActThr:vm_act_thr SigMult:sig_mult SigGain:sig_gain"),
    **_group("Act.XX1", "xx1", "SigMultPow:sig_mult_pow InterpRange:interp_range GainCor:gain_cor"),
    "Act.XX1.GainCorRange": "xx1.gain_cor_range",
    **_group("Act.OptThresh", "sending", "Send:threshold Delta:delta"),
    **_group("Act.Init", "rest", "Decay:decay Vm:vm Act:act Ge:ge"),
    **_group("Act", "membrane", "Dt.Integ:integ Dt.VmTau:vm_tau Dt.GTau:g_tau VmRange.Min:vm_min VmRange.Max:vm_max"),
    **_group("Act", "membrane", "Gbar.E:gbar_e Gbar.L:gbar_l Gbar.I:gbar_i Erev.E:erev_e Erev.L:erev_l Erev.I:erev_i"),
    **_group("Act.Clamp", "clamp", "Hard:hard Range.Min:min Range.Max:max Gain:gain Avg:avg AvgGain:avg_gain"),
    **_group("Act.Noise", "noise", "Type:on Fixed:fixed Dist:distribution Mean:mean Var:spread"),
    **_group("Inhib.Layer", "inhibition", _FFFB),
    **_group("Inhib.Pool", "pool_inhibition", _FFFB),
    **_group("Inhib.Self", "self_inhibition", "On:on Gi:gi Tau:tau"),
    **_group("Inhib.ActAvg", "expected_activity", "Init:init Fixed:fixed UseFirst:use_first Tau:tau Adjust:adjust"),
    **_group("Learn.ActAvg", "averages", "SSTau:ss_tau STau:s_tau MTau:m_tau LrnM:lrn_m Init:init"),
    "Act.Dt.AvgTau": "averages.act_avg_tau",
    **_group("Learn.AvgL", "avg_l", "Init:init Gain:gain Min:min Tau:tau LrnMax:lrn_max LrnMin:lrn_min"),
    **_group("Learn", "avg_l", "AvgL.ErrMod:err_mod AvgL.ModMin:mod_min CosDiff.Tau:cos_diff_tau"),
}
PROJECTION_NAMES = {
    "Off": "off",
    "WtScale.Abs": "absolute_scale",
    "WtScale.Rel": "relative_scale",
    "Learn.Learn": "frozen",
    **_group("WtInit", "weights", "Dist:distribution Mean:mean Var:spread Sym:symmetric"),
    **_group("Learn.WtSig", "contrast", "Gain:gain Off:offset"),
    **_group("Learn", "rule", "Lrate:learning_rate WtSig.SoftBound:soft_bound"),
    **_group("Learn.XCal", "rule", "MLrn:m_lrn LLrn:l_lrn DRev:d_rev DThr:d_thr LrnThr:lrn_thr"),
    **_group("CHL", "rule", "Hebb:hebb MinusQ1:minus_q1 SAvgCor:s_avg_cor SAvgThr:s_avg_thr"),
    **_group("Learn.Norm", "rule.norm", "On:on DecayTau:decay_tau NormMin:min LrComp:lr_comp"),
    **_group("Learn.Momentum", "rule.momentum", "On:on MTau:tau LrComp:lr_comp"),
    **_group("Learn.WtBal", "rule.balance", "On:on AvgThr:avg_thr HiThr:hi_thr HiGain:hi_gain LoThr:lo_thr"),
    **_group("Learn.WtBal", "rule.balance", "LoGain:lo_gain Targs:targets"),
}
_SWITCHES = ("Learn.XCal.SetLLrn", "CHL.On", "Act.KNa.On", "Act.Gbar.K", "Act.Erev.K")
_WORDS = {"nonoise": "nothing", "genoise": "ge", "vmnoise": "vm", "actnoise": "act", "true": True, "false": False}


def _value(given: Any) -> Any:
    if not isinstance(given, str):
        return given
    with suppress(ValueError):
        return float(given)
    return _WORDS.get(given.strip().lower(), given.strip().lower())


def translate(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Return a layer's or projection's Emergent parameters under our names, ready for `NetworkSpec.changed`.

    As in Emergent's sheets, values may be text, and names may start with `Layer.`, `Prjn.` or `Path.`.
    `Learn.Learn` becomes its opposite, `frozen`. `Learn.XCal.LLrn` counts only together with `Learn.XCal.SetLLrn`.
    A false `CHL.On` chooses the XCAL rule.

    A whole sheet works too, as in ``{"#CA3": {"Layer.Inhib.Layer.Gi": "2.8"}, ".Back": {"Prjn.WtScale.Rel": "0.2"}}``.
    """
    if parameters and all(isinstance(entry, Mapping) for entry in parameters.values()):
        return {f"{sel}.{name}": value for sel, entry in parameters.items() for name, value in translate(entry).items()}
    names = LAYER_NAMES | PROJECTION_NAMES
    theirs = {re.sub(r"^(Layer|Prjn|Path)\.", "", name): _value(value) for name, value in parameters.items()}
    for name in theirs:
        if name not in (*names, *_SWITCHES):
            raise unknown_name("supported Emergent parameter", name, names)

    def is_on(name: str, default: bool = False) -> bool:
        try:
            return TypeAdapter(bool).validate_python(theirs.get(name, default))
        except ValidationError:
            raise InputError(f'{name} must be true or false, but is "{theirs[name]}".') from None

    if is_on("Act.KNa.On"):
        raise InputError("Act.KNa.On: adaptation is not supported.")
    chl = is_on("CHL.On", True)
    ours = {names[name]: value for name, value in theirs.items() if name in names and (chl or name[:4] != "CHL.")}
    if not chl:
        ours = {"rule.kind": "xcal"} | ours
    if "frozen" in ours:
        ours["frozen"] = not is_on("Learn.Learn")
    l_lrn = ours.pop("rule.l_lrn", 1)
    return ours | ({"rule.l_lrn": l_lrn} if is_on("Learn.XCal.SetLLrn") else {})
