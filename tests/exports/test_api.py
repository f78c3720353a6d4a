import ast
import inspect
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from torch.utils.data import DataLoader

import sslsdata
from tests.exports.corpus import expected
from tests.numbered_videos import read_number, read_numbers
from tests.running import SENTENCES, add_video, rows, write_lines


def test_the_example_in_the_docs_runs(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/api.md").read_text(encoding="utf-8")
    add_video(tmp_path, "lecture")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)

    assert names["pairs"].text.tolist() == SENTENCES
    assert sorted(names["batch"]["text"]) == sorted(SENTENCES)
    assert names["batch"]["video"].shape == (3, names["batch"]["lengths"].max(), 3, 224, 224)


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, sslsdata; print({'numpy', 'pandas', 'torch', 'av'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_cut_video_takes_the_commands_options(tmp_path):
    video = add_video(tmp_path, "a", None, frames=60)
    (captions := tmp_path / "elsewhere").mkdir()
    write_lines(captions, "a", ["None", "N/A"])
    pairs = sslsdata.cut_video(video, tmp_path / "work", captions=captions, decoder="proportional", clips=False)

    assert pairs.text.tolist() == ["None", "N/A"]
    assert pairs["clip"].isna().all()


def test_cut_video_raises_or_warns_of_what_failed(tmp_path):
    videos = tmp_path / "videos"
    add_video(videos, "broken", frames=60).write_bytes(b"no video")
    with pytest.raises(sslsdata.SslsdataError, match="Did you mean clips"):
        sslsdata.cut_video(videos, tmp_path / "work", clip=False)
    with pytest.raises(sslsdata.SslsdataError, match="one of align"):
        sslsdata.cut_video(videos, tmp_path / "work", decoder="best")
    with pytest.raises(sslsdata.SslsdataError, match="broken"):
        sslsdata.cut_video(videos / "broken.mp4", tmp_path / "one")
    add_video(videos, "whole", frames=60)
    with pytest.warns(UserWarning, match="broken"):
        assert len(sslsdata.cut_video(videos, tmp_path / "work", decoder="proportional")) == 3


def test_load_pairs(template):
    pairs = sslsdata.load_pairs(template, min_confidence=0.5)

    assert list(pairs) == list(rows(template)[0])
    wanted = {name: (text, numbers) for name, (_, text, numbers) in list(expected(template).items())[4:]}
    assert {pair.id: (pair.text, read_numbers(pair.clip)) for pair in pairs.itertuples()} == wanted
    with pytest.raises(sslsdata.SslsdataError, match="train, dev, test"):
        sslsdata.load_pairs(template, split="valid")


def test_the_dataset_gives_each_pairs_frames(template):
    found = {
        item["id"]: (item["text"], [read_number(picture.permute(1, 2, 0).numpy()) for picture in item["video"]])
        for item in sslsdata.PairDataset(template, size=24)
    }
    assert found == {name: (text, numbers) for name, (_, text, numbers) in expected(template).items()}


def test_features_are_padded_in_batches(template):
    dataset = sslsdata.PairDataset(template, source="features", split="test")
    (batch,) = DataLoader(dataset, batch_size=3, collate_fn=sslsdata.collate_pairs)

    for name, padded, length in zip(batch["id"], batch["features"], batch["lengths"], strict=True):
        assert padded[:length, 0].tolist() == expected(template)[name][2]
        assert not padded[length:].any()


def test_videos_that_are_cut_one_by_one_add_up(tmp_path):
    for at, name in enumerate(["x/a", "x/b", "y/a"]):
        video = add_video(tmp_path, name, None, frames=60, first=100 * at)
        write_lines(tmp_path, str(at), [f"Video {at}."])
        pairs = sslsdata.cut_video(video, tmp_path / "work", captions=tmp_path / f"{at}.txt", decoder="proportional")
    assert {pair.text: read_numbers(pair.clip)[0] for pair in pairs.itertuples()} == {
        f"Video {at}.": 100 * at for at in range(3)
    }
    assert list(sslsdata.cut_video(workspace=tmp_path / "work", decoder="proportional").id) == list(pairs.id)


def test_signatures_name_the_options():
    assert {"captions", "decoder", "exclude", "workers"} < inspect.signature(sslsdata.cut_video).parameters.keys()
    assert {"add", "true_times", "licence"} < inspect.signature(sslsdata.PairDataset).parameters.keys()


def test_editors_see_every_option():
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts/write_stub.py"))
    stored, fresh = (ast.dump(ast.parse(text)) for text in (script["STUB"].read_text("utf-8"), script["stub"]()))
    assert stored == fresh, "Run: python scripts/write_stub.py"
