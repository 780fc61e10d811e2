"""Each change of variables, integrated over the visibles too, gives the volume of phase space."""

import math

import numba
import numpy as np
import pytest

from etmiss import mem
from etmiss._simd import run
from etmiss.mem import _integrand
from etmiss.mem._plan import Channel, plan
from etmiss.mem._solve import Solve
from etmiss.mem._steps import Free, Longitudinal, Measure, Pair
from etmiss.mem._tree import build_tree

SQRT_S = 1500.0
TEMPERATURE = 30.0
POINTS = 200_000
GAUSSIAN = mem.transfer.Gaussian(0.2)
# A measurement that says nothing of the true energy, and so leaves the whole test to the block.
BLIND = mem.transfer.Custom(
    lambda measured, true: measured * np.exp(-measured / TEMPERATURE) / TEMPERATURE**2
)

# In a tree, "n…" is invisible, "l…" exact, "j…" BLIND and "g…" GAUSSIAN. A resonance is a
# tuple that starts with its name. A step is (kind, bodies, masses, whether it uses the MET).
BLOCKS = {
    "two visible magnitudes": (["j1", "j2", "l"], [(Solve, "j1 j2", "", True)]),
    "one invisible": ([("A", "l1", "n"), "l2"], [(Longitudinal, "n", "A", True)]),
    "one invisible and one energy": (
        [("B", "j", ("A", "l", "n"))],
        [(Solve, "j n", "A B", True)],
    ),
    "two invisibles from four masses": (
        [("B", "l1", ("A", "l2", "n1")), ("D", "l3", ("C", "l4", "n2"))],
        [(Solve, "n1 n2", "A B C D", True)],
    ),
    "two invisibles from s, y and two masses": (
        [("A", "l1", "n1"), ("B", "l2", "n2")],
        [(Pair, "n1 n2", "total A B", True)],
    ),
    "two invisibles from s, y and angles": (
        [("A", "l1", "n1"), ("B", "l2", "n2")],
        [(Pair, "n1 n2", "total", True)],
    ),
    "four energies": (
        [("A", "j1", "j2"), ("B", "j3", "j4")],
        [(Solve, "j1 j2 j3 j4", "A B", True)],
    ),
    "in a chain, an invisible from three masses": (
        [("C", "l1", ("B", "l2", ("A", "l3", "n1"))), "n2"],
        [(Free, "n1", "A B C", False), (Longitudinal, "n2", "total", True)],
    ),
    "in a chain, an invisible from two masses": (
        [("B", "l1", ("A", "l2", "n1")), "n2"],
        [(Free, "n1", "A B", False), (Longitudinal, "n2", "total", True)],
    ),
    "in a chain, an invisible from one mass": (
        [("A", "l", "n1"), "n2"],
        [(Free, "n1", "A", False), (Longitudinal, "n2", "total", True)],
    ),
    "in a chain, one energy": (
        [("A", "l", "j"), "n"],
        [(Solve, "j", "A", False), (Longitudinal, "n", "total", True)],
    ),
    "in a chain, two energies": (
        [("B", "l", ("A", "j1", "j2")), "n"],
        [(Solve, "j1 j2", "A B", False), (Longitudinal, "n", "total", True)],
    ),
    "a transfer function, and invisible siblings": (
        [("A", "g", "n1", "n2", "n3"), "l"],
        [(Measure, "g", "", False), (Longitudinal, "(n1_(n2_n3))", "A", True)],
    ),
}


class Thermal:
    """Parton densities whose product is exp(−E / T), which bounds the volume smoothly."""

    def tabulate(self, scale, log_x):
        return {21: np.exp(log_x - np.exp(log_x) * SQRT_S / 2 / TEMPERATURE)}


def make_process(tree, width):
    finals = []

    def particle(node):
        if isinstance(node, tuple):
            products = [particle(child) for child in node[1:]]
            count = sum(not isinstance(p, mem.Decay) for p in mem.particles.walk(*products))
            mass = 1.8 * TEMPERATURE * math.sqrt(count * (count - 1))
            return mem.Decay(*products, mass=mass, width=width * mass, name=node[0])
        finals.append(node)
        if node.startswith("n"):
            return mem.Invisible(node)
        return mem.Visible(node, transfer={"j": BLIND, "g": GAUSSIAN}.get(node[0]))

    products = [particle(node) for node in tree]
    amplitude = mem.amplitude(finals, initial=[[(21, 21)]], vectorised=True)
    # One ŝ cancels the flux, and one tames the weights of very soft events.
    flux = amplitude(lambda p, _: (p[-2] + p[-1]).mass2 ** 2)
    return mem.Process(products, flux, SQRT_S, pdf=Thermal(), balance="recoil")


@numba.njit
def averages(address, memory, dimensions, events, generator):
    """Each event's integral, from plain random points."""
    values, means = np.empty((1, 96)), np.empty(len(events))
    for index, event in enumerate(events):
        for slot, number in enumerate(event):
            memory[slot] = number
        run(address, memory, generator.random((dimensions, 96)), values, 96)
        means[index] = values.mean()
    return means


def volume(count):
    """∫ dx₁ dx₂ f(x₁) f(x₂) ŝ Φₙ(ŝ) / 2 in pb, where Φₙ = (π/2)ⁿ⁻¹ ŝⁿ⁻² / (n−1)! (n−2)!."""
    phase_space = (2 * math.pi * TEMPERATURE**2) ** (count - 1) * (count - 1) * 4 * TEMPERATURE**2
    return _integrand.PICOBARN * (2 * math.pi) ** (4 - 3 * count) * phase_space / SQRT_S**2 / 2


@pytest.mark.parametrize(("tree", "steps"), BLOCKS.values(), ids=BLOCKS)
def test_block_gives_the_phase_space_volume(tree, steps):
    process = make_process(tree, width=0.6)
    root = build_tree(process, windows=False)
    nodes = {node.name.replace(" ", "_"): node for node in root.walk()}
    steps = [
        kind(*(tuple(nodes[name] for name in names.split()) for names in (bodies, masses)), met)
        for kind, bodies, masses, met in steps
    ]
    channel = Channel(tuple(steps), frozenset())
    point = _integrand.build_point(process, root, channel, rtol=1e-3)
    program = _integrand.integrand(point, channel, [channel])

    generator = np.random.default_rng(1)
    count, seen = len(process.amplitude.order), len(process.visibles)
    energy = generator.gamma(2, TEMPERATURE, (POINTS, seen, 1))
    direction = generator.normal(size=(POINTS, seen, 3))
    momenta = energy * direction / np.linalg.norm(direction, axis=2, keepdims=True)
    density = np.prod(np.exp(-energy / TEMPERATURE) / (4 * math.pi * TEMPERATURE**2), axis=(1, 2))
    events = np.hstack([np.dstack([energy, momenta]).reshape(POINTS, -1), -momenta.sum(1)[:, :2]])
    weights = averages(program.address, program.memory, len(point.coordinates), events, generator)
    ratios = weights / density / volume(count)

    error = ratios.std() / math.sqrt(POINTS)
    print(f"{ratios.mean():.4f} ± {error:.4f}")
    assert error < 0.06
    assert ratios.mean() == pytest.approx(1, abs=4 * error)


@pytest.mark.parametrize(("tree", "steps"), BLOCKS.values(), ids=BLOCKS)
def test_planner_makes_each_narrow_resonance_a_coordinate(tree, steps):
    process = make_process(tree, width=1e-4)
    channels = plan(process, build_tree(process, windows=False), search=False)
    names = [{node.name for node in channel.resonances} for channel in channels]
    assert {decay.name for decay in process.decays} in names


def test_cross_section_gives_the_phase_space_volume():
    process = make_process([("B", "l1", ("A", "l2", "n1")), "n2", "l3"], width=0.6)
    found = mem.cross_section(process, rtol=2e-3)
    assert found.value == pytest.approx(volume(5), abs=4 * found.error)
