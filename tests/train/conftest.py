import shutil

import pytest
import torch

from tests.running import sslsdata
from tests.toy_signing import write_tiny_bert, write_toy_corpus


@pytest.fixture(autouse=True)
def one_thread():
    """Tiny networks are slower on many threads."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(autouse=True)
def untuned(monkeypatch):
    """Tuning the evidence weights takes as long as a tiny training. Fixtures of wider scope still do it."""
    monkeypatch.setattr("sslsdata.train.run.tune", lambda checkpoint, *_: checkpoint)


@pytest.fixture(scope="session")
def bert(tmp_path_factory):
    return write_tiny_bert(tmp_path_factory.mktemp("bert"))


@pytest.fixture(scope="session")
def prepared(tmp_path_factory, bert):
    folder = tmp_path_factory.mktemp("toy")
    truth = write_toy_corpus(folder / "corpus")
    options = ("--features", folder / "corpus", "--captions", truth, "--labelled", "--workers", 1)
    sslsdata("build-benchmark", "folder", folder / "corpus", *options, "-w", folder / "work")
    sslsdata("embed-captions", "--model", bert, "-w", folder / "work")
    return folder / "work"


@pytest.fixture
def work(prepared, tmp_path):
    """A workspace with a labelled toy corpus, its features and its embeddings."""
    return shutil.copytree(prepared, tmp_path / "work")
