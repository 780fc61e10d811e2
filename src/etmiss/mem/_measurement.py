"""How true momenta relate to measured ones: transfer functions, and the pT balance."""

import math

import numpy as np

from etmiss._simd import Real
from etmiss.mem._kernels.lorentz import Four, safe_sqrt, total
from etmiss.mem._kernels.mappings import logistic
from etmiss.mem._point import Focus, Point
from etmiss.mem._tree import Node
from etmiss.mem.process import Process


def direction(point: Point, visible: Node) -> Four:
    measured = point.measured[visible.name]
    size = measured.p
    return Four(0.0, measured.px / size, measured.py / size, measured.pz / size)


def place_exact(point: Point, visible: Node) -> None:
    measured = point.measured[visible.name]
    energy = np.hypot(measured.p, point.mass(visible))
    point.momenta[visible] = Four(energy, measured.px, measured.py, measured.pz)


def place_by_transfer(point: Point, visible: Node) -> None:
    """Sample the energy or pT about its measured value, on a logarithmic scale."""
    assert visible.transfer is not None
    mass, unit = point.mass(visible), direction(point, visible)
    in_energy = visible.transfer.variable == "energy"
    centre, width = visible.transfer.spread(_variable(visible, point.measured[visible.name]))
    floor = mass if in_energy else 0.0
    centre = np.maximum(centre - floor, width)
    description = f"{visible.transfer.variable} of {visible.name}"
    shift, slope = logistic(point.uniform(description, focus=Focus.MIDDLE))
    above = centre * np.exp(shift * (width / centre))
    if in_energy:
        energy, size = mass + above, np.sqrt(above * (above + 2 * mass)) if visible.mass else above
    else:
        size = above * (1 / unit.pt)
        energy = np.hypot(size, mass) if visible.mass else size
    momentum = Four(energy, 0.0, 0.0, 0.0) + unit * size
    point.momenta[visible] = momentum
    point.jacobian *= slope * above * (width / centre) * _measure(visible, momentum, size, unit)


def weigh_visible(point: Point, visible: Node) -> None:
    """Apply the transfer function, as a density in the measured d³p/E."""
    assert visible.transfer is not None
    measured, true = point.measured[visible.name], point.momenta[visible]
    point.log_transfer += visible.transfer.log_density(
        point.tape, _variable(visible, measured), _variable(visible, true)
    )
    point.jacobian *= 1 / _measure(visible, measured, measured.p, direction(point, visible))


def _variable(visible: Node, momentum: Four) -> Real:
    return momentum.e if visible.transfer and visible.transfer.variable == "energy" else momentum.pt


def _measure(visible: Node, momentum: Four, size: Real, unit: Four) -> Real:
    """d³p/E over dΩ and the transfer function's variable."""
    if visible.transfer and visible.transfer.variable == "energy":
        return size
    return size * size / (momentum.e * unit.pt)


def balanced_bodies(process: Process, root: Node) -> frozenset[Node]:
    """The bodies whose total pT the MET fixes."""
    unseen = [body for body in root.bodies if not body.measured]
    soft = [body for body in root.bodies if body.transfer]
    if unseen:
        return frozenset(unseen + soft if process.balance == "recoil" else unseen)
    return frozenset(soft if len(soft) > 1 or process.met_resolution is not None else [])


def remaining_pt(point: Point) -> Four:
    """The total pT of the balanced bodies that are not placed yet. It uses up the MET."""
    point.met_used = True
    if point.process.met_resolution is None:
        return _imbalance(point)
    a, b, c = _met_cholesky(point)
    (x, x_slope), (y, y_slope) = (
        logistic(point.uniform(f"true MET in {axis}", focus=Focus.MIDDLE)) for axis in "xy"
    )
    point.jacobian *= x_slope * y_slope * a * c
    _weigh_met(point, x, y)
    return _imbalance(point) + Four(0.0, a * x, b * x + c * y, 0.0)


def weigh_imbalance(point: Point) -> None:
    """Compare the MET with the momenta, when all were placed without it."""
    a, b, c = _met_cholesky(point)
    imbalance = _imbalance(point)
    x = imbalance.px * (1 / a)
    _weigh_met(point, x, (imbalance.py - b * x) * (1 / c))


def _imbalance(point: Point) -> Four:
    balanced = balanced_bodies(point.process, point.root)
    bodies = [body for body in point.root.bodies if body in balanced]
    measured = total(point.measured[body.name] for body in bodies if body.measured)
    rest = point.met + measured - total(point.momenta[b] for b in bodies if b in point.momenta)
    return Four(0.0, rest.px, rest.py, 0.0)


def _met_cholesky(point: Point) -> tuple[Real, Real, Real]:
    xx, xy, yy = point.met_covariance
    return np.sqrt(xx), xy / np.sqrt(xx), safe_sqrt(yy - xy * xy / xx)


def _weigh_met(point: Point, x: Real, y: Real) -> None:
    a, _, c = _met_cholesky(point)
    point.log_transfer -= (x * x + y * y) / 2 + np.log(2 * math.pi * a * c)
