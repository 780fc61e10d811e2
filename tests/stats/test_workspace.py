import json
import re
import runpy
import sys

import cabinetry
import pyhf
import pytest
from click.testing import CliRunner
from pyhf.cli import cli as pyhf_command

from etmiss import stats

pytestmark = pytest.mark.filterwarnings("ignore:jsonschema.RefResolver:DeprecationWarning")


@pytest.fixture(autouse=True)
def _keep_pyhfs_backend():
    """cabinetry and pyhf's command line both change it."""
    backend = pyhf.get_backend()
    yield
    pyhf.set_backend(*backend)


def saved(folder, *arguments, **options):
    path = folder / "workspace.json"
    path.write_text(json.dumps(stats.workspace(*arguments, **options)))
    return path


def pyhf_cls(path, mu):
    run = CliRunner().invoke(pyhf_command, ["cls", str(path), "--test-poi", str(mu)])
    assert run.exit_code == 0, run.output
    return json.loads(run.stdout)


def test_pyhfs_command_line_gives_the_same_limits(analysis, tmp_path):
    path, limit = saved(tmp_path, *analysis), stats.upper_limit(*analysis)
    assert pyhf_cls(path, limit.observed)["CLs_obs"] == pytest.approx(0.05, rel=2e-3)
    assert pyhf_cls(path, limit.expected[2])["CLs_exp"][2] == pytest.approx(0.05, rel=2e-3)


@pytest.mark.parametrize("kind", ["expected", "blind"])
def test_a_workspace_without_the_data_gives_the_same_expected_limit(analysis, tmp_path, kind):
    model, data = analysis
    options = {"data": data, "blind": True} if kind == "blind" else {}
    path, limit = saved(tmp_path, model, **options), stats.upper_limit(model, **options)
    assert json.loads(path.read_text())["measurements"][0]["name"] == kind
    assert pyhf_cls(path, limit.expected[2])["CLs_exp"][2] == pytest.approx(0.05, rel=2e-3)


def test_the_bounds_hold_a_large_excess(tmp_path):
    model = stats.model([0.5], {"b": [100]})
    limit = stats.upper_limit(model, [400])
    found = pyhf_cls(saved(tmp_path, model, [400]), limit.observed)
    assert found["CLs_obs"] == pytest.approx(0.05, rel=5e-3)


def test_a_free_background_may_be_given_with_unit_area(tmp_path):
    data = [9050, 1080]
    unit, scaled = (stats.model([0, 50], {"b": [9 * x, x]}, free=["b"]) for x in (0.1, 1000))
    limit = stats.upper_limit(unit, data)
    assert limit.observed == pytest.approx(stats.upper_limit(scaled, data).observed, rel=1e-5)
    workspace = pyhf.Workspace(json.loads(saved(tmp_path, unit, data).read_text()))
    reloaded = stats.upper_limit(workspace.model(), data)
    assert reloaded.observed == pytest.approx(limit.observed, rel=1e-5)


def test_a_reloaded_workspace_gives_the_same_limit(analysis, tmp_path):
    workspace = pyhf.Workspace(json.loads(saved(tmp_path, *analysis).read_text()))
    model = workspace.model()
    limit = stats.upper_limit(model, workspace.data(model))
    assert limit.observed == pytest.approx(stats.upper_limit(*analysis).observed, rel=1e-6)


def test_cabinetry_gives_the_same_fit_and_significance(analysis, tmp_path):
    workspace = cabinetry.workspace.load(saved(tmp_path, *analysis))
    model, data = cabinetry.model_utils.model_and_data(workspace)
    best = cabinetry.fit.fit(model, data, tolerance=1e-3).bestfit[model.config.poi_index]
    assert best == pytest.approx(stats.interval(*analysis).best, rel=2e-3)
    theirs, ours = cabinetry.fit.significance(model, data), stats.significance(*analysis)
    assert theirs.observed_significance == pytest.approx(ours.observed, rel=2e-3)
    assert theirs.expected_significance == pytest.approx(ours.expected, rel=2e-3)


def test_cabinetry_gives_the_same_limits(template, tmp_path):
    ours = stats.model([10], {"b": template([50], [16])}), [55]
    workspace = cabinetry.workspace.load(saved(tmp_path, *ours))
    theirs = cabinetry.fit.limit(
        *cabinetry.model_utils.model_and_data(workspace), poi_tolerance=1e-3
    )
    limit = stats.upper_limit(*ours)
    assert theirs.observed_limit == pytest.approx(limit.observed, rel=2e-3)
    assert theirs.expected_limit == pytest.approx(limit.expected, rel=2e-3)


def test_the_example_gets_pulls_and_impacts(project_root, tmp_path, monkeypatch, capsys):
    script = str(project_root / "examples" / "cabinetry_pulls.py")
    monkeypatch.setattr(sys, "argv", [script, str(tmp_path)])
    runpy.run_path(script)
    printed = capsys.readouterr().out
    ours, theirs = (
        re.search(rf"{x} +([\d.]+)", printed)[1] for x in ("best fit", "cabinetry: μ =")
    )
    assert float(ours) == pytest.approx(float(theirs), abs=0.011)
    assert {path.name for path in tmp_path.glob("*.pdf")} == {"pulls.pdf", "ranking.pdf"}
