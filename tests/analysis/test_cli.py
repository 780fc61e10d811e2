"""The command line."""

import json
import socket
import subprocess
import sys

import pytest
from click.testing import CliRunner

from etmiss import analysis
from etmiss.cli import main


def etmiss(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_help_loads_no_large_library():
    script = """
import sys, etmiss.cli
etmiss.cli.main(["--help"], standalone_mode=False)
print(*sys.modules)
"""
    shown = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert {"run", "inspect", "example", "simulate", "madgraph"} <= set(shown.stdout.split())
    assert {"numpy", "awkward", "pydantic"}.isdisjoint(shown.stdout.split())


def test_run_writes_beside_the_working_folder_by_default(toml, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = etmiss("run", toml, "--quiet")
    assert result.exit_code == 0
    assert "Upper limit at 95% CL  μ <" in result.output
    assert "CMS NanoAOD (TTree), GeV, MET from MET_pt, collision data" in result.output
    assert (tmp_path / "results/stop/report.html").is_file()


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("data.root", "dta.root", "dta.root: no such file"),
        ("data.root", "stop.toml", "not a ROOT"),
        ('"data.root"', '"data.root", read = { tree = "Evnts" }', "no tree 'Evnts'"),
        ("met.pt > 30", "HLT_IsoMu24", "'HLT_IsoMu24'"),
        ("met.pt > 30", "genWeight > 0", "sample 'data'"),
        ("met.pt > 30", "jets.pt > 30", "one value for each event"),
        ('observable = "met.pt"', 'observable = "jets.pt"', "one number for each event"),
        ("toys", "toy", "unknown key 'toy'"),
    ],
)
def test_a_mistake_gives_one_line_and_no_output(toml, tmp_path, old, new, named):
    toml.write_text(toml.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
    result = etmiss("run", toml, "--out", tmp_path / "out")
    assert result.exit_code == 1
    (line,) = result.output.splitlines()
    assert named in line
    assert not (tmp_path / "out").exists()


def test_a_terminal_without_greek_letters(toml, tmp_path):
    toml.write_text(toml.read_text(encoding="utf-8").partition("[limit]")[0], encoding="utf-8")
    result = CliRunner(charset="cp1252").invoke(main, ["run", str(toml), "--out", str(tmp_path)])
    assert result.exit_code == 0
    assert "stop, 2 fb" in result.output


def test_a_missing_config_and_an_unusable_folder(toml):
    assert "can't read the config" in etmiss("run", toml.with_name("absent.toml")).output
    assert "is a file" in etmiss("run", toml, "--out", toml).output


def test_run_on_a_dask_cluster(toml, dask_client, tmp_path):
    address = dask_client.scheduler.address
    before = sum(dask_client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    result = etmiss("run", toml, "--out", tmp_path, "--scheduler", address, "--chunk-size", 500)
    after = sum(dask_client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    assert (result.exit_code, after - before) == (0, 12)
    saved = json.loads((tmp_path / "results.json").read_text(encoding="utf-8"))
    assert saved["limit"] == analysis.run(toml, workers=1).to_dict()["limit"]


def test_a_scheduler_that_does_not_answer(toml, tmp_path):
    dask = pytest.importorskip("dask")
    with socket.socket() as silent, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        result = etmiss("run", toml, "--out", tmp_path / "out", "--scheduler", address)
    assert result.exit_code == 1
    assert address in result.output


def test_inspect(folder):
    shown = etmiss("inspect", folder / "data.root", folder / "top_a.root").output
    assert all(text in shown for text in ("collision data", "simulation", "MET_pt", "2500"))
    assert etmiss("inspect", folder / "absent.root").exit_code == 1


def test_example_never_overwrites_an_edited_file(tmp_path):
    assert etmiss("example", "hww", tmp_path).exit_code == 0
    assert etmiss("example", "hww", tmp_path).exit_code == 0
    assert analysis.load(tmp_path / "hww.toml").folder == tmp_path
    (tmp_path / "hww.toml").write_text("mine")
    assert "exists and differs" in etmiss("example", "hww", tmp_path).output
    assert (tmp_path / "hww.toml").read_text() == "mine"
