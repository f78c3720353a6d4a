import pytest
import torch

from tests.features.made_up import random_i3d_tensors


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def tensors():
    return random_i3d_tensors()


@pytest.fixture(scope="session")
def weights_file(tensors, tmp_path_factory):
    path = tmp_path_factory.mktemp("weights") / "i3d.pt"
    torch.save(tensors, path)
    return path
