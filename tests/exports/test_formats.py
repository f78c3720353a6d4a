"""Each format, read back as its consumer reads it."""

import gzip
import html
import io
import json
import pickle
import shutil
from pathlib import Path

import huggingface_hub
import numpy as np
import pandas as pd
import pympi
import pysubs2
import pytest
import torch
import webdataset
import yaml
from PIL import Image

from sslsdata import PairDataset
from tests.corpus.miniatures import write_phoenix_table
from tests.exports.corpus import FIRST, change_pairs, expected, export, files_in
from tests.features.poses.figures import figure, load, save_holistic
from tests.numbered_videos import decode_video, read_number, read_numbers, write_numbered_folder
from tests.running import cut, rows, sslsdata


def read_shards(out):
    return list(webdataset.WebDataset(sorted(map(str, out.glob("*.tar"))), shardshuffle=False))


def unpickle(path):
    with gzip.open(path, "rb") as file:
        return pickle.load(file)


def test_webdataset(template, out, tmp_path):
    export("webdataset", out, template)

    found = {}
    for sample in read_shards(out):
        (clip := tmp_path / "clip.mp4").write_bytes(sample["mp4"])
        numbers, about = read_numbers(clip), json.loads(sample["json"])
        assert np.load(io.BytesIO(sample["npy"]))[:, 0].tolist() == numbers
        assert (about["frames"], about["text"]) == (len(numbers), sample["txt"].decode())
        found[sample["__key__"]] = (Path(sample["__url__"]).name.split("-")[0], about["text"], numbers)
    assert found == expected(template)
    export("webdataset", tmp_path / "again", template)
    assert files_in(tmp_path / "again") == files_in(out)


@pytest.mark.parametrize(("option", "members"), [("--no-clips", {"npy"}), ("--no-features", {"mp4"})])
def test_webdataset_with_one_kind_of_member(template, out, option, members):
    export("webdataset", out, template, option)
    assert [sample.keys() & {"npy", "mp4"} for sample in read_shards(out)] == [members] * 9


def test_videofolder(work, out, load_dataset):
    # From JSON, this split's confidences would get another type than those of the others.
    change_pairs(work, confidence=[None] * 3 + [0.5] * 6)
    export("videofolder", out, work)

    for loaded in (load_dataset(out), load_dataset("videofolder", data_dir=str(out))):
        found = [
            (row["id"], (split.replace("validation", "dev"), row["text"], read_numbers(row["video"]["path"])))
            for split, table in loaded.items()
            for row in table
        ]
        assert sorted(found) == sorted(expected(work).items())


@pytest.mark.parametrize("options", [(), ("--features",)])
def test_multimodalhugs(template, out, options, load_dataset):
    """Its data set classes read the tables with this call, and take all of a file whose start and end are 0."""
    export("multimodalhugs", out, template, *options)

    found, settings = {}, yaml.safe_load((out / "settings.yaml").read_text())
    assert settings.get("model") == ({"feat_dim": 1024} if options else None)
    for split, table in load_dataset(out).items():
        own = load_dataset("csv", data_files=[settings["data"][f"{split}_metadata_file"]], delimiter="\t")["train"]
        assert " ".join(own.features) == "signal signal_start signal_end encoder_prompt decoder_prompt output"
        assert list(own) == list(table)
        for row in own:
            assert (row["signal_start"], row["signal_end"]) == (0, 0)
            numbers = np.load(row["signal"])[:, 0].tolist() if options else read_numbers(row["signal"])
            found[Path(row["signal"]).stem] = (split.replace("validation", "dev"), row["output"].rstrip(" "), numbers)
    assert found == expected(template)


def test_unisign(template, out):
    export("unisign", out, template)

    found, settings = {}, yaml.safe_load((out / "settings.yaml").read_text())
    for split in ("train", "dev", "test"):
        for sample in unpickle(settings[f"{split}_label_paths"]["OpenASL"]).values():
            clip = Path(settings["rgb_dirs"]["OpenASL"], split, sample["video_path"])
            found[sample["name"]] = (split, sample["text"], read_numbers(clip))
    assert found == expected(template)
    assert settings["pose_dirs"]["OpenASL"].format("dev") == f"{out}/pose_format/dev"


@pytest.mark.parametrize(("kind", "column"), [("webdataset", "txt"), ("fairseq", "text"), ("csv", "text")])
def test_datasets_finds_the_splits_by_the_card(template, out, kind, column, load_dataset):
    export(kind, out, template)
    found = [
        (split.replace("validation", "dev"), text) for split, rows in load_dataset(out).items() for text in rows[column]
    ]
    assert sorted(found) == sorted(each[:2] for each in expected(template).values())
    assert huggingface_hub.DatasetCard.load(out / "README.md").data.license == ["unknown"]


def test_signjoey(template, out):
    export("signjoey", out, template)

    found = {}
    for split in ("train", "dev", "test"):
        samples = unpickle(out / f"{split}.pkl.gz")
        assert type(samples) is list
        for sample in samples:
            assert sample["gloss"].strip() == sample["signer"] == ""
            assert (sample["sign"].dtype, sample["sign"].shape[1]) == (torch.float32, 1024)
            found[sample["name"]] = (split, sample["text"], sample["sign"][:, 0].tolist())
    assert found == expected(template)


def test_fairseq(template, out):
    export("fairseq", out, template)

    found = {}
    for split in ("train", "dev", "test"):
        table = pd.read_csv(out / f"{split}.tsv", sep="\t")
        assert " ".join(table) == (
            "id signs_file signs_offset signs_length signs_type signs_lang "
            "translation translation_lang glosses topic signer_id"
        )
        for row in table.itertuples():
            array = np.load(row.signs_file)
            assert (row.signs_offset, row.signs_length) == (0, len(array))
            found[row.id] = (split, row.translation.rstrip(" "), array[:, 0].tolist())
    assert found == expected(template)


@pytest.mark.parametrize(
    ("options", "kind", "size"), [((), "JPEG", (64, 48)), (("--pictures", "png", "--size", "33x35"), "PNG", (33, 35))]
)
def test_gfslt(template, out, options, kind, size):
    export("gfslt", out, template, *options)

    found = {}
    for split in ("train", "dev", "test"):
        for name, entry in unpickle(out / f"labels.{split}").items():
            numbers = []
            for path in entry["imgs_path"]:
                with Image.open(f"{out}/frames/" + path) as picture:
                    assert (picture.format, picture.size) == (kind, size)
                    numbers.append(read_number(np.asarray(picture)))
            assert (entry["name"], entry["length"], entry["gloss"]) == (name, len(numbers), "")
            found[name.removeprefix(f"{split}/")] = (split, entry["text"], numbers)
    assert found == expected(template)


def timed_texts(work, video):
    pairs = [pair for pair in rows(work) if pair["video"] == video]
    return [(round(pair["start"] * 1000), round(pair["end"] * 1000), pair["text"]) for pair in pairs]


@pytest.mark.parametrize(("kind", "shown"), [("vtt", html.unescape), ("srt", lambda text: text.replace("\u200b", ""))])
def test_subtitles(template, out, kind, shown):
    export(kind, out, template)

    for video in FIRST:
        path = out / f"{video}.{kind}"
        cues = [(cue.start, cue.end, shown(cue.text)) for cue in pysubs2.load(str(path))]
        assert cues == [(start, end, text.replace("\n", " ")) for start, end, text in timed_texts(template, video)]
        assert path.read_text(encoding="utf-8").count("-->") == 3


def test_elan(template, out):
    export("elan", out, template)

    texts = {pair["id"]: pair["text"] for pair in rows(template)}
    for video in FIRST:
        path = out / f"{video}.eaf"
        document = pympi.Elan.Eaf(path)
        assert list(document.tiers) == ["SENTENCE"]
        assert document.get_annotation_data_for_tier("SENTENCE") == timed_texts(template, video)
        (media,) = document.media_descriptors
        source = template.parent / "videos" / f"{video}.mp4"
        assert media["MEDIA_URL"] == f"file://{source}"
        assert (path.parent / media["RELATIVE_MEDIA_URL"]).resolve() == source
        properties = dict(document.properties)
        assert properties["sslsdata:video"] == video
        for name, (start, end, text, _) in document.tiers["SENTENCE"][0].items():
            pair_id, *times = json.loads(properties[f"sslsdata:pair:{name}"])
            assert (texts[pair_id], times) == (text, [document.timeslots[start], document.timeslots[end]])
    assert not list(out.rglob("*.mp4"))


def test_elan_holds_overlapping_pairs_and_control_characters(work, out):
    change_pairs(work, start=[0, 0, 1] * 3, end=[2, 0.4, 1.6] * 3, text=["a\x00b\x0bc"] * 9)
    export("elan", out, work)

    annotations = pympi.Elan.Eaf(out / "srf.2020-03-13.eaf").get_annotation_data_for_tier("SENTENCE")
    assert annotations == [(0, 40, "a b c"), (40, 1000, "a b c"), (1000, 1600, "a b c")]


@pytest.mark.parametrize(("size", "shape"), [("32x32", (32, 32, 3)), ("24", (24, 32, 3))])
def test_clips_are_scaled(template, out, size, shape):
    export("videofolder", out, template, "--size", size, "--split", "dev")

    clips = {path.stem: decode_video(path) for path in out.rglob("*.mp4")}
    assert {picture.shape for pictures in clips.values() for picture in pictures} == {shape}
    assert {name: list(map(read_number, pictures)) for name, pictures in clips.items()} == {
        name: numbers for name, (split, _, numbers) in expected(template).items() if split == "dev"
    }


def test_missing_clips_are_cut_into_the_export(work, out):
    shutil.rmtree(work / "clips")
    sslsdata("export", "videofolder", out, "-w", work, "--workers", 2)

    found = {path.stem: read_numbers(path) for path in out.rglob("*.mp4")}
    assert found == {name: numbers for name, (_, _, numbers) in expected(work).items()}
    assert not (work / "clips").exists()


def test_a_benchmark_of_grouped_clips(tmp_path, out):
    names = [f"01April_2010_Thursday_heute-{number}" for number in (10, 11)]
    root, work = tmp_path / "phoenix", tmp_path / "phoenix-work"
    for place, (name, split) in enumerate(zip(names, ("dev", "test"), strict=True)):
        write_phoenix_table(root, split, [name])
        write_numbered_folder(root / split / name, 20, first=20 * place)
    sslsdata("build-benchmark", "phoenix", root, "-w", work, "--workers", 1)
    cut(None, work, "--decoder", "proportional", "--no-clips")

    export("elan", out, work)
    (path,) = out.glob("*.eaf")
    (media,) = pympi.Elan.Eaf(path).media_descriptors
    assert read_numbers(out / media["RELATIVE_MEDIA_URL"]) == list(range(40))
    assert media["MEDIA_URL"] == f"file://{path.with_suffix('.mp4')}"

    export("gfslt", out, work, "--official-splits", "--overwrite")
    (entry,) = unpickle(out / "labels.test").values()
    assert (entry["text"], entry["gloss"]) == ("kräftige böen 11", "WIND STARK")


def test_poses_come_at_any_rate_and_pass_through_multimodalhugs_steps(tmp_path, out):
    from pose_format.utils.generic import pose_hide_legs, reduce_holistic

    save_holistic(tmp_path / "in/talk.pose", figure(100), rate=25)
    (tmp_path / "in/talk.txt").write_text("One.\n")
    cut(tmp_path / "in", work := tmp_path / "work", "--features", tmp_path / "in", "--decoder", "proportional")
    export("multimodalhugs", out, work, "--poses", "--fps", 12.5)

    ((path,),) = (pd.read_csv(table, sep="\t").signal for table in out.glob("*.tsv"))
    pose = load(Path(path))
    assert pose.body.fps == 12.5
    np.testing.assert_allclose(pose.body.data.data[:, 0], figure(100)[::2, :, :3], atol=1e-3)
    pose_hide_legs(pose)
    dimensions = yaml.safe_load((out / "settings.yaml").read_text())["model"]["feat_dim"]
    assert reduce_holistic(pose).normalize().body.data.reshape(50, -1).shape == (50, dimensions)
    (item,) = PairDataset(work, source="pose", fps=12.5)
    np.testing.assert_allclose(item["pose"], figure(100)[::2], atol=1e-3)
