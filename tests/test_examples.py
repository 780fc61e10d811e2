"""Every example, notebook, and Python block of the README and the first pages of the manual."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"
PAGES = ["README.md", "docs/getting-started.md", "docs/mem.md"]


def examples(pattern):
    return pytest.mark.parametrize("path", sorted(EXAMPLES.glob(pattern)), ids=lambda p: p.name)


def python(*arguments, folder):
    done = subprocess.run(
        [sys.executable, *arguments], cwd=folder, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def run(config, folder):
    python("-m", "etmiss", "run", config, "--out", "out", folder=folder)
    return json.loads((folder / "out/results.json").read_text(encoding="utf-8"))


@examples("*.py")
def test_script(path, tmp_path):
    if "madgraph" in path.name and not shutil.which("mg5_aMC"):
        pytest.skip("MadGraph is not on PATH: see .ci/install-madgraph")
    assert python(path, folder=tmp_path).strip()


@examples("*.ipynb")
def test_notebook(path):
    nbclient, nbformat = map(pytest.importorskip, ["nbclient", "nbformat"])
    notebook = nbformat.read(path, as_version=4)
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": EXAMPLES}}).execute()
    assert any(cell.get("outputs") for cell in notebook.cells)


@examples("*.toml")
def test_config(path, tmp_path):
    results = run(path, tmp_path)
    assert results["limit"] or results["lsl"]
    if path.name == "hww.toml":
        check_higgs(results, tmp_path / "out")


def check_higgs(results, out):
    """The pseudo-data hold a Standard Model Higgs boson."""
    interval = results["limit"]["interval"]["coupling"]
    ideal = results["limit"]["without_staterror"]["interval"]["coupling"]
    assert 0.85 < interval["lower"] < 1 < interval["upper"] < 1.15
    assert interval["expected"][0] < ideal["expected"][0] < 1
    assert 1 < ideal["expected"][1] < interval["expected"][1]
    search = results["lsl"]["channels"]["main"]["search"]
    assert search["is_bound"]
    assert search["regions"][0]["centre"]["m_ll [GeV]"] < 60
    plots = {path.stem for path in out.glob("plots/*.png")}
    assert plots >= {"cutflow", "weights_signal", "chi", "roc", "cls", "rho"}


@pytest.mark.parametrize("page", PAGES)
def test_python_blocks(page, tmp_path):
    blocks = re.findall(
        r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL
    )
    assert blocks
    for name in ("data", "examples"):
        (tmp_path / name).symlink_to(ROOT / name)
    python("-m", "etmiss", "example", "hww", "my-analysis", folder=tmp_path)
    (tmp_path / "blocks.py").write_text("\n".join(blocks), encoding="utf-8")
    python("blocks.py", folder=tmp_path)


def test_the_packaged_config_is_the_example_at_a_third_of_the_luminosity():
    from etmiss import analysis

    full = analysis.load(EXAMPLES / "hww.toml")
    small = analysis.load(ROOT / "src/etmiss/analysis/examples/hww/hww.toml")
    assert small == full.model_copy(update={"luminosity": 10, "folder": small.folder})
