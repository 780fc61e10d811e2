"""Small NanoAOD-style samples whose columns the tests also hold as plain NumPy."""

import tomllib

import awkward as ak
import numpy as np
import pytest
import uproot


def make_columns(seed, size, met_scale, *, data=False):
    random = np.random.default_rng(seed)
    counts = random.integers(0, 4, size)
    total = counts.sum()
    pt = ak.sort(ak.unflatten(20 + random.exponential(40, total), counts), ascending=False)
    jets = {
        "pt": pt,
        "ptUp": pt * 1.05,
        "eta": ak.unflatten(random.uniform(-2, 2, total), counts),
        "phi": ak.unflatten(random.uniform(-3, 3, total), counts),
        "mass": pt * 0,
    }
    columns = {
        "run": np.ones(size, np.uint32),
        "luminosityBlock": np.ones(size, np.uint32),
        "event": np.arange(size, dtype=np.uint64) + 10**6 * seed,
        "MET_pt": random.gamma(3, met_scale, size),
        "MET_phi": random.uniform(-3, 3, size),
        "MET_sumEt": random.uniform(200, 900, size),
        "Jet": ak.zip(jets),
    }
    return columns if data else columns | {"genWeight": random.uniform(0.5, 1.5, size)}


def write_columns(path, columns, skimmed_share=0.5):
    with uproot.recreate(path) as file:
        file.mktree("Events", columns)
        if "genWeight" in columns:
            total = columns["genWeight"].sum() / skimmed_share
            file.mktree("Runs", {"genEventSumw": np.array([total])})


@pytest.fixture(scope="session")
def columns():
    return {
        "signal": make_columns(1, 1500, 60),
        "top_a": make_columns(2, 2500, 20),
        "top_b": make_columns(3, 1500, 20),
        "null": make_columns(4, 4000, 20),
        "data": make_columns(5, 400, 20, data=True),
    }


@pytest.fixture
def folder(tmp_path, columns):
    folder = tmp_path / "données [v1]"
    folder.mkdir()
    for name, each in columns.items():
        write_columns(folder / f"{name}.root", each)
    return folder


@pytest.fixture
def write_sample():
    def write(path, *arguments, **options):
        write_columns(path, make_columns(*arguments, **options))

    return write


@pytest.fixture
def config(folder):
    """The top sample and the data both have 400 events before the cuts."""
    return {
        "folder": folder,
        "luminosity": 2,
        "samples": {
            "stop": {"role": "signal", "files": "signal.root", "cross_section": 0.04},
            "top": {"role": "background", "files": "top_*.root", "cross_section": 0.4},
            "data": {"role": "data", "files": "data.root"},
        },
        "selection": {"cuts": {"MET": "met.pt > 30"}},
        "limit": {"observable": "met.pt", "bins": [30, 60, 90, 120, 500], "toys": 0},
    }


@pytest.fixture
def toml(folder):
    """The same analysis as a file."""
    path = folder / "stop.toml"
    path.write_text(
        """luminosity = 2

[samples]
stop = { role = "signal", files = "signal.root", cross_section = 0.04 }
top = { role = "background", files = "top_*.root", cross_section = 0.4 }
data = { role = "data", files = "data.root" }

[selection.cuts]
MET = "met.pt > 30"  # GeV, à l'état final

[limit]
observable = "met.pt"
bins = [30, 60, 90, 120, 500]
toys = 0
""",
        encoding="utf-8",
    )
    return path


@pytest.fixture
def hww(project_root):
    """The packaged example, cut down to a few hundred events."""
    folder = project_root / "src/etmiss/analysis/examples/hww"
    config = tomllib.loads((folder / "hww.toml").read_text(encoding="utf-8"))
    config["selection"]["cuts"]["few"] = "entry % 30 == 0"
    del config["lsl"]
    return config | {"folder": folder, "limit": {"bins": 4, "toys": 0}}


@pytest.fixture(scope="session")
def numbers():
    """Everything that a run computed, in a form that can be compared exactly."""

    def of(results):
        found = results.to_dict()
        events = {
            (sample, name): column.tobytes()
            for sample, each in results.samples.items()
            for name, column in each.events.items()
        }
        return repr([found[key] for key in ("limit", "lsl", "samples")]), events

    return of


@pytest.fixture(scope="session")
def dask_client():
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            silence_logs=50,
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client
