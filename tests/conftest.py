from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def project_root():
    return ROOT


@pytest.fixture(scope="session")
def public_files():
    folder = ROOT.parent / "shared" / "public_files"
    if not folder.is_dir():
        pytest.skip("the public CMS and ATLAS files are not in ../shared/public_files")
    return folder
