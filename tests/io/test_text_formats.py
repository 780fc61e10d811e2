import gzip

import numpy as np
import pytest

import etmiss
from etmiss import io
from etmiss.errors import ReadError

pytest.importorskip("pylhe")


def lhe_event(weight, dark=1000022):
    return f"""<event npLO=" -1 ">
 6 1 {weight} 91.0 0.0078 0.118
 2 -1 0 0 501 0 0 0 100 100 0 0 9
 24 2 1 1 0 0 0 0 10 90 80 0 9
 -13 1 2 2 0 0 30 40 0 50 0 0 9
 14 1 2 2 0 0 -30 0 0 30 0 0 9
 {dark} 1 1 1 0 0 0 -40 0 50 30 0 9
 21 1 1 1 501 502 3 4 12 13 0 0 9
# a generator's comment
<rwgt><wgt id='MUR0.5'> {2 * weight} </wgt></rwgt>
</event>
"""


def lhe(events=None, strategy=3, sigma=1.5):
    events = [lhe_event(w) for w in (1, -1, 1, 2)] if events is None else events
    return f"""<LesHouchesEvents version="3.0">
<header> a card with <unclosed> tags & an <event> in it </header>
<init>
2212 2212 6500 6500 0 0 1 1 {strategy} 2
{sigma} 0.1 1 1
{sigma} 0.1 1 2
</init>
{"".join(events)}</LesHouchesEvents>
"""


LHCO = """# typ eta phi pt jmas ntrk btag had/em dum1 dum2
  0  7  3585
  1  2  0.5  5.0  20.0  2.0 -1.0 0.0 0.0 0.0 0.0
  2  2  1.5  1.0  40.0  0.0  1.0 0.0 0.0 0.0 0.0
  3  4 -1.0  2.0  60.0  8.0  9.0 1.0 1.2 0.0 0.0
  4  6  0.0  3.0  25.0  0.0  0.0 0.0 0.0 0.0 0.0
  0  8  0
  1  6  0.0  1.0  10.0  0.0  0.0 0.0 0.0 0.0 0.0
"""


@pytest.fixture
def save(tmp_path):
    def save(content, name="events"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def test_lhe_keeps_the_final_state_and_the_headers_cross_section(save):
    path = save(lhe())
    events = etmiss.read(path)
    assert events[0].muons.tolist() == [{"px": 30, "py": 40, "pz": 0, "energy": 50, "charge": 1}]
    assert events.met.tolist() == [{"px": -30, "py": -40}] * 4
    assert events.jets.pt.tolist() == [[5]] * 4
    assert etmiss.read(path, fields="rwgt_MUR0_5").rwgt_MUR0_5.tolist() == [2, -2, 2, 4]
    info = io.inspect(path)
    assert (info.cross_section, info.sum_of_weights) == (3.0, 3.0)
    assert io.inspect(save(lhe(strategy=-4, sigma=0))).cross_section == 0.75
    assert len(etmiss.read(save(lhe([])))) == 0


def test_lhe_does_not_guess_what_escapes(save):
    path = save(lhe([lhe_event(1, dark=5000521)]))
    with pytest.raises(ReadError, match=r"5000521.*invisible="):
        etmiss.read(path)
    assert etmiss.read(path, invisible=[-5000521]).met.pt.tolist() == [50]
    assert etmiss.read(path, invisible=[]).met.pt.tolist() == [30]


def test_lhco(save):
    events = etmiss.read(save(LHCO), fields=["muons", "jets.btag", "met", "event", "trigger"])
    assert events.muons.charge.tolist() == [[1, -1], []]
    assert events.muons[0, 1].phi == pytest.approx(5 - 2 * np.pi)
    assert events.muons[0, 1].mass == pytest.approx(0.1057, abs=1e-4)  # jmas is a jet's number
    assert events.jets.tolist() == [[{"pt": 60, "eta": -1, "phi": 2, "mass": 8, "btag": 1}], []]
    assert (events.met.pt.tolist(), events.event.tolist()) == ([25, 10], [7, 8])
    assert events.trigger.tolist() == [3585, 0]


@pytest.mark.parametrize("text", [lhe(), LHCO], ids=["LHE", "LHCO"])
@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        str.rstrip,
        lambda text: gzip.compress(text.encode()),
        lambda text: text.replace("\n</init>", "</init>").replace("  0  8", "\n# é\n0\t8"),
        lambda text: text.replace("\n</init>", "\n\n# comment\n<generator>x</generator></init>"),
        lambda text: text.replace("<event n", "<eventgroup><event n").replace(
            "</event>", "</event></eventgroup>"
        ),
    ],
)
def test_files_as_they_are_really_saved(save, text, change, monkeypatch):
    clean, changed = save(text), save(change(text), "changed")
    expected = etmiss.read(clean).tolist()
    monkeypatch.setattr("etmiss.io._sources.text._BLOCK_BYTES", 50)
    assert [row for part in io.iterate(changed, size=1) for row in part.tolist()] == expected
    assert io.inspect(changed).cross_section == io.inspect(clean).cross_section


@pytest.mark.parametrize(
    "content",
    [
        lhe()[:-100],
        lhe().removesuffix("</LesHouchesEvents>\n"),
        lhe() + lhe(),
        lhe().replace(" 14 1 2 2 0 0 -30 0 0 30 0 0 9\n", "", 1),
        lhe().replace("30 40", "30 \0\0", 1),
        lhe().replace("<event n", "<evXnt n", 1),
        gzip.compress(lhe().encode(), mtime=0)[:-20],
        LHCO[:-25],
        LHCO[: LHCO.rindex("  1  6")],
        LHCO.replace("40.0", "4x.0"),
    ],
    ids=range(10),
)
def test_damage_is_named(save, content):
    with pytest.raises(ReadError, match=r"broken: .*(damaged|truncated|several LHE)"):
        etmiss.read(save(content, "broken"))
