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


@pytest.fixture
def load_dataset(tmp_path, monkeypatch):
    """That of `datasets`, offline, with videos as paths."""
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)

    def load(path, **options):
        loaded = datasets.load_dataset(str(path), cache_dir=str(tmp_path / "hf"), **options)
        for name in {"video", "mp4"} & {*next(iter(loaded.values())).features}:
            loaded = loaded.cast_column(name, datasets.Video(decode=False))
        return loaded

    return load
