"""MadGraph 3.5.7's own results, as benchmarks/madgraph_cross_sections.py prints them."""

import math

import pytest

from etmiss import mem

DECAYS = {"w": ["l+ nu", "l- nu~"], "t": ["b l+ nu", "b~ l- nu~"]}
STRONG_COUPLING = math.sqrt(4 * math.pi * 0.130)


@pytest.mark.parametrize(
    ("process", "resonances", "expected", "error"),
    [
        (mem.processes.ww(), "w", 0.42665, 0.0015),
        (mem.processes.ttbar_dilepton(gs=STRONG_COUPLING), "wt", 6.3424, 0.011),
    ],
    ids=["ww", "ttbar"],
)
def test_the_cross_section_within_cuts_is_madgraphs(process, resonances, expected, error):
    def cuts(p):
        passed = True
        for lepton in (p["l+"], p["l-"]):
            passed &= (lepton.pt > 10) & (abs(lepton.eta) < 2.5)
        for name in resonances:
            for products in DECAYS[name]:
                first, *rest = map(p.get, products.split())
                off_shell = abs(sum(rest, first).mass - process.value(f"m{name}"))
                passed &= off_shell < 15 * process.value(f"w{name}")
        return passed

    found = mem.cross_section(process.replace(cuts=cuts, scale=91.188), rtol=0.002)
    assert found.error < 0.002 * found.value
    assert found.value == pytest.approx(expected, abs=3 * math.hypot(found.error, error))
