"""The files of a run."""

import json
import re

import awkward as ak
import numpy as np
import pytest
import uproot

from etmiss import analysis
from etmiss.errors import InputError

ODD_NAME = "../<script>t&t</script> $\\frac$"


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("suffix", ["root", "parquet"])
def test_every_input_event_has_a_row(config, columns, tmp_path, suffix):
    config["output"] = {"events": suffix, "columns": {"twice": "2 * met.pt"}}
    del config["limit"]
    analysis.run(config, tmp_path / "out", chunk_size=700)
    path = tmp_path / f"out/events/top.{suffix}"
    rows = uproot.open(path)["etmiss"].arrays() if suffix == "root" else ak.from_parquet(path)
    top = ak.concatenate([ak.Array(columns[name]) for name in ("top_a", "top_b")])
    assert rows.event.tolist() == top.event.tolist()
    assert rows.file.tolist() == [0] * 2500 + [1] * 1500
    assert rows.entry.tolist() == [*range(2500), *range(1500)]
    assert rows.selected.tolist() == (top.MET_pt > 30).tolist()
    np.testing.assert_array_equal(rows.twice, np.where(top.MET_pt > 30, 2 * top.MET_pt, np.nan))


def test_the_report_stands_alone_and_keeps_names_as_text(config, tmp_path):
    config["samples"][ODD_NAME] = config["samples"].pop("top")
    config["selection"]["cuts"] = {ODD_NAME: "met.pt > 30"}
    config |= {"title": ODD_NAME, "seed": 7}
    out = tmp_path / "out"
    results = analysis.run(config, out)

    page = (out / "report.html").read_text(encoding="utf-8")
    assert "<script" not in page + results._repr_html_()
    assert "&lt;script&gt;t&amp;t" in page
    assert set(re.findall(r'(?:src|href)="(\w+)', page)) == {"data"}
    order = [page.index(text) for text in ("Upper limit", "<h2>Cutflow", "<h2>Plots", "<h2>Sett")]
    assert order == sorted(order)

    saved = json.loads((out / "results.json").read_text(encoding="utf-8"))
    assert {"results.json", *saved["files"]} == files_in(out)
    assert saved["limit"]["upper_limit"]["observed"] == results.limit.upper_limit.observed
    assert (saved["seed"], saved["format_version"]) == (7, 1)
    assert saved["versions"]["uproot"] == uproot.__version__


def test_blind_output_does_not_depend_on_the_hidden_data(config, folder, columns, tmp_path):
    config["limit"]["blind"] = True
    first = analysis.run(config, tmp_path / "out")
    assert first.limit.yields["main"].blinded[-1]
    assert not (tmp_path / "out/events/data.root").exists()

    met = columns["data"]["MET_pt"]
    hidden = met > first.limit.yields["main"].edges[-2]
    with uproot.recreate(folder / "data.root") as file:
        file.mktree("Events", columns["data"] | {"MET_pt": np.where(hidden, 0, met)})
    second = analysis.run(config)
    assert hidden.any()
    assert str(second) == str(first)
    assert second.limit.workspace == first.limit.workspace
    for key in ("limit", "samples"):
        assert second.to_dict()[key] == first.to_dict()[key]


def test_a_new_run_replaces_the_earlier_one_and_nothing_else(config, tmp_path):
    out = tmp_path / "out"
    analysis.run(config, out)
    (out / "notes.txt").write_text("mine")
    del config["limit"]
    analysis.run(config | {"output": {"events": "none"}}, out)
    assert files_in(out) == {"notes.txt", "plots/cutflow.png", "report.html", "results.json"}

    (out / "workspace.json").write_text("mine")
    with pytest.raises(InputError, match=r"workspace\.json is not from an earlier run"):
        analysis.run(config, out)
    assert (out / "workspace.json").read_text() == "mine"
