import json
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file, save_file

from sslsdata.alignment.calibration import Calibration
from sslsdata.alignment.labels import LabelScheme
from sslsdata.alignment.prior import Prior
from sslsdata.errors import UsageError
from sslsdata.models.checkpoints import CHECKPOINT_FILE, Checkpoint, EvidenceWeights, checkpoint_bytes, load_checkpoint
from sslsdata.records import FeatureSpec
from tests.models.test_networks import network_of


@pytest.fixture
def checkpoint():
    return Checkpoint(
        network=network_of(layers=1),
        features=FeatureSpec("i3d", 5, 4, 1.5, "dense", "kinetics", "kinetics"),
        text_model="some/bert",
        label_scheme=LabelScheme.parse("vba:0.025"),
        prior=Prior(calibration=Calibration(0.5, 1.0)),
        window_frames=300,
        weights=EvidenceWeights(edge=0.1),
    )


@pytest.fixture
def path(checkpoint, tmp_path):
    (tmp_path / "model.safetensors").write_bytes(checkpoint_bytes(checkpoint))
    return tmp_path / "model.safetensors"


def test_a_checkpoint_comes_back_whole_from_its_file_or_folder(checkpoint, path):
    loaded = load_checkpoint(path)
    assert replace(loaded, network=checkpoint.network, digest="") == checkpoint
    assert checkpoint_bytes(loaded) == path.read_bytes()
    assert load_checkpoint(path.parent).digest == loaded.digest != ""


def test_only_a_hub_id_goes_to_the_hub(path, monkeypatch):
    asked = []
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *names: asked.append(names) or str(path))
    monkeypatch.chdir(path.parent)
    (path.parent / "runs").mkdir()
    assert load_checkpoint("lab/signbd-v1.2").text_model == "some/bert"
    for mistyped in ("runs/best", "lost/best.safetensors", "best", "a/b/c"):
        with pytest.raises(UsageError, match="no checkpoint at"):
            load_checkpoint(mistyped)
    assert asked == [("lab/signbd-v1.2", "model.safetensors")]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(path.read_bytes()[:-100]),
        lambda path: torch.save({"weight": torch.ones(2)}, path),
        lambda path: save_file({"weight": torch.ones(2)}, path),
    ],
)
def test_another_file_is_refused(path, spoil):
    spoil(path)
    with pytest.raises(UsageError, match=r"not an sslsdata checkpoint.*sslsdata train"):
        load_checkpoint(path)


@pytest.mark.parametrize(("change", "message"), [({"format_version": 7}, "of format 7"), ({"prior": {}}, "damaged")])
def test_another_format_is_refused(path, change, message):
    other = path.with_name("other.safetensors")
    save_file(load_file(path), other, {"sslsdata": json.dumps(CHECKPOINT_FILE.describe(path) | change)})
    with pytest.raises(UsageError, match=message):
        load_checkpoint(other)
