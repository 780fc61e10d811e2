import pickle

import awkward as ak
import numpy as np
import pytest
import uproot
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import etmiss
from etmiss import io
from etmiss.errors import InputError, ReadError
from etmiss.selection import Selection

KINDS = ["TTree", "RNTuple", "Parquet"]


@pytest.mark.parametrize("kind", KINDS)
def test_objects_are_sorted_with_all_their_fields(write, nano_columns, kind):
    columns = nano_columns()
    events = etmiss.read(
        write(columns, kind=kind), fields=["muons.tightId", "HLT_IsoMu24", "event"]
    )
    stored = ak.zip({part: columns[f"Muon_{part}"] for part in events.muons.fields}).tolist()
    assert events.muons.tolist() == [sorted(each, key=lambda m: -m["pt"]) for each in stored]
    assert events.HLT_IsoMu24.tolist() == columns["HLT_IsoMu24"].tolist()
    assert events.event.tolist() == columns["event"].tolist()
    assert pickle.loads(pickle.dumps(events)).muons.px.tolist() == events.muons.px.tolist()


@pytest.mark.parametrize("kind", KINDS)
def test_any_ranges_in_any_order_give_the_same_events(write, nano_columns, kind, monkeypatch):
    monkeypatch.setattr("etmiss.io._sources.parquet._BATCH", 6)
    path = write(nano_columns(), kind=kind, step=17)
    fields = ["muons", "met", "weight"]
    whole, info = etmiss.read(path, fields=fields).tolist(), io.inspect(path)
    assert [row for part in io.iterate(path, fields, size=7) for row in part.tolist()] == whole

    @settings(derandomize=True, max_examples=20, deadline=None, suppress_health_check=HealthCheck)
    @given(st.lists(st.tuples(st.integers(0, 50), st.integers(0, 50)).map(sorted), max_size=4))
    def check(ranges):
        for start, stop in ranges:
            chunk = pickle.loads(pickle.dumps(io.Chunk(info, start, stop)))
            assert chunk.read(fields).tolist() == whole[start:stop]

    check()


def test_only_needed_branches_are_decoded_and_a_large_basket_once(write, nano_columns, monkeypatch):
    path, decoded, array = write(nano_columns()), [], uproot.TBranch.array
    chunks = io.chunks(io.inspect(path), 5)
    monkeypatch.setattr(
        uproot.TBranch, "array", lambda b, *a, **k: decoded.append(b.name) or array(b, *a, **k)
    )
    assert sum(len(chunk.read(Selection("met.pt > 30").fields)) for chunk in chunks) == 50
    assert sorted(decoded) == ["MET_phi", "MET_pt", "genWeight"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_without_events_has_the_same_type(write, nano_columns, kind):
    full, empty = write(nano_columns(), kind=kind), write(nano_columns(0), "empty", kind=kind)
    (chunk,) = io.chunks(io.inspect(empty))
    assert chunk.read().type.content == etmiss.read(full).type.content
    assert etmiss.read([empty, full]).tolist() == etmiss.read(full).tolist()


def test_entry_ranges_run_through_the_files(write, nano_columns):
    paths = [write(nano_columns(10, seed), f"{seed}.root") for seed in range(3)]
    part = etmiss.read(paths, entry_start=8, entry_stop=12)
    assert part.tolist() == etmiss.read(paths)[8:12].tolist()
    assert part.entry.tolist() == [8, 9, 0, 1]
    assert len(part.muons.px) == 4


def test_a_field_that_one_file_lacks_is_explained(write, nano_columns):
    slim = {name: x for name, x in nano_columns().items() if "Electron" not in name}
    events = etmiss.read([write(nano_columns()), write(slim, "slim.root")])
    assert len(events.muons.pt) == 100
    with pytest.raises(ReadError, match=r"slim\.root: the file has no 'electrons'.*Electron_pt"):
        _ = events[:3].electrons
    with pytest.raises(ReadError, match="add it to fields="):
        _ = etmiss.read(write(slim), fields="met").muons


def test_a_chunk_can_be_read_with_shifted_branches(write, nano_columns):
    columns = nano_columns()
    columns["Jet_pt_up"] = 1000 / columns["Jet_pt"]
    chunk = io.chunks(io.inspect(write(columns)), 30)[0]
    shifted = chunk.read(["jets.tightId"], {"jets": {"pt": "Jet_pt_up"}}).jets
    nominal = chunk.read(["jets.tightId"]).jets
    assert shifted.eta.tolist() == nominal.eta[:, ::-1].tolist()
    assert shifted.tightId.tolist() == nominal.tightId[:, ::-1].tolist()


def test_a_changed_file_is_not_read_with_old_chunks(write, nano_columns):
    first, second = io.chunks(io.inspect(write(nano_columns())), 25)
    first.read()
    write(nano_columns(60, seed=1))
    with pytest.raises(ReadError, match="has changed"):
        second.read()


def test_nan_sorts_last(write):
    lists = ak.Array([[10.0, np.nan, 30.0], [np.nan], [], [5.0, 5.0]])
    path = write({"Jet_pt": lists, "Jet_eta": ak.local_index(lists), "Jet_phi": lists})
    assert etmiss.read(path).jets.eta.tolist() == [[2, 0, 1], [0], [], [0, 1]]


@pytest.mark.parametrize("kind", ["RNTuple", "Parquet"])
def test_nested_records_are_branches_with_dotted_names(write, nano_columns, kind):
    events = etmiss.read(write(nano_columns()))
    mu, miss = (ak.without_parameters(events[name]) for name in ("muons", "met"))
    path = write({"mu": mu, "miss": miss}, "nested", kind=kind)
    branches = {
        "muons": {part: f"mu.{part}" for part in mu.fields},
        "met": {"pt": "miss.pt", "phi": "miss.phi"},
    }
    again = etmiss.read(path, branches=branches)
    assert again[["muons", "met"]].tolist() == events[["muons", "met"]].tolist()


def test_parquet_nulls_are_nan_or_empty(write):
    lists = ak.Array([[30.0, None], None, [20.0]])
    columns = {f"Jet_{part}": lists for part in ("pt", "eta", "phi")}
    columns |= {"MET_pt": [None, 40.0, 50.0], "MET_phi": [0.0] * 3, "flag": [True, None, False]}
    events = etmiss.read(write(columns, kind="Parquet"), fields=["jets", "met", "flag"])
    assert ak.nan_to_num(events.jets.pt).tolist() == [[30, 0], [], [20]]
    assert np.isnan(events.met.pt).tolist() == [True, False, False]
    assert events.flag.tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"fields": ["muons.tightid"]}, ReadError, "did you mean 'tightId'"),
        ({"fields": ["muons.mt"]}, ReadError, "transverse_mass"),
        ({"fields": ["muons", "Muon_tightId"]}, ReadError, "use muons.tightId"),
        ({"fields": ["sum_et"]}, ReadError, "MET_sumEt"),
        ({"tree": "Event"}, ReadError, "its trees are: Events"),
        ({"met": "PuppiMET"}, ReadError, "it has: MET"),
        ({"shema": "nanoaod"}, InputError, "did you mean 'schema'"),
        ({"schema": "delphes"}, ReadError, "no objects or MET"),
        ({"units": "TeV"}, InputError, "'GeV' or 'MeV'"),
        ({"entry_stop": -1}, InputError, "negative"),
    ],
)
def test_mistakes_are_explained(write, nano_columns, options, error, message):
    with pytest.raises(error, match=message):
        etmiss.read(write(nano_columns(5)), **options)
