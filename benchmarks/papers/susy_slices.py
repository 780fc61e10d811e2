"""The backgrounds of the SUSY study at 14 TeV, cut into slices that are cheap to generate.

A *tail* slice holds most of the rare events with large MET, at a high luminosity; the other slices
hold the rest of what can be selected. Slices of one process share no phase space, so they add up.
"""

from dataclasses import dataclass, replace

from etmiss.simulate import BUILT_IN, Process, Veto

SQRT_S = 14000.0
PROCESSES = {
    "ttbar": BUILT_IN["ttbar"],
    "w_jets": BUILT_IN["w_jets"].with_settings("24:onMode = off", "24:onIfAny = 11 13 15"),
    "z_jets": BUILT_IN["z_jets"].with_settings("23:onMode = off", "23:onIfAny = 12 14 15 16"),
    "dijets": BUILT_IN["dijets"],
}


@dataclass(frozen=True)
class Slice:
    """A part of one process's phase space, made in some pieces of some events each."""

    name: str
    veto: Veto
    pieces: int
    events: int

    @property
    def process(self) -> Process:
        return replace(PROCESSES[self.name], sqrt_s=SQRT_S, veto=self.veto)


# What an event needs for the inclusive preselection, or for the one-lepton one.
_INCLUSIVE = Veto(met=430, sum_et=1380)
_EITHER = (_INCLUSIVE, Veto(mt=68))
# In tt̄, neutrinos from b decays add MET that the preview can't know.
_TT_INCLUSIVE = Veto(met=380, sum_et=1400)
_TT_EITHER = (_TT_INCLUSIVE, Veto(met=135, mt=70), Veto(met=165, mt=42))

_TT_TAIL = Veto(
    pt_hat=300, hard_met=130, met=380, jet4=42, any_of=(_TT_INCLUSIVE, Veto(met=420, mt=68))
)
_TT_BULK = Veto(pt_hat=200, hard_met=60, met=135, jet4=42, any_of=_TT_EITHER, unless=_TT_TAIL)
# The paper leaves these out: slow top quarks that a hard emission boosts.
_TT_SLOW = Veto(
    pt_hat=40,
    hard_met=50,
    met=165,
    jet4=42,
    any_of=(_TT_INCLUSIVE, Veto(mt=66)),
    unless=Veto(pt_hat=200),
)
_W_TAIL = Veto(pt_hat=360, hard_met=260, met=450, jet4=42, any_of=_EITHER)
_W_BULK = Veto(pt_hat=200, hard_met=130, met=180, jet4=42, any_of=_EITHER, unless=_W_TAIL)
_Z = replace(_INCLUSIVE, pt_hat=380, jet4=42)
# A dijet event gets its MET from a b or c quark that decays to a neutrino.
_DIJET_TAIL = Veto(pt_hat=950, heavy_quark=750, jet3=180, jet4=50)
_DIJET_BULK = replace(_DIJET_TAIL, pt_hat=700, unless=_DIJET_TAIL)

SLICES = {
    "ttbar_tail": Slice("ttbar", _TT_TAIL, 9, 3000),
    "ttbar_bulk": Slice("ttbar", _TT_BULK, 10, 7000),
    "ttbar_slow": Slice("ttbar", _TT_SLOW, 4, 4000),
    "w_tail": Slice("w_jets", _W_TAIL, 14, 3000),
    "w_bulk": Slice("w_jets", _W_BULK, 5, 3000),
    "z_tail": Slice("z_jets", _Z, 20, 1500),
    "dijets_tail": Slice("dijets", _DIJET_TAIL, 7, 3000),
    "dijets_bulk": Slice("dijets", _DIJET_BULK, 9, 500),
}


def _outside(name: str, loose: Veto, pieces: int, events: int) -> Slice:
    made = [part.veto for part in SLICES.values() if part.name == name]
    made += filter(None, [loose.unless])
    return Slice(name, replace(loose, unless=Veto(any_of=tuple(made))), pieces, events)


# What the slices leave out, down to far looser cuts. Its selected events measure the loss.
_LOOSE_MET = Veto(met=300, sum_et=1100)
_TT_LARGE_MET = replace(_LOOSE_MET, pt_hat=150, hard_met=30, jet4=30)
OUTSIDE = {
    "ttbar_large_met": _outside("ttbar", _TT_LARGE_MET, 1, 2000),
    "ttbar": _outside("ttbar", Veto(hard_met=30, met=110, jet4=30, unless=_TT_LARGE_MET), 3, 8000),
    "w_jets": _outside("w_jets", Veto(pt_hat=100, hard_met=60, met=130, jet4=30), 2, 5000),
    "z_jets": _outside("z_jets", replace(_LOOSE_MET, pt_hat=200, jet4=30), 1, 2000),
    "dijets": _outside("dijets", Veto(pt_hat=550, heavy_quark=500, jet3=110, jet4=30), 1, 8000),
}
