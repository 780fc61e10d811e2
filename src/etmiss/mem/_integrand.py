"""From a channel to compiled functions on the unit cube: Eq. 1, Eq. 2, and the momenta."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from etmiss._simd import Program, Real, compile_tape
from etmiss.errors import AmplitudeError, InputError
from etmiss.mem import _measurement, _recoil
from etmiss.mem._kernels.lorentz import Four, to_collins_soper, total
from etmiss.mem._kernels.newton import NEGATIVE, UNPHYSICAL
from etmiss.mem._kernels.tables import cell, interpolator
from etmiss.mem._plan import Channel
from etmiss.mem._point import Point
from etmiss.mem._tree import TYPICAL_MASS, Node
from etmiss.mem.pdf import PDF
from etmiss.mem.process import Process

PICOBARN = 3.893793721e8  # (ħc)² in pb GeV²
_LOG_X = np.linspace(math.log(1e-7), 0.0, 2048)
# Channels share the phase space smoothly: the share is flat across the core of a peak.
_SHARE_WIDTHS = 4.0
# In GeV. Below it, rounding decides a momentum's direction.
_LEAST_ENERGY = 1e-6
# The square of a smaller weight would underflow, and its error with it.
_LEAST_WEIGHT = 1e-140


def build_point(process: Process, root: Node, channel: Channel, rtol: float | None) -> Point:
    """Run the steps of a channel, and apply transfer functions, windows and cuts."""
    point = Point(process, root, channel.off_peak, rtol)
    for body in root.bodies:
        if body.measured and not body.transfer:
            _measurement.place_exact(point, body)
    for step in channel.steps:
        step.apply(point)
    for body in root.bodies:
        if body.transfer:
            _measurement.weigh_visible(point, body)
    if root.measured and process.met_resolution is not None and not point.met_used:
        _measurement.weigh_imbalance(point)

    for node in root.walk():
        if node.children and node not in point.drawn and node.has_window:
            low, high = map(point.tape.parameter, node.window)
            point.require(
                (point.known_part(node).mass > low) & (point.known_part(node).mass < high)
            )
    for fraction in _momentum_fractions(point):
        point.require((fraction > 0.0) & (fraction < 1.0))
    if process.cuts is not None:
        try:
            point.require(process.cuts(_finals(point)))
        except Exception as error:
            raise InputError(f"the cuts of {process.name} failed: {error!r}") from error
    return point


def integrand(point: Point, channel: Channel, channels: Sequence[Channel]) -> Program:
    """This channel's share of Eq. 1, in pb. It is NaN only where the amplitude is."""
    process = point.process
    count = len(process.amplitude.order)
    seen = sum(body.measured for body in point.root.bodies)
    constant = PICOBARN * (2 * math.pi) ** (4 - 3 * count) / 2**seen
    flux = 1 / (point.s * point.known_part(point.root).mass2)
    weight = constant * flux * point.jacobian * np.exp(point.log_transfer)
    weight *= _share(point, channel, channels)
    point.require((weight > 0.0) & (weight < math.inf))
    weight *= _squared_amplitude(point, pdfs=True)
    point.require(~(abs(weight) < _LEAST_WEIGHT))
    return compile_tape(point.tape, [np.where(point.live, weight, 0.0)], wide=True)


def objective(point: Point, *, pdfs: bool) -> Program:
    """Minus the logarithm of Eq. 2."""
    point.require(point.log_transfer > -UNPHYSICAL / 2)
    squared = _squared_amplitude(point, pdfs=pdfs)
    value = np.where(squared < 1e-300, UNPHYSICAL, -np.log(squared) - point.log_transfer)
    value = np.where(squared < 0.0, NEGATIVE, value)
    return compile_tape(point.tape, [np.where(point.live, value, UNPHYSICAL)])


def momenta(point: Point) -> Program:
    """The components of the final particles in the laboratory, then `amplitude_arguments`."""
    vectors = [*_finals(point).values(), *amplitude_arguments(point)]
    return compile_tape(point.tape, [x for momentum in vectors for x in momentum])


def _finals(point: Point) -> dict[str, Four]:
    placed = {node.name: momentum for node, momentum in point.momenta.items()}
    return {name: placed[name] for name in point.process.amplitude.order}


def _momentum_fractions(point: Point) -> tuple[Real, Real]:
    """x₁ and x₂, from the mass and the rapidity of the final state."""
    system = point.known_part(point.root)
    forward, backward = system.e + system.pz, system.e - system.pz
    scale = np.sqrt(system.mass2 / (point.s * forward * backward))
    return scale * forward, scale * backward


def amplitude_arguments(point: Point) -> list[Four]:
    """The final momenta in their rest frame, and the incoming partons."""
    system = point.known_part(point.root)
    finals = to_collins_soper(_finals(point).values(), system)
    if _conjugates(point):
        # By CP, the conjugate process has the amplitude of the mirror image.
        finals = [Four(p.e, p.px, p.py * point.charge_sign, p.pz) for p in finals]
    half = system.mass / 2
    return [*finals, Four(half, 0.0, 0.0, half), Four(half, 0.0, 0.0, -half)]


def _squared_amplitude(point: Point, *, pdfs: bool) -> Real:
    """|M|² summed over the initial states, with their parton and recoil densities."""
    amplitude, system = point.process.amplitude, point.known_part(point.root)
    arguments = amplitude_arguments(point)
    for momentum in arguments:
        point.require(momentum.e > _LEAST_ENERGY)
    values = amplitude.record(point.tape, arguments, point.live)
    if len(values) != amplitude.groups:
        raise AmplitudeError(
            f"{amplitude.name} returns {len(values)} values for {amplitude.groups} initial groups"
        )
    densities = _luminosities(point) if pdfs and amplitude.initial else [1.0] * len(values)
    terms = zip(values, densities, _recoil_densities(point, system), strict=True)
    density = sum(value * luminosity * recoil for value, luminosity, recoil in terms)
    # Infinity becomes NaN too, which stops the calculation with an error.
    squared = sum(values, point.tape.parameter(0))
    return np.where(abs(squared) < math.inf, density * point.propagators, math.nan)


def _conjugates(point: Point) -> bool:
    return any(visible.charge for visible in point.process.visibles)


def _luminosities(point: Point) -> list[Real]:
    """Σ f(x₁) f(x₂) for each group of initial states."""
    process = point.process
    scale = process.scale or max(child.usual_mass for child in _products(point)) or TYPICAL_MASS
    tables = _tabulated(process.pdf, scale)
    fractions = _momentum_fractions(point)
    cells = [cell(np.log(x), _LOG_X[0], _LOG_X[-1], len(_LOG_X)) for x in fractions]
    row = np.where(point.charge_sign < 0.0, len(_LOG_X), 0.0) if _conjugates(point) else 0.0

    @functools.cache
    def densities(parton: int) -> list[Real]:
        if parton not in tables:
            raise InputError(f"the parton densities have no parton {parton}")
        both = np.array([tables[parton], tables.get(-parton, tables[parton])])
        along = interpolator(point.tape, both)
        return [along(node + row, fraction) for node, fraction in cells]

    return [
        sum(densities(a)[0] * densities(b)[1] for a, b in group) / (fractions[0] * fractions[1])
        for group in process.amplitude.initial
    ]


@functools.lru_cache(maxsize=16)
def _tabulated(pdf: PDF | None, scale: float) -> dict[int, Real]:
    return dict((pdf or PDF.default()).tabulate(scale, _LOG_X))


def _products(point: Point) -> Sequence[Node]:
    return [point.root] if point.root.mass else point.root.children


def _recoil_densities(point: Point, system: Four) -> list[Real]:
    recoil, amplitude = point.process.recoil, point.process.amplitude
    if recoil is None or not point.root.measured:
        return [1.0] * amplitude.groups
    pt2 = system.pt2
    if point.process.met_resolution is None and not any(b.transfer for b in point.root.bodies):
        # The same for every point, and so computed once.
        pt2 = (total(point.measured.values()) + point.met * bool(point.met_used)).pt2
    if not isinstance(recoil, str):
        density = _recoil.record_density(point.tape, _recoil.from_histogram(recoil), pt2)
        return [density] * amplitude.groups
    mass = point.root.usual_mass or TYPICAL_MASS
    return [
        _recoil.record_density(point.tape, _recoil.sudakov(group[0], mass), pt2)
        for group in amplitude.initial
    ]


def _share(point: Point, channel: Channel, channels: Sequence[Channel]) -> Real:
    """A partition of unity: each channel takes the regions where its own peaks are high."""
    if len(channels) == 1:
        return 1.0

    @functools.cache
    def height(node: Node) -> Real:
        mass2 = point.drawn[node] if node in point.drawn else point.known_part(node).mass2
        peak = point.peak(node)
        peak.mass_width *= _SHARE_WIDTHS
        return peak.mass2 / (math.pi * peak.slope(mass2))

    everywhere = set.intersection(*(set(other.peaks) for other in channels))

    def strength(of: Channel) -> Real:
        return math.prod(height(node) for node in of.peaks if node not in everywhere)

    return strength(channel) / sum(map(strength, channels))
