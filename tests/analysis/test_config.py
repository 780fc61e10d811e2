"""Configs as people write them, and what they are told when one is wrong."""

import re
import tomllib

import pytest

from etmiss import analysis
from etmiss.analysis import config as tables
from etmiss.errors import ConfigError

THROUGH_A_DEFINITION = 'selection.define.w = "2 * genWeight"\nselection.scale_factor = "w"\n'
CUT_ON_A_DEFINITION = 'selection.define.leptons = "muons"\nselection.objects.leptons = "pt > 9"\n'


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.rstrip().replace("\n", "  \n\n").encode(),
        lambda text: text.replace("toys = 0", "toys = 0e0").replace("= 2\n", "= 2.0\n").encode(),
    ],
)
def test_a_config_means_the_same_however_it_is_saved(toml, saved):
    clean = analysis.load(toml)
    toml.write_bytes(saved(toml.read_text(encoding="utf-8")))
    assert analysis.load(toml) == clean


def test_paths_start_from_the_config_and_not_the_working_folder(
    toml, config, tmp_path, monkeypatch, numbers
):
    monkeypatch.chdir(tmp_path)
    assert numbers(analysis.run(toml.relative_to(tmp_path))) == numbers(analysis.run(config))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("luminosity", "luminosty", "unknown key 'luminosty'; did you mean 'luminosity'"),
        ("luminosity = 2", "", "'luminosity' .* is missing"),
        ("luminosity = 2", 'luminosity = "2,5"', "luminosity: '2,5' can't be used"),
        ("luminosity = 2", "luminosity = nan", "luminosity: nan can't be used"),
        ("luminosity = 2", "luminosity = 2,5", r"not valid TOML.*line 1"),
        ("luminosity = 2", "luminosity =\N{NO-BREAK SPACE}2", r"'luminosity =\\xa02'"),
        ("luminosity = 2", "version = 2", "version: 2 can't be used"),
        ('role = "signal", ', "", "samples.stop: the key 'role' is missing"),
        ('"signal",', '"sgnal",', "samples.stop.role: 'sgnal' can't be used"),
        ('"signal",', '"background",', 'needs a sample with role = "signal"'),
        ('"data.root"', '"data.root", cross_section = 1', "data are never weighted"),
        ('"data.root"', '"C:\\Users\\data.root"', "single quotes"),
        ('"data.root"', '"data.root", read = { tre = "x" }', "'tre'.*'tree'"),
        ("= 0.4 ", '= 0.4, scale_factor = "genWeight" ', "generator weight is always applied"),
        ("= 2\n", '= 2\nselection.define.weight = "0.9"\n', "'weight' is the generator weight"),
        ("= 2\n", f"= 2\n{THROUGH_A_DEFINITION}", "'genWeight' would count twice"),
        ("= 2\n", f"= 2\n{CUT_ON_A_DEFINITION}", "before 'leptons' is defined"),
        ("toys = 0", "[systematics.a]\nnormalisation = [0.05, 0.1]", "'a'"),
        ("met.pt > 30", "met.pt >", "selection.cuts.MET"),
        ("met.pt > 30", "__import__('os').getcwd()", "selection.cuts.MET"),
        ('observable = "met.pt"', "", r"log_chi needs a \[mem\] table"),
        ("[30, 60,", "[60, 30,", "limit.bins: the bin edges must increase"),
        ("[30, 60, 90, 120, 500]", "1e9", "limit.bins: .*give 1 to 200"),
        ("toys = 0", "toys = 1e12", "toys; the limit is 1,000,000"),
        ("toys = 0", "cl = 95", "limit.cl: 95 can't be used"),
        ("toys = 0", "blind = 1", "limit.blind: 1 can't be used"),
        ("toys = 0", 'free = "tops"', "did you mean 'top'"),
        ("toys = 0", "[systematics.a]\nsamples = 'top'", "either normalisation, or up"),
        ("toys = 0", "[lsl]", "needs features or a preset"),
        ("toys = 0", "[lsl]\npreset = 'inclusiv'", "did you mean 'inclusive'"),
        ("toys = 0", "[lsl]\nfeatures = 'met.pt'\ntoys = 1e12", "toys; the limit is"),
        ("toys = 0", f"[lsl]\nfeatures = {list(range(99))}", "99 features; the limit is"),
        ("toys = 0", "blind = true\n[lsl]\nfeatures = 'met.pt'", "hides the data from"),
        ("toys = 0", "[output.columns]\nweight = 'met.pt'", "'weight' is taken"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(toml, old, new, message):
    toml.write_text(toml.read_text(encoding="utf-8").replace(old, new, 1), encoding="utf-8")
    with pytest.raises(ConfigError, match=message) as caught:
        analysis.load(toml)
    assert str(toml) in str(caught.value)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_other_encodings_are_named(toml, encoding):
    toml.write_text(toml.read_text(encoding="utf-8"), encoding=encoding)
    with pytest.raises(ConfigError, match="not UTF-8"):
        analysis.load(toml)


def test_the_config_recorded_in_the_results_can_be_run_again(config, numbers):
    results = analysis.run(config)
    assert numbers(analysis.run(results.to_dict()["config"])) == numbers(results)


def test_the_manual_has_every_key_and_its_snippets_are_valid(project_root, config):
    manual = (project_root / "docs/config.md").read_text(encoding="utf-8")
    models = [each for each in vars(tables).values() if hasattr(each, "model_fields")]
    keys = {key for model in models for key in model.model_fields}
    assert [key for key in keys if not re.search(rf"[`\[.]{key}[`\]. ]", manual)] == []
    for snippet in re.findall(r"```toml\n(.*?)```", manual, re.DOTALL):
        tables.Config.model_validate({"samples": config["samples"]} | tomllib.loads(snippet))
