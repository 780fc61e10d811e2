import pickle
import sys
from pathlib import Path

import numpy as np
import pytest

from etmiss.errors import InputError, ReadError
from etmiss.mem.pdf import PDF

PYTHIA_DATA = Path(sys.prefix) / "share" / "Pythia8"
X = np.geomspace(1e-6, 0.6, 37)
PARTONS = [21, 1, 2, 3, 4, 5, -1, -2, -3]


def pythia_values(grid, scale):
    pythia8 = pytest.importorskip("pythia8mc")
    pythia = pythia8.Pythia("", False)
    pythia.readString(f"PDF:pSet = LHAGrid1:{grid}")
    for setting in ("HardQCD:all = on", "PartonLevel:all = off", "Print:quiet = on"):
        pythia.readString(setting)
    pythia.readString("PhaseSpace:pTHatMin = 100")
    assert pythia.init()
    densities = pythia.getPDFPtr(2212)
    return {pdg: [densities.xf(pdg, x, scale**2) for x in X] for pdg in PARTONS}


def write_set(folder, members=2, newline="\n"):
    """Two subgrids with a step at 10 GeV, in which x·f = step · (1 + member) · (-ln x) · ln Q."""
    folder.mkdir()
    x = np.geomspace(1e-3, 1, 5)
    for member in range(members):
        lines = ["PdfType: central", "Format: lhagrid1", "---", "# a comment"]
        for step, scales in ((1, [2, 10]), (2, [10, 30, 100])):
            lines += [" ".join(map(str, x)), " ".join(map(str, scales)), "0 2"]
            values = step * (1 + member) * np.outer(-np.log(x), np.log(scales))
            lines += [f"  {value} {-value}" for value in values.flat] + ["--- "]
        file = folder / f"{folder.name}_{member:04}.dat"
        file.write_text("\n".join(lines), newline=newline)
    return folder


@pytest.mark.parametrize("scale", [3.0, 80.419, 2000.0])
def test_a_grid_with_thresholds_agrees_with_pythia(scale):
    grid = PYTHIA_DATA / "pdfdata" / "NNPDF31_lo_as_0118_0000.dat"
    expected = pythia_values(grid, scale)
    xf = PDF.from_lhapdf(grid).tabulate(scale, np.log(X))
    for pdg in PARTONS:
        np.testing.assert_allclose(xf[pdg], expected[pdg], rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("scale", [80.419, 173.0])
def test_the_default_agrees_with_pythias_copy(scale):
    expected = pythia_values(PYTHIA_DATA / "pdfdata" / "NNPDF23_lo_as_0130_qed_0000.dat", scale)
    xf = PDF.default().tabulate(scale, np.log(X))
    for pdg in PARTONS:
        np.testing.assert_allclose(xf[pdg], expected[pdg], rtol=1e-4, atol=1e-9)


def test_the_default_obeys_the_sum_rules():
    log_x = np.linspace(np.log(1e-9), 0, 4000)
    xf = PDF.default().tabulate(100, log_x)
    assert np.trapezoid(sum(xf.values()) * np.exp(log_x), log_x) == pytest.approx(1, abs=0.01)
    assert np.trapezoid(xf[2] - xf[-2], log_x) == pytest.approx(2, abs=0.02)
    assert np.trapezoid(xf[1] - xf[-1], log_x) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_members_subgrids_and_edges(tmp_path, newline):
    folder = write_set(tmp_path / "toy", newline=newline)
    log_x = np.array([-20, -3.3, 0, 0.5])
    shape = np.array([np.log(1e3), 3.3, 0, 0])
    central, other = PDF.from_lhapdf(folder), PDF.from_lhapdf(folder, member=1)
    np.testing.assert_allclose(central.tabulate(5, log_x)[21], shape * np.log(5))
    np.testing.assert_allclose(other.tabulate(100, log_x)[21], 4 * shape * np.log(100))
    assert not central.tabulate(5, log_x)[2].any()
    assert central != other


def test_pickling(tmp_path):
    pdf = PDF.from_lhapdf(write_set(tmp_path / "toy"))
    copy = pickle.loads(pickle.dumps(pdf))
    assert {pdf: "found"}[copy] == "found"
    assert copy.tabulate(5, -1.0) == pdf.tabulate(5, -1.0)
    assert pickle.loads(pickle.dumps(PDF.default())) is PDF.default()


@pytest.mark.parametrize("scale", [0.5, 2e4, -1, np.nan])
def test_a_scale_outside_the_grid_is_refused(scale):
    with pytest.raises(InputError, match="from 1 to 10000 GeV"):
        PDF.default().tabulate(scale, [-1.0])


def test_bad_files_are_named(tmp_path):
    folder = write_set(tmp_path / "toy", members=1)
    with pytest.raises(ReadError, match=r"toy_0007\.dat"):
        PDF.from_lhapdf(folder, member=7)
    file = folder / "toy_0000.dat"
    with pytest.raises(InputError, match="folder"):
        PDF.from_lhapdf(file, member=1)
    text = file.read_text()
    for damaged in ("", "SetDesc: an info file", text[:-60], text.replace("0 2\n", "0 1 2\n")):
        file.write_text(damaged)
        with pytest.raises(ReadError, match="not a whole LHAPDF 6 grid"):
            PDF.from_lhapdf(file)
