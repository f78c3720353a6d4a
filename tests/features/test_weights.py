import hashlib
import os
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
import torch

from sslsdata.errors import UsageError
from sslsdata.features.backbone import ExtractOptions, backbone_for, choose_backbone
from sslsdata.features.i3d import load_tensors
from sslsdata.features.weights import PUBLISHED, Published, cache_folder, fetch, identify

BODY = b"weights" * 1000


def sha256(data):
    return f"sha256-{hashlib.sha256(data).hexdigest()}"


@pytest.fixture(autouse=True)
def site(monkeypatch):
    """A server on loopback that stands in for every maker's site."""
    site = SimpleNamespace(body=BODY, status=200, missing_bytes=0, requests=0)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            site.requests += 1
            self.send_response(site.status)
            self.send_header("Content-Length", str(len(site.body) + site.missing_bytes))
            self.end_headers()
            self.wfile.write(site.body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        site.publish = lambda name, digest: monkeypatch.setitem(
            PUBLISHED, name, Published(f"http://127.0.0.1:{server.server_port}/{name}", digest)
        )
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        for name, published in PUBLISHED.items():
            site.publish(name, published.digest and sha256(BODY + name.encode()))
        yield site
        server.shutdown()


def i3d(weights=None, **options):
    return choose_backbone(ExtractOptions(backbone="i3d", weights=weights and str(weights), stride=4, **options))


def test_a_download_is_cached_and_a_damaged_cache_is_mended(site):
    site.publish("kinetics", sha256(BODY))
    first = fetch("kinetics", check=len_of)
    assert (fetch("kinetics", check=len_of), first.path.read_bytes(), site.requests) == (first, BODY, 1)
    first.path.write_bytes(BODY[:10])
    assert (fetch("kinetics", check=len_of).path.read_bytes(), site.requests) == (BODY, 2)


def len_of(path):
    return path.stat().st_size


@pytest.mark.parametrize(
    ("name", "fault", "cause"),
    [
        (None, {}, "has the digest"),
        ("bsl5k", {"status": 404, "body": b""}, "404"),
        ("bsl1k", {"missing_bytes": 5}, "5 bytes before the end"),
        ("bsl1k", {"body": b"<html>Log in to this network</html>"}, "cannot be read"),
    ],
)
def test_a_failed_download_leaves_nothing_and_names_the_ways_on(site, name, fault, cause):
    vars(site).update(fault)
    with pytest.raises(UsageError, match=rf"(?s){cause}.*--weights FILE.*--backbone dinov2.*--backbone motion"):
        i3d(name)
    assert not list(cache_folder().iterdir())


def test_a_published_file_is_the_same_by_name_and_by_path(site, weights_file):
    site.body = weights_file.read_bytes()
    blob = subprocess.run(["git", "hash-object", weights_file], capture_output=True, text=True, check=True).stdout
    site.publish("kinetics", f"gitblob-{blob.strip()}")
    by_name = i3d().spec
    assert by_name.preprocessing == "kinetics+whole"
    shutil.rmtree(cache_folder())
    assert backbone_for(by_name).weights.path == cache_folder() / "kinetics.pt"
    assert i3d(weights_file).spec == by_name
    with pytest.raises(UsageError, match="wlasl is wrong for the kinetics weights"):
        i3d(weights_file, preprocessing="wlasl")


def test_an_unknown_file_needs_its_preprocessing_named(weights_file):
    with pytest.raises(UsageError, match=r"--preprocessing kinetics\|bsl1k"):
        i3d(weights_file)
    with pytest.raises(UsageError, match="'imagenet', but must be one of kinetics"):
        i3d(weights_file, preprocessing="imagenet")


def test_weights_are_found_again_by_digest_until_they_move(weights_file, tmp_path):
    os.link(weights_file, tmp_path / "mine.pt")
    spec = i3d(tmp_path / "mine.pt", preprocessing="wlasl").spec
    assert backbone_for(spec).weights.path == tmp_path / "mine.pt"
    (tmp_path / "mine.pt").rename(tmp_path / "moved.pt")
    with pytest.raises(UsageError, match="--stride 4 --weights PATH --mode dense --preprocessing wlasl"):
        backbone_for(spec)
    assert i3d(tmp_path / "moved.pt", preprocessing="wlasl").spec == spec
    assert backbone_for(spec).weights.path == tmp_path / "moved.pt"


def test_a_training_checkpoint_in_the_old_format_loads(tensors, tmp_path):
    state = {f"module.{name}": tensor for name, tensor in tensors.items()} | {"module.logits.bias": torch.ones(1064)}
    saved = {"epoch": 50, "arch": "InceptionI3d", "state_dict": state, "optimizer": {"param_groups": [{"lr": 0.1}]}}
    torch.save(saved, tmp_path / "bsl.pth.tar", _use_new_zipfile_serialization=False)
    torch.testing.assert_close(load_tensors(tmp_path / "bsl.pth.tar"), tensors, rtol=0, atol=0)


def test_a_pickle_cannot_run_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    torch.save({"state_dict": Trap()}, tmp_path / "trap.pt")
    with pytest.raises(UsageError, match="objects other than tensors"):
        i3d(tmp_path / "trap.pt")
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ([torch.ones(1)], "lacks Conv3d_1a_7x7"),
        ({"Conv3d_1a_7x7.conv3d.weight": torch.ones(64, 2, 7, 7, 7)}, "not an RGB"),
        ({"Conv3d_1a_7x7.conv3d.weight": torch.ones(64, 3, 7, 7, 7)}, r"lacks Conv3d_1a_7x7\.bn\.weight"),
    ],
)
def test_other_networks_are_refused(saved, message, tmp_path):
    torch.save(saved, tmp_path / "other.pt")
    with pytest.raises(UsageError, match=message):
        i3d(tmp_path / "other.pt", preprocessing="kinetics")


def test_a_mistyped_name_lists_the_names():
    with pytest.raises(UsageError, match="not a file, nor one of kinetics, bsl1k, bsl5k"):
        i3d("kinetic")


def test_a_model_folder_is_known_by_its_weights_alone(tmp_path):
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / "model.safetensors").write_bytes(BODY)
    digest = identify(tmp_path).digest
    (tmp_path / "README.md").write_text("notes")
    assert identify(tmp_path).digest == digest
    (tmp_path / "model.safetensors").write_bytes(BODY[1:])
    assert identify(tmp_path).digest != digest
