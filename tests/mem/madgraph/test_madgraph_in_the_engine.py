import awkward as ak
import numpy as np
import pytest
from click.testing import CliRunner

import etmiss
from etmiss import mem
from etmiss._parallel import process_pool
from etmiss.cli import main

WW = "p p > w+ w-, w+ > mu+ vm, w- > mu- vm~"


@pytest.fixture
def generated():
    return mem.madgraph.process(WW, names={"mu+": "l+", "mu-": "l-"})


@pytest.fixture(scope="module")
def event_arguments(project_root):
    events = etmiss.read(project_root / "data/hww_background.root", entry_stop=6)
    muons = events.muons
    visible = {"l+": ak.firsts(muons[muons.charge > 0]), "l-": ak.firsts(muons[muons.charge < 0])}
    return {"visible": visible, "met": events.met}


def test_the_integral_is_that_of_the_built_in_process_on_workers_too(generated, event_arguments):
    expected = mem.integrate(mem.processes.ww(), **event_arguments)
    found = mem.integrate(generated, **event_arguments, executor=process_pool(1))
    assert ak.all(found.status == mem.Status.OK)
    np.testing.assert_allclose(found.log_weight, expected.log_weight, atol=1e-6)


def test_the_maximum_is_that_of_the_built_in_process(generated, event_arguments):
    built_in = mem.processes.ww()
    expected = mem.maximise(built_in, **event_arguments)
    found = mem.maximise(generated.replace(windows=built_in.windows), **event_arguments)
    assert np.isfinite(expected.log_weight.to_numpy()).any()
    np.testing.assert_allclose(found.log_weight, expected.log_weight, atol=0.01)


def test_the_command_builds_a_process_and_describes_it():
    result = CliRunner().invoke(main, ["madgraph", WW])
    assert result.exit_code == 0, result.output
    for text in ("m(w+)", "Visible: mu+, mu-", "mw=80.419"):
        assert text in result.output
    refused = CliRunner().invoke(main, ["madgraph", WW, "--define", "q"])
    assert "NAME=VALUE" in refused.output
