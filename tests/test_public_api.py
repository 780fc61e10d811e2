"""The names and arguments that users' scripts rely on."""

import importlib
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import etmiss

PAGE = (Path(__file__).parent.parent / "docs/api.md").read_text(encoding="utf-8")
SECTIONS = dict(re.findall(r"^## `([\w.]+)`\n(.*?)(?=^## |\Z)", PAGE, re.DOTALL | re.MULTILINE))


@pytest.mark.parametrize("name", SECTIONS)
def test_the_manual_lists_exactly_the_public_names(name):
    module = importlib.import_module(name)
    first_cells = " ".join(re.findall(r"^\| (.*?) \|", SECTIONS[name], re.MULTILINE))
    listed = set(re.findall(r"`(\w+)`", first_cells))
    subpackages = {
        each for each in module.__all__ if f"{name}.{each}" in {*SECTIONS, "etmiss.errors"}
    }
    assert listed == set(module.__all__) - subpackages
    assert [
        each for each in listed if not inspect.getdoc(getattr(module, each)) and not each.isupper()
    ] == []


@pytest.mark.parametrize(
    ("name", "positional", "keywords"),
    [
        ("read", 1, "schema tree"),
        ("kinematics.missing_momentum", 1, ""),
        ("kinematics.transverse_mass", 2, ""),
        ("kinematics.circularity", 1, ""),
        ("kinematics.invariant_mass", 3, ""),
        ("mem.processes.higgs_ww", 0, ""),
        ("mem.processes.ww", 0, ""),
        ("mem.maximise", 2, "met restarts"),
        ("mem.integrate", 2, "met rtol"),
        ("mem.Discriminant", 0, "signal backgrounds method"),
        ("mem.amplitude", 0, "order parameters"),
        ("mem.Decay", 2, "mass width"),
        ("mem.Visible", 1, ""),
        ("mem.Invisible", 1, "mass"),
        ("mem.Process", 1, "amplitude sqrt_s"),
        ("lsl.score", 2, "weights n_min max_fraction scaling"),
        ("lsl.search", 2, "weights toys seed normalisation"),
        ("stats.model", 0, "signal backgrounds"),
        ("stats.upper_limit", 1, "data cl"),
        ("stats.interval", 1, "data cl"),
        ("analysis.run", 2, "workers executor chunk_size"),
    ],
)
def test_calls_that_must_keep_working(name, positional, keywords):
    function = etmiss
    for part in name.split("."):
        function = getattr(function, part)
    bound = inspect.signature(function).bind(*range(positional), **dict.fromkeys(keywords.split()))
    assert len(bound.args) + len(bound.kwargs) == positional + len(keywords.split())


def test_every_error_is_an_etmiss_error():
    kinds = [kind for kind in vars(etmiss.errors).values() if inspect.isclass(kind)]
    others = [kind for kind in kinds if not issubclass(kind, etmiss.EtmissError)]
    assert others == [etmiss.errors.EtmissWarning]


def test_importing_the_package_loads_no_large_library():
    script = "import sys, etmiss; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"numpy", "awkward", "numba"}.isdisjoint(loaded)
