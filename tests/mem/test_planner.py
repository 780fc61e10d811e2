"""Random decay trees, against an integral over flat phase space that shares no code with ours."""

import itertools
import math
import os

import numpy as np
import pytest
import vector

from etmiss import mem
from etmiss.errors import LimitError, PlanError
from etmiss.mem._kernels.lorentz import Four

SQRT_S = 900.0
POINTS = 1_000_000
TREES = int(os.environ.get("ETMISS_TEST_TREES", "8"))


def random_process(generator):
    names = itertools.count()
    count = generator.integers(3, 7)
    unseen = generator.integers(1, min(count, 4))
    finals = [mem.Invisible(f"n{next(names)}", generator.choice([0, 30.0])) for _ in range(unseen)]
    for _ in range(count - unseen):
        transfer = mem.transfer.Gaussian(0.15, variable=generator.choice(["energy", "pt"]))
        transfer = transfer if generator.random() < 0.4 else None
        finals.append(mem.Visible(f"v{next(names)}", generator.choice([0, 5.0]), transfer=transfer))
    order = [particle.name for particle in finals]
    nodes, peaks = list(finals), []
    while len(nodes) > 1 and (len(nodes) > 3 or generator.random() < 0.7):
        generator.shuffle(nodes)
        products = [nodes.pop() for _ in range(min(len(nodes), generator.choice([2, 2, 2, 3])))]
        mass = sum(product.mass for product in products) + generator.uniform(30, 70)
        # Narrow for the planner, but wide enough in the amplitude for the flat integral.
        nodes.append(mem.Decay(*products, mass=mass, width=0.08 * mass, name=f"R{next(names)}"))
        inside = [p.name for p in mem.particles.walk(*products) if p.name in order]
        peaks.append(([order.index(name) for name in inside], mass))

    def squared(p, _):
        everything = sum(p[1:count], p[0])
        value = everything.mass2 * np.exp(-everything.mass / 40) * (1 + p[0] @ p[1] / 1e4)
        for indices, mass in peaks:
            s = sum((p[i] for i in indices[1:]), p[indices[0]]).mass2
            value = value / ((s / mass**2 - 1) ** 2 + 0.4**2)
        return value

    def cuts(p):
        # Without them, rare huge weights would make the flat integral's own error unreliable.
        passed = True
        for name in order[:unseen]:
            passed = passed & (p[name].pt < 90) & (abs(p[name].rapidity) < 2.5)
        return passed

    return mem.Process(
        nodes,
        mem.amplitude(order, vectorised=True)(squared),
        SQRT_S,
        cuts=cuts,
        met_resolution=generator.choice([None, None, 12.0]),
        balance=generator.choice(["met", "recoil"]),
    )


def flat_integral(process, visible, met, generator):
    momenta, weight = {}, np.ones(POINTS)
    missing = np.array([met.px, met.py])[:, None] + generator.normal(
        0, process.met_resolution or 0, (2, POINTS)
    )
    for particle in process.visibles:
        measured, mass = visible[particle.name], particle.mass
        size = np.full(POINTS, measured.p)
        if particle.transfer:
            in_energy = particle.transfer.variable == "energy"
            seen = measured.E if in_energy else measured.pt
            true = seen * generator.uniform(0.5, 2.5, POINTS)
            weight *= 2 * seen * np.exp(-0.5 * ((seen / true - 1) / 0.15) ** 2) / true
            weight /= 0.15 * math.sqrt(2 * math.pi)
            size = np.sqrt(np.maximum(true**2 - mass**2, 0)) if in_energy else size * true / seen
            weight *= size / measured.p
            if not in_energy:
                weight *= size / np.hypot(size, mass) * measured.E / measured.p
        direction = np.array([measured.px, measured.py, measured.pz])[:, None] / measured.p
        momenta[particle.name] = Four(np.hypot(size, mass), *(size * direction))
        if process.balance == "recoil":
            missing -= (size - measured.p) * direction[:2]
        weight /= 2
    for particle in process.invisibles:
        if particle is process.invisibles[-1]:
            pt = missing
        else:
            size, angle = generator.gamma(2, 25, POINTS), generator.uniform(0, 2 * math.pi, POINTS)
            pt = size * np.array([np.cos(angle), np.sin(angle)])
            missing = missing - pt
            weight *= 2 * math.pi * 25**2 * np.exp(size / 25)
        rapidity = generator.uniform(-2.5, 2.5, POINTS)
        weight *= 2.5
        mt = np.sqrt((pt**2).sum(axis=0) + particle.mass**2)
        momenta[particle.name] = Four(mt * np.cosh(rapidity), *pt, mt * np.sinh(rapidity))
    p = [momenta[name] for name in process.amplitude.order]
    system = sum(p[1:], p[0])
    with np.errstate(all="ignore"):
        inside = (system.mass * np.exp(abs(system.rapidity)) < SQRT_S) & process.cuts(momenta)
        weight = np.where(inside, weight * process.amplitude.function(p, None) / system.mass2, 0)
    weight *= 3.893793721e8 * (2 * math.pi) ** (4 - 3 * len(p)) / SQRT_S**2
    return weight.mean(), weight.std() / math.sqrt(POINTS)


@pytest.mark.parametrize("seed", range(TREES))
def test_random_tree_agrees_with_flat_phase_space(seed):
    generator = np.random.default_rng([3, seed])
    process = random_process(generator)
    visible = {
        particle.name: vector.obj(
            pt=generator.uniform(20, 45),
            eta=generator.uniform(-1, 1),
            phi=generator.uniform(-3, 3),
            mass=float(particle.mass),
        )
        for particle in process.visibles
    }
    met = vector.obj(pt=generator.uniform(10, 50), phi=generator.uniform(-3, 3))
    (ours,) = mem.integrate(process, visible, met, rtol=0.003)
    flat, error = flat_integral(process, visible, met, generator)
    weight = math.exp(ours.log_weight)
    print(f"{weight / flat:.4f} ± {error / flat:.4f}", ours.evaluations)
    assert ours.status == mem.Status.OK
    assert error < 0.05 * flat
    assert weight == pytest.approx(flat, abs=4 * math.hypot(error, ours.relative_error * weight))


def constant(*order):
    return mem.amplitude(order, vectorised=True)(lambda p, _: 1.0)


def test_explain_names_the_variables_and_roots():
    text = mem.processes.ttbar_dilepton().explain()
    assert "roots: 4" in text
    assert "m(t~) from 4.7 to 13000 GeV, Breit–Wigner" in text
    assert "m(H) is fixed at 125 GeV" in mem.processes.higgs_ww().explain()


def test_a_narrow_resonance_of_exact_visibles_cannot_be_planned():
    decay = mem.Decay(mem.Visible("a"), mem.Visible("b"), mass=90, width=1e-9, name="X")
    with pytest.raises(PlanError, match=r"mass of X is fixed.*transfer function"):
        mem.Process([decay], constant("a", "b")).explain()


def test_a_narrow_resonance_lighter_than_its_products_is_named():
    decay = mem.Decay(mem.Visible("a"), mem.Invisible("n", 100), mass=90, width=1e-9, name="X")
    with pytest.raises(PlanError, match="X is fixed at 90 GeV, but its products weigh 100"):
        mem.Process([decay], constant("a", "n")).explain()


def test_a_tree_must_match_its_amplitude():
    with pytest.raises(PlanError, match=r"tree has \['a', 'n'\]"):
        mem.Process([mem.Visible("a"), mem.Invisible("n")], constant("a", "nu"))


def test_too_many_permutations_are_refused():
    jets = [mem.Visible(f"j{i}", permute="jet") for i in range(7)]
    with pytest.raises(LimitError, match=r"5040 permutations.*720"):
        mem.Process(jets, constant(*(jet.name for jet in jets))).explain()
