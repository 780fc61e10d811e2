import shutil
from pathlib import Path

import pytest

from etmiss.errors import AmplitudeError, InputError, MissingDependencyError
from etmiss.mem import madgraph
from etmiss.mem.particles import Decay, Invisible
from etmiss.mem.transfer import Gaussian

WW = "p p > w+ w-, w+ > mu+ vm, w- > mu- vm~"
SEMILEPTONIC = "p p > t t~, (t > b w+, w+ > mu+ vm), (t~ > b~ w-, w- > j j)"
TAUS = "p p > ta+ ta-, ta+ > mu+ vm vt~, ta- > e- ve~ vt"


def drawn(*particles):
    """A decay tree as text, with the invisible particles in brackets."""

    def one(particle):
        if isinstance(particle, Decay):
            return f"{particle.name}({drawn(*particle.products)})"
        return f"[{particle.name}]" if isinstance(particle, Invisible) else particle.name

    return " ".join(map(one, particles))


@pytest.mark.parametrize(
    ("definition", "model", "tree"),
    [
        (WW, "sm", "w+(mu+ [vm]) w-(mu- [vm~])"),
        ("u u~ > mu+ vm e- ve~", "sm", "w+(mu+ [vm]) w-(e- [ve~])"),
        (SEMILEPTONIC, "sm", "t(b w+(mu+ [vm])) t~(b~ w-(j_1 j_2))"),
        (TAUS, "sm-lepton_masses", "z(ta+(mu+ [vm] [vt~]) ta-(e- [ve~] [vt]))"),
        (
            "g g > h > mu+ vm mu- vm~ / z a HIG=1 HIW=0",
            ["sm", "hgg_plugin"],
            "h(w+(mu+ [vm]) w-(mu- [vm~]))",
        ),
        (
            "p p > mul+ mul-, mul+ > mu+ n1, mul- > mu- n1",
            "MSSM_SLHA2",
            "mul+(mu+ [n1_1]) mul-(mu- [n1_2])",
        ),
    ],
)
def test_the_decay_tree_comes_from_the_diagrams(definition, model, tree):
    assert drawn(*madgraph.process(definition, model=model).products) == tree


def test_jets_are_permuted_and_b_quarks_tagged():
    visibles = madgraph.process(SEMILEPTONIC).visibles
    assert {v.name: (v.permute, v.btag) for v in visibles} == {
        "b": ("jet", True),
        "b~": ("jet", True),
        "j_1": ("jet", False),
        "j_2": ("jet", False),
        "mu+": (None, None),
    }


def test_particles_can_be_renamed_hidden_and_smeared():
    smearing = Gaussian(0.05)
    process = madgraph.process(
        WW, names={"mu+": "l+"}, invisible=["mu-", "vm", "vm~"], transfer={"l+": smearing}
    )
    assert drawn(*process.products) == "w+(l+ [vm]) w-([mu-] [vm~])"
    assert process.visibles[0].transfer is smearing


def test_a_built_process_needs_no_madgraph(monkeypatch):
    built = madgraph.process(WW)
    monkeypatch.setenv("PATH", "")
    assert madgraph.process(f"  {WW}\n").amplitude.library == built.amplitude.library
    with pytest.raises(MissingDependencyError, match="mg5_aMC is not on PATH"):
        madgraph.process(WW, rebuild=True)


def test_a_model_of_ones_own_is_built_again_when_it_changes(tmp_path):
    shipped = Path(madgraph.process(WW).amplitude.library.description.model_folder)
    model = tmp_path / "my models" / "mine"
    shutil.copytree(shipped, model, ignore=shutil.ignore_patterns("*.pkl", "__pycache__"))

    def w_width():
        process = madgraph.process("q q > mu+ vm", model=model, define={"q": "u d~"})
        return process.amplitude.parameters["ww"]

    assert w_width() == 2.0476
    card = model / "restrict_default.dat"
    card.write_text(card.read_text().replace("2.047600e+00", "2.5"))
    assert w_width() == 2.5


@pytest.mark.parametrize(
    ("definition", "options", "error", "message"),
    [
        ("p p > mu+ foo", {}, AmplitudeError, "No particle foo in model"),
        ("p p > mu+ mu- [QCD]", {}, InputError, "tree-level process"),
        ("p p > mu+ vm; history", {}, InputError, "MadGraph's syntax"),
        ("t > b mu+ vm", {}, InputError, "two incoming particles"),
        ("e+ e- > mu+ mu-", {}, InputError, "not a massless parton"),
        (WW, {"model": "models/none"}, InputError, "not the folder of a UFO model"),
        (WW, {"names": {"e+": "l+"}}, InputError, "'e\\+', which is none of mu\\+"),
        (WW, {"transfer": {"vm": Gaussian(0.1)}}, InputError, "transfer= has 'vm'"),
        (WW, {"parameters": {"mtop": 170}}, InputError, "no parameter 'mtop'"),
        (WW, {"parameters": {"ww": 0}}, InputError, "w\\+ decays but has no width"),
    ],
)
def test_mistakes_are_named(definition, options, error, message):
    with pytest.raises(error, match=message):
        madgraph.process(definition, **options)
