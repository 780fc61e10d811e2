import awkward as ak
import pytest

import etmiss
from etmiss import mem


@pytest.fixture(scope="session")
def higgs():
    return mem.processes.higgs_ww()


@pytest.fixture(scope="session")
def ww():
    return mem.processes.ww()


@pytest.fixture(scope="session")
def dimuons(project_root):
    """The first signal or background events with two muons, as (visible, met)."""

    def read(sample, count):
        events = etmiss.read(project_root / f"data/hww_{sample}.root", entry_stop=2 * count + 9)
        events = events[(ak.num(events.muons) == 2) & (ak.sum(events.muons.charge, axis=1) == 0)]
        muons = events.muons[ak.argsort(events.muons.charge)][:count]
        return {"l+": muons[:, 1], "l-": muons[:, 0]}, events.met[:count]

    return read


@pytest.fixture(scope="session")
def top_pairs(project_root):
    def read(count):
        events = etmiss.read(project_root / "data/ttbar_dilepton.root", entry_stop=count)
        leptons = ak.concatenate([events.muons, events.electrons], axis=1)
        leptons = leptons[ak.argsort(leptons.charge)]
        visible = {"l+": leptons[:, 1], "l-": leptons[:, 0]}
        return {**visible, "b": events.jets[:, 0], "b~": events.jets[:, 1]}, events.met

    return read
