import shutil

import pytest

from etmiss.mem.madgraph import library


@pytest.fixture(scope="session")
def library_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("libraries")


@pytest.fixture(autouse=True)
def _built_for_real(library_cache, monkeypatch):
    """Each process is built once in a test run, whatever the user's cache holds."""
    if not shutil.which("mg5_aMC"):
        pytest.skip('MadGraph is not installed: export PATH="$(.ci/install-madgraph):$PATH"')
    monkeypatch.setattr(library, "cache_folder", lambda: library_cache)
