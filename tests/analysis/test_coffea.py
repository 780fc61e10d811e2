"""The processor, under coffea's own Runner."""

import pytest

import etmiss
from etmiss import analysis
from etmiss.errors import InputError

coffea = pytest.importorskip("coffea.processor")
schemas = pytest.importorskip("coffea.nanoevents")


def run(config, executor, schema=schemas.BaseSchema, **options):
    processor = etmiss.coffea.Processor(config)
    runner = coffea.Runner(executor, schema=schema, metadata_cache={}, **options)
    return processor.results(runner(processor.fileset, processor))


@pytest.fixture
def folder(folder):
    return folder.rename(folder.with_name("plain"))


@pytest.fixture
def searched(config):
    config["samples"]["tt̄"] = config["samples"].pop("top")
    return config | {"lsl": {"features": ["met.pt", "sum_et"], "toys": 20}}


def test_futures_executor(searched, numbers):
    found = run(searched, coffea.FuturesExecutor(workers=2, status=False), chunksize=700)
    assert numbers(found) == numbers(analysis.run(searched))


def test_dask_executor(searched, dask_client, numbers):
    found = run(searched, coffea.DaskExecutor(client=dask_client, status=False), chunksize=900)
    assert numbers(found) == numbers(analysis.run(searched))


@pytest.mark.filterwarnings("ignore:Missing cross-reference")
def test_chi_with_coffeas_default_schema(hww, numbers):
    found = run(hww, coffea.IterativeExecutor(status=False), schemas.NanoAODSchema)
    assert numbers(found) == numbers(analysis.run(hww, workers=1, chunk_size=100_000))


def test_an_empty_file_is_no_gap(config, folder, write_sample, numbers):
    write_sample(folder / "top_0.root", 6, 0, 20)
    found = run(config, coffea.IterativeExecutor(status=False))
    assert numbers(found) == numbers(analysis.run(config))


def test_a_path_that_coffea_cannot_take_is_named(config, folder):
    (folder / "top_b.root").rename(folder / "top_é.root")
    with pytest.raises(InputError, match=r"top_é\.root.*ASCII"):
        etmiss.coffea.Processor(config)


def test_events_that_were_left_out_are_an_error(config):
    with pytest.raises(InputError, match=r"signal\.root was not processed from entry 500"):
        run(config, coffea.IterativeExecutor(status=False), chunksize=500, maxchunks=1)
