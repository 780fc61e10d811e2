import pytest
from click.testing import CliRunner

import etmiss
from etmiss.errors import EtmissError
from etmiss.simulate.command import simulate as command


def run(*arguments):
    return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)


def test_a_sample_and_its_pseudodata_are_read_as_simulation_and_data(simulate, tmp_path):
    sample, data = tmp_path / "new" / "ww.root", tmp_path / "data.root"
    result = run("events", "ww", "--events", 200, "--skim", "dimuon", "--out", sample)
    assert "of 200 events" in result.output
    run("pseudodata", sample, "--luminosity", 0.1, "--out", data)
    assert etmiss.io.inspect(sample).sum_of_weights == pytest.approx(200, rel=0.01)
    assert etmiss.io.inspect(sample).cross_section == pytest.approx(0.75, rel=0.15)
    assert etmiss.io.inspect(data).is_data
    assert 20 < len(etmiss.read(data).muons) < 70

    with pytest.raises(EtmissError, match="repeats"):
        run("pseudodata", sample, sample, "--luminosity", 0.1, "--out", data)
    with pytest.raises(EtmissError, match="also an input"):
        run("pseudodata", sample, "--luminosity", 0.1, "--out", sample)


def test_a_skim_that_keeps_nothing_still_counts_its_weights(simulate, tmp_path):
    run("events", "ww", "--events", 5, "--skim", "susy", "--out", tmp_path / "none.root")
    sample = simulate.Sample.read(tmp_path / "none.root")
    assert (len(sample.events), sample.sum_of_weights) == (0, 5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["hww"], "higgs_ww"),
        (["missing.slha"], "missing.slha"),
        (["ww", "--set", "PhaseSpace:pTHatMni = 5"], "pTHatMni"),
        (["ww", "--sqrt-s", 13], "could not start"),
        (["ww", "--events", 10**12], "at most"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(simulate, tmp_path, arguments, message):
    with pytest.raises(EtmissError, match=message):
        run("events", *arguments, "--out", tmp_path / "out.root")
    assert not list(tmp_path.iterdir())
