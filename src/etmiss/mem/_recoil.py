"""The density of the recoil against the hard process, in d²pT."""

import math
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from etmiss._simd import Real, Tape
from etmiss.errors import InputError
from etmiss.mem._kernels.tables import cell, interpolator

_GRID = np.linspace(0.0, 22.0, 512)  # ln(1 + pT²/GeV²), up to 60 TeV
_PT2 = np.expm1(_GRID)
_INTRINSIC_PT = 2.0
_ALPHA_S_AT_MZ, _MZ, _BETA0 = 0.13, 91.188, 23 / (12 * math.pi)


def record_density(tape: Tape, log_densities: NDArray[np.float64], pt2: Real) -> Real:
    node, fraction = cell(np.log(1 + pt2), _GRID[0], _GRID[-1], len(_GRID))
    return np.exp(interpolator(tape, log_densities)(node, fraction))


def sudakov(partons: tuple[int, int], mass: float) -> NDArray[np.float64]:
    """The logarithm of the density of the hardest emission, in the leading logarithm.

    Emissions come at the rate dP/dq² = α_s(q²) C ln(1 + Q²/q²) / πq², where C is the mean colour
    charge of the partons. The density is that rate, times the chance that none was harder.
    """
    colour = np.mean([3 if parton == 21 else 4 / 3 for parton in partons])
    q2 = _PT2 + _INTRINSIC_PT**2
    alpha_s = _ALPHA_S_AT_MZ / (1 + _ALPHA_S_AT_MZ * _BETA0 * np.log(q2 / _MZ**2))
    rate = alpha_s * colour * np.log1p(mass**2 / q2) / (math.pi * q2)
    return _normalised(np.log(rate) + scipy.integrate.cumulative_trapezoid(rate, _PT2, initial=0))


def from_histogram(histogram: Any) -> NDArray[np.float64]:
    """The logarithm of the density for a histogram of pT.

    An empty bin must not veto events, so it joins the next one, and a pT⁻⁴ tail follows the last.
    """
    counts = np.asarray(histogram.values())
    if counts.ndim != 1 or histogram.axes[0].edges[0] < 0 or np.count_nonzero(counts > 0) < 2:
        raise InputError("a recoil histogram needs one axis, of pT ≥ 0, and two bins with entries")
    edges = histogram.axes[0].edges ** 2
    edges = np.append(edges[0], edges[1:][counts > 0])
    centres = np.log1p(((np.sqrt(edges[1:]) + np.sqrt(edges[:-1])) / 2) ** 2)
    inside = np.interp(_GRID, centres, np.log(counts[counts > 0] / np.diff(edges)))
    return _normalised(inside - 2 * np.maximum(_GRID - centres[-1], 0))


def _normalised(log_density: NDArray[np.float64]) -> NDArray[np.float64]:
    return log_density - math.log(math.pi * np.trapezoid(np.exp(log_density), _PT2))
