import shutil

import pytest

from tests.exports.corpus import build_workspace


@pytest.fixture(scope="package")
def template(tmp_path_factory):
    """A workspace that tests only read."""
    return build_workspace(tmp_path_factory.mktemp("template"))


@pytest.fixture
def work(template, tmp_path):
    return shutil.copytree(template, tmp_path / "work")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"
