import awkward as ak
import numpy as np
import pytest
import uproot


def _nano_columns(n=50, seed=0):
    """NanoAOD-style branches, with objects in no particular order."""
    rng = np.random.default_rng(seed)
    columns = {}
    for name, mean in (("Muon", 1.5), ("Electron", 0.5), ("Jet", 3)):
        counts = rng.poisson(mean, n)
        size = counts.sum()
        parts = {
            "pt": np.float32(5 + rng.exponential(40, size)),
            "eta": np.float32(rng.normal(0, 1.2, size)),
            "phi": np.float32(rng.uniform(-3, 3, size)),
            "mass": np.float32(rng.uniform(0, 1, size)),
            "charge": np.int32(rng.choice([-1, 1], size)),
            "tightId": rng.random(size) < 0.7,
        }
        columns |= {f"{name}_{part}": ak.unflatten(x, counts) for part, x in parts.items()}
    return columns | {
        "MET_pt": np.float32(5 + rng.exponential(40, n)),
        "MET_phi": np.float32(rng.uniform(-3, 3, n)),
        "genWeight": np.float32(rng.normal(1, 1, n)),
        "run": np.ones(n, np.uint32),
        "event": np.arange(n, dtype=np.uint64) + 2**40,
        "HLT_IsoMu24": rng.random(n) < 0.5,
    }


@pytest.fixture(scope="session")
def nano_columns():
    return _nano_columns


@pytest.fixture
def write(tmp_path):
    """Write columns to a file, in baskets, clusters or row groups of ``step`` events."""

    def write(columns, name="f.root", *, kind="TTree", tree="Events", step=None, **trees):
        path, table = tmp_path / name, ak.Array(columns)
        path.parent.mkdir(exist_ok=True)
        if kind == "Parquet":
            pytest.importorskip("pyarrow")
            ak.to_parquet(table, path, row_group_size=step)
            return path
        with path.open("w+b") as stream, uproot.recreate(stream) as file:
            if kind == "TTree":
                events = file.mktree(tree, {k: table[k].type.content for k in table.fields})
            else:
                events = file.mkrntuple(tree, table[:0])
            for start in range(0, len(table), step or len(table) or 1):
                part = table[start : step and start + step]
                events.extend({k: part[k] for k in table.fields} if kind == "TTree" else part)
            for other, branches in trees.items():
                file.mktree(other, {name: np.array(values) for name, values in branches.items()})
        return path

    return write
