"""Dropping events that can't pass a selection, before most of their cost is spent.

Pythia is stopped twice: after the hard process, and when the shower has come down to a scale at
which all hard jets exist. A vetoed event takes its share of the cross section with it.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple


class Preview(NamedTuple):
    """Generous estimates, in GeV, of what the finished event will have.

    Attributes
    ----------
    pt_hat
        The pT of the hard 2 → 2 scattering.
    hard_met, met
        The pT of the neutrinos, alone or with the τs if that is more: before and after the shower.
    mt
        The largest transverse mass of a charged lepton with that MET.
    sum_et
        The scalar sum of the pT of everything but the neutrinos.
    jet3, jet4
        The pT of the third and fourth anti-kT jets of partons and τs.
    heavy_quark
        The pT of the hardest c or b quark of the shower, which may decay to a neutrino.
    """

    pt_hat: float
    hard_met: float
    met: float
    mt: float
    sum_et: float
    jet3: float
    jet4: float
    heavy_quark: float


@dataclass(frozen=True)
class Veto:
    """Keeps the events of a 2 → 2 process whose `Preview` reaches all these thresholds.

    Attributes
    ----------
    any_of
        Further vetoes, one of which must keep the event too.
    unless
        Also drop what this other veto keeps, so that the two samples can be added.
    scale
        The shower's evolution pT, in GeV, at which the preview is taken.
    """

    pt_hat: float = 0.0
    hard_met: float = 0.0
    met: float = 0.0
    mt: float = 0.0
    sum_et: float = 0.0
    jet3: float = 0.0
    jet4: float = 0.0
    heavy_quark: float = 0.0
    any_of: tuple["Veto", ...] = ()
    unless: "Veto | None" = None
    scale: float = 15.0

    def keeps(self, preview: Any) -> Any:
        """Whether an event stays: for one `Preview`, or for an array with its fields."""
        kept = True
        for name in Preview._fields:
            kept = kept & (getattr(preview, name) >= getattr(self, name))
        if self.any_of:
            kept = kept & (sum(other.keeps(preview) for other in self.any_of) > 0)
        return kept if self.unless is None else kept > self.unless.keeps(preview)


def attach(veto: Veto, pythia: Any) -> Any:
    """Install the veto in a Pythia instance. Keep the result alive while that runs.

    The result's ``previews`` maps the px of the first outgoing particle of each kept event to its
    preview. Their order would not do, because Pythia may yet discard an event.
    """
    import pythia8mc  # type: ignore[import-not-found]

    class Hooks(pythia8mc.UserHooks):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.previews: dict[float, Preview] = {}
            self.previewer = _Previewer(pythia8mc)

        def canVetoProcessLevel(self) -> bool:
            return True

        def doVetoProcessLevel(self, process: Any) -> bool:
            return self.previewer.start(process) < veto.hard_met

        def canVetoPT(self) -> bool:
            return True

        def scaleVetoPT(self) -> float:
            return veto.scale

        def doVetoPT(self, position: int, event: Any) -> bool:
            if position == _IN_RESONANCE_DECAY:
                return False
            preview = self.previewer.finish(event, veto.met)
            if preview is None or not veto.keeps(preview):
                return True
            self.previews[event[FIRST_OUTGOING].px()] = preview
            return False

    hooks = Hooks()
    pythia.setUserHooksPtr(hooks)
    return hooks


# Pythia's record starts with the whole system, two beams and two incoming partons.
FIRST_OUTGOING = 5
_NEUTRINOS = frozenset((12, 14, 16))
_TAU = 15
_CHARGED_LEPTONS = frozenset((11, 13, _TAU))
_LEPTONS = _NEUTRINOS | _CHARGED_LEPTONS
_ANTI_KT = -1
_IN_RESONANCE_DECAY = 5


class _Previewer:
    def __init__(self, pythia8mc: Any) -> None:
        self._boost = pythia8mc.RotBstMatrix
        self._vector = pythia8mc.Vec4
        self._jets = pythia8mc.SlowJet(_ANTI_KT, 0.4, 10.0, 5.0, 1)
        self._partons = pythia8mc.Event()

    def start(self, process: Any) -> float:
        """Note the hard process, and return its MET."""
        self._process = process
        leptons = []
        for index in range(FIRST_OUTGOING, process.size()):
            particle = process[index]
            if (pdg := particle.idAbs()) in _LEPTONS:
                leptons.append((pdg, complex(particle.px(), particle.py())))
        self._hard_met = max(map(abs, _missing(leptons)))
        return self._hard_met

    def finish(self, event: Any, least_met: float) -> Preview | None:
        """Preview a half-showered event, or give up once its MET is known to be too small."""
        particles = list(self._decay_products(event))
        leptons = [(pdg, complex(p.px(), p.py())) for pdg, p in particles if pdg in _LEPTONS]
        met = max(map(abs, _missing(leptons)))
        if met < least_met:
            return None

        heavy_quark = 0.0
        for index in range(FIRST_OUTGOING, event.size()):
            particle = event[index]
            if particle.isFinal() and not particle.isResonance():
                particles.append((particle.idAbs(), particle.p()))
                if particle.idAbs() in (4, 5):
                    heavy_quark = max(heavy_quark, particle.pT())

        self._partons.clear()
        for pdg, momentum in particles:
            if pdg == _TAU or pdg not in _LEPTONS:
                self._partons.append(21, 1, 0, 0, momentum, momentum.mCalc())
        self._jets.analyze(self._partons)
        jet3, jet4 = (self._jets.pT(i) if i < self._jets.sizeJet() else 0.0 for i in (2, 3))
        sum_et = sum(momentum.pT() for pdg, momentum in particles if pdg not in _NEUTRINOS)
        pt_hat = self._process[FIRST_OUTGOING].pT()
        mt = _largest_mt(leptons)
        return Preview(pt_hat, self._hard_met, met, mt, sum_et, jet3, jet4, heavy_quark)

    def _decay_products(self, event: Any) -> Iterator[tuple[int, Any]]:
        """The resonances have not decayed yet. Their products will get the same boost as they."""
        for index in (FIRST_OUTGOING, FIRST_OUTGOING + 1):
            original = self._process[index]
            if not original.isResonance():
                continue
            boost = self._boost()
            boost.bst(original.p(), event[event[index].iBotCopyId()].p())
            for child in map(self._process.__getitem__, original.daughterListRecursive()):
                if child.isFinal():
                    momentum = self._vector(child.p())
                    momentum.rotbst(boost)
                    yield child.idAbs(), momentum


def _missing(leptons: list[tuple[int, complex]]) -> tuple[complex, complex]:
    """The MET, as px + i py, if the τs lose nothing to neutrinos and if they lose all."""
    neutrinos = sum(p for pdg, p in leptons if pdg in _NEUTRINOS)
    return neutrinos, neutrinos + sum(p for pdg, p in leptons if pdg == _TAU)


def _largest_mt(leptons: list[tuple[int, complex]]) -> float:
    largest = 0.0
    for index, (pdg, p) in enumerate(leptons):
        if pdg in _CHARGED_LEPTONS:
            for met in _missing(leptons[:index] + leptons[index + 1 :]):
                largest = max(largest, 2 * (abs(p * met) - (p.conjugate() * met).real))
    return math.sqrt(largest)
