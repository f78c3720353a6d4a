"""The pose models come from a made-up wheel, which the real pip finds in a folder."""

import hashlib
import os
import shutil
import subprocess
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from sslsdata.errors import UsageError
from sslsdata.features import pose_models as module
from sslsdata.features.pose_models import pose_models
from sslsdata.features.weights import cache_folder

MODELS = {name: name.encode() for name in module.SHA256}


def write_wheel(folder, models=MODELS):
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(folder / "mediapipe-0.10.14-cp312-cp312-manylinux2014_x86_64.whl", "w") as wheel:
        for name, content in models.items():
            wheel.writestr(f"mediapipe/modules/{name}", content)
        about = "mediapipe-0.10.14.dist-info"
        wheel.writestr(
            f"{about}/METADATA", "Metadata-Version: 2.1\nName: mediapipe\nVersion: 0.10.14\nRequires-Dist: jax"
        )
        wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nTag: cp312-cp312-manylinux2014_x86_64")
        wheel.writestr(f"{about}/RECORD", "")


def models_in(folder):
    return {name: (folder / name).read_bytes() for name in MODELS}


@pytest.fixture(autouse=True)
def index(tmp_path, monkeypatch):
    """The only place where pip and uv look."""
    monkeypatch.setattr(module, "SHA256", {name: hashlib.sha256(data).hexdigest() for name, data in MODELS.items()})
    (index := tmp_path / "my index").mkdir()
    settings = {"PIP_CONFIG_FILE": os.devnull, "PIP_NO_INDEX": "1", "UV_OFFLINE": "1", "UV_NO_CACHE": "1"}
    for name, value in (settings | dict.fromkeys(("PIP_FIND_LINKS", "UV_FIND_LINKS"), index.as_uri())).items():
        monkeypatch.setenv(name, value)
    return index


def test_callers_that_start_together_download_once(index, monkeypatch):
    write_wheel(index)
    commands, run = [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda command, **how: commands.append(command) or run(command, **how))
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda _: models_in(pose_models()), range(4)))
    assert (found, len(commands)) == ([MODELS] * 4, 1)


@pytest.mark.parametrize("tool", ["uv", "ensurepip"])
def test_an_environment_needs_no_pip(index, monkeypatch, tool):
    write_wheel(index)
    monkeypatch.setattr(module, "find_spec", lambda name: None)
    if tool == "ensurepip":
        pytest.importorskip(tool)
        monkeypatch.setattr(shutil, "which", lambda name: None)
    elif not shutil.which(tool):
        pytest.skip("uv is not installed")
    assert models_in(pose_models()) == MODELS


def test_a_wheel_in_the_cache_serves_offline_and_mends_a_damaged_model(monkeypatch):
    write_wheel(cache_folder())
    monkeypatch.delattr(subprocess, "run")
    (pose_models() / next(iter(MODELS))).write_bytes(b"")
    assert models_in(pose_models()) == MODELS


@pytest.mark.parametrize(("models", "cause"), [(None, "mediapipe"), (dict.fromkeys(MODELS, b"other"), "hashes")])
def test_a_failure_keeps_nothing_and_names_the_offline_way(index, models, cause):
    if models:
        write_wheel(index, models)
    with pytest.raises(UsageError, match=rf"(?s){cause}.*pip download .*mediapipe==0.10.14.*put that wheel into"):
        pose_models()
    assert not list(cache_folder().rglob("*.tflite"))
