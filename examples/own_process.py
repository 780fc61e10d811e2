"""A process of one's own: two scalars of 300 GeV, each to a lepton and a dark particle."""

import vector

from etmiss import mem


@mem.amplitude(
    order=["l+", "n1", "l-", "n2"],
    parameters={"m": 300.0, "width": 1.0},
    initial=[[(2, -2), (-2, 2), (1, -1), (-1, 1)]],
    vectorised=True,
)
def scalar_pair(p, parameters):
    """A vector current makes the pair, so |M|² goes as pT²/ŝ. The constant is left out."""
    m, width = parameters.m, parameters.width
    squared = (p[0] + p[1]).pt2 / (p[-2] + p[-1]).mass2
    for lepton, dark in (p[0:2], p[2:4]):
        squared *= (lepton @ dark) / (((lepton + dark).mass2 - m**2) ** 2 + (m * width) ** 2)
    return squared


def arm(lepton, dark):
    return mem.Decay(mem.Visible(lepton), mem.Invisible(dark, mass=100), mass="m", width="width")


process = mem.Process(
    [arm("l+", "n1"), arm("l-", "n2")], scalar_pair, sqrt_s=13000, windows={"total": (0, 1500)}
)
print(process.explain())

visible = {
    "l+": vector.zip({"pt": [160.0, 90.0], "eta": [0.4, -1.1], "phi": [0.2, 2.0], "mass": 0.0}),
    "l-": vector.zip({"pt": [110.0, 140.0], "eta": [-0.3, -0.2], "phi": [2.1, -2.4], "mass": 0.0}),
}
met = vector.zip({"pt": [170.0, 130.0], "phi": [-2.2, 0.1]})

fit = mem.maximise(process, visible, met=met)
print("\nMost likely pT of n1:", fit.invisible["n1"].pt)
for mass in (200, 300, 400):
    total = mem.integrate(process.with_parameters(m=mass), visible, met=met, normalise=True)
    print(f"m = {mass} GeV: log likelihood {total.log_weight}")
