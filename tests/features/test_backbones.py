import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from sslsdata.errors import BadFileError, GpuError, UsageError
from sslsdata.features import inference
from sslsdata.features.backbone import PLAIN, ExtractOptions, View, backbone_for, choose_backbone
from sslsdata.features.i3d import I3D
from sslsdata.features.inference import PREPROCESSING, Inference, preprocessing_of
from sslsdata.records import Clip, File, Span, count_frames
from tests.features.made_up import assert_close, numbered_clip
from tests.numbered_videos import read_number


@pytest.fixture
def device(monkeypatch):
    device = Inference("cpu", torch.float32, 16, decoding_threads=1)
    monkeypatch.setattr(inference, "open_device", lambda *_: device)
    return device


@pytest.fixture(scope="module")
def tiny_dinov2(tmp_path_factory):
    from transformers import Dinov2Config, Dinov2Model

    folder = tmp_path_factory.mktemp("dinov2")
    torch.manual_seed(0)
    config = Dinov2Config(hidden_size=16, num_hidden_layers=1, num_attention_heads=2, patch_size=56)
    Dinov2Model(config).save_pretrained(folder)
    return folder


@pytest.fixture
def backbone(request, weights_file):
    options = {"weights": str(weights_file), "preprocessing": "kinetics"} if request.param == "i3d" else {}
    if request.param == "dinov2":
        options = {"weights": str(request.getfixturevalue("tiny_dinov2"))}
    return choose_backbone(ExtractOptions(backbone=request.param, stride=4, **options))


def still(folder, picture):
    Image.fromarray(picture).save(folder / "images0001.png")
    return (Clip("still", Span(0, 1), File(folder, "")),)


def seen(device, clips, name, view=PLAIN):
    return next(device.frames(clips, preprocessing_of(name), view))[0].numpy()


@pytest.mark.parametrize("backbone", ["i3d", "dinov2", "motion"], indirect=True)
def test_a_join_between_clips_leaves_no_mark(backbone, tmp_path):
    whole = numbered_clip(tmp_path / "a.mp4", 6)
    rows = backbone.features((whole,))
    assert rows.shape == (2, backbone.spec.dimensions)
    assert rows.dtype == np.float32
    assert not np.allclose(rows[0], rows[1])
    assert_close(backbone.features((replace(whole, span=Span(0, 3)), replace(whole, span=Span(3, 6)))), rows)


@pytest.mark.parametrize(
    ("name", "expected"), [("kinetics", [1, -0.6, -1]), ("bsl1k", [0.5, -0.3, -0.5]), ("wlasl", [-1, -0.6, 1])]
)
def test_each_checkpoint_gets_its_range_and_order_of_colours(device, name, expected, tmp_path):
    picture = seen(device, still(tmp_path, np.full((260, 210, 3), (255, 51, 0), np.uint8)), name)
    np.testing.assert_allclose(picture, np.broadcast_to(expected, (224, 224, 3)), atol=0.01)


@pytest.mark.parametrize(
    ("name", "size", "resized"), [("kinetics", (640, 360), (455, 256)), ("bsl1k", (1280, 720), (256, 256))]
)
def test_pictures_are_resized_and_cropped_as_an_image_library_does(device, name, size, resized, tmp_path):
    coarse = np.random.default_rng(0).integers(256, size=(9, 16, 3), dtype=np.uint8)
    source = Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC)
    left = (resized[0] - 224) // 2
    expected = np.array(source.resize(resized, Image.Resampling.BILINEAR))[16:240, left : left + 224] / 255
    picture = seen(device, still(tmp_path, np.array(source)), name) * PREPROCESSING[name].deviation + 0.5
    assert np.abs(picture - expected).mean() < 0.005


@pytest.mark.parametrize("name", ["kinetics+whole", "imagenet+whole"])
@pytest.mark.parametrize("size", [(210, 260), (540, 960), (259, 260), (12, 900)])
def test_a_tall_picture_is_seen_whole_and_in_its_own_shape(name, device, size, tmp_path):
    source = np.full((size[1], size[0], 3), (0, 255, 0), np.uint8)
    source[: size[1] // 50], source[-(size[1] // 50) :] = (255, 0, 0), (0, 0, 255)
    clips = still(tmp_path, source)
    for view in (View(down=1, flipped=True), View(down=-1), PLAIN):
        picture = seen(device, clips, name, view) * preprocessing_of(name).deviation + preprocessing_of(name).mean
        assert picture.shape == (224, 224, 3)
        assert picture[[0, 112, -1], 112].argmax(axis=1).tolist() == [0, 1, 2]
    assert (picture[112, :, 1] > 0.5).sum() == round(224 * size[0] / size[1])


@pytest.mark.parametrize("backbone", ["i3d", "dinov2"], indirect=True)
def test_a_checkpoint_gets_the_framing_that_it_was_trained_on(backbone, tmp_path):
    assert backbone.spec.preprocessing.endswith("+whole")
    assert backbone_for(backbone.spec) == backbone
    centred = backbone_for(replace(backbone.spec, preprocessing=backbone.spec.preprocessing.removesuffix("+whole")))
    for size, is_alike in [((48, 48), True), ((48, 64), False)]:
        clips = (numbered_clip(tmp_path / f"{size}.mp4", 1, size=size),)
        assert np.array_equal(backbone.features(clips), centred.features(clips)) == is_alike


def test_a_view_moves_the_crop_and_mirrors_it(device, tmp_path):
    source = np.random.default_rng(0).integers(256, size=(256, 256, 3), dtype=np.uint8)
    picture = seen(device, still(tmp_path, source), "bsl1k", View(right=1, down=-1, flipped=True))
    np.testing.assert_allclose(picture + 0.5, source[:224, :31:-1] / 255, atol=1e-6)


@pytest.mark.parametrize("every", [1, 3])
def test_several_decoders_give_every_picture_in_order(every, tmp_path, monkeypatch):
    monkeypatch.setattr(inference, "LONGEST_STRETCH_FRAMES", 4)
    clips = numbered_clip(tmp_path / "a.mp4", 31), numbered_clip(tmp_path / "b.mp4", 40, first=31)
    pictures = inference.decode(clips, size=(32, 32), every=every, threads=3)
    assert list(map(read_number, pictures)) == list(range(0, 71, every))


@pytest.mark.parametrize("size", [(256, 256), (480, 270), (854, 480), (3000, 500)])
def test_the_pictures_that_wait_for_a_gpu_are_bounded_in_bytes(size, monkeypatch):
    asked = []

    def read_frames(clips, **_):
        asked.append(count_frames(clips))
        return [None] * asked[-1]

    monkeypatch.setattr(inference, "read_frames", read_frames)
    pictures = inference.decode((Clip("a", Span(0, 100_000)),), size=size, every=1, threads=16)
    next(pictures)
    pictures.close()
    assert 100 << 20 < sum(asked) * 3 * size[0] * size[1] <= 640 << 20


@pytest.mark.parametrize("backbone", ["i3d"], indirect=True)
def test_running_out_of_memory_shrinks_the_block_and_goes_on(backbone, device, tmp_path, monkeypatch):
    clips = (numbered_clip(tmp_path / "a.mp4", 6),)
    expected = backbone.features(clips)
    run, room = I3D.__call__, 5

    def cramped(network, frames, stream):
        if frames.shape[1] > room:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return run(network, frames, stream)

    monkeypatch.setattr(I3D, "__call__", cramped)
    assert_close(backbone.features(clips), expected)
    assert device.block_frames == 4
    room = 0
    with pytest.raises(GpuError, match="too full for even one frame"):
        backbone.features(clips)


@pytest.mark.parametrize(("name", "error"), [("cpu", BadFileError), ("cuda:1", GpuError)])
def test_features_that_are_not_numbers_are_never_given(name, error, device, tensors, tmp_path):
    torch.save(tensors | {"Mixed_5c.b0.bn.bias": torch.full((384,), torch.inf)}, tmp_path / "bad.pt")
    backbone = choose_backbone(
        ExtractOptions(backbone="i3d", weights=str(tmp_path / "bad.pt"), preprocessing="kinetics", stride=4)
    )
    with pytest.raises(error, match="not finite"):
        backbone.features((numbered_clip(tmp_path / "a.mp4", 1),), device=name)


@pytest.mark.parametrize("backbone", ["dinov2"], indirect=True)
def test_a_dinov2_row_is_the_picture_that_the_spec_names(backbone, tmp_path):
    clip = numbered_clip(tmp_path / "a.mp4", 9)
    frame = int(backbone.spec.offset + 2 * backbone.spec.stride)
    assert_close(backbone.features((clip,))[2], backbone.features((replace(clip, span=Span(frame, frame + 1)),))[0])


def test_dinov2_never_runs_with_random_weights(tiny_dinov2, tmp_path):
    from safetensors.torch import load_file, save_file

    with pytest.raises(UsageError, match=r"no config\.json"):
        choose_backbone(ExtractOptions(backbone="dinov2", weights=str(tmp_path), stride=4))
    (tmp_path / "config.json").write_bytes((tiny_dinov2 / "config.json").read_bytes())
    weights = load_file(tiny_dinov2 / "model.safetensors")
    del weights["embeddings.cls_token"]
    save_file(weights, tmp_path / "model.safetensors", {"format": "pt"})
    with pytest.raises(UsageError, match=r"lack embeddings\.cls_token"):
        choose_backbone(ExtractOptions(backbone="dinov2", weights=str(tmp_path), stride=4)).features(
            (numbered_clip(tmp_path / "a.mp4", 1),)
        )


def test_motion_shows_when_and_where_the_picture_changed(tmp_path):
    for frame in range(16):
        picture = np.zeros((96, 96, 3), np.uint8)
        picture[16:24, 8:16] = 255 * (frame >= 8)
        Image.fromarray(picture).save(tmp_path / f"images{frame + 1:04d}.png")
    clips, backbone = (
        (Clip("a", Span(0, 16), File(tmp_path, "")),),
        choose_backbone(ExtractOptions(backbone="motion", stride=4)),
    )
    for view, column in [(PLAIN, 1), (View(flipped=True), 10)]:
        change = backbone.features(clips, view=view)[:, :144].reshape(4, 12, 12)
        assert np.argwhere(change > 0.5).tolist() == [[2, 2, column]]


def test_motion_needs_no_torch():
    script = (
        "import sys; from sslsdata.features.extract import *; "
        "choose_backbone(ExtractOptions(backbone='motion')); print(*sys.modules)"
    )
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"torch", "ray"} & set(modules)


@pytest.mark.parametrize("option", [{"mode": "windows"}, {"weights": "kinetics"}, {"preprocessing": "kinetics"}])
def test_an_option_that_would_be_ignored_is_refused(option):
    with pytest.raises(UsageError, match="does not apply to motion"):
        choose_backbone(ExtractOptions(backbone="motion", stride=4, **option))
