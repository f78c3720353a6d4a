"""What was made from inputs that have since changed never passes as done."""

import os
import re
import shutil
from pkgutil import resolve_name

import numpy as np
import pytest

from sslsdata import PairDataset, load_pairs
from sslsdata.commands import import_corrections as corrections
from sslsdata.errors import UsageError
from sslsdata.features.backbone import Backbone
from sslsdata.store import sources
from sslsdata.store.workspace import Workspace
from tests.exports.corpus import export
from tests.features.made_up import stored_features
from tests.review.decisions import decision, review_file, take_in
from tests.running import SENTENCES, add_video, cut, rows, sslsdata, write_lines


@pytest.fixture
def videos(tmp_path):
    add_video(tmp_path / "videos", "a")
    add_video(tmp_path / "videos", "b", first=200)
    return tmp_path / "videos"


@pytest.fixture
def work(videos, tmp_path):
    cut(videos, tmp_path / "work")
    return tmp_path / "work"


def extract(work, status=0):
    return sslsdata("extract-features", "--backbone", "motion", "-w", work, "--workers", 1, status=status)


def features(work):
    return stored_features(Workspace.at(work))


def test_a_video_that_is_replaced_for_a_while_gets_its_own_features(videos, work, tmp_path):
    untouched = shutil.copytree(work, tmp_path / "untouched")
    extract(untouched)
    own = (videos / "a.mp4").read_bytes()
    shutil.copyfile(videos / "b.mp4", videos / "a.mp4")
    extract(work)
    np.testing.assert_equal(features(work)["a", 0], features(untouched)["b", 0])
    (videos / "a.mp4").write_bytes(own)
    extract(work)
    np.testing.assert_equal(features(work), features(untouched))


def test_a_video_that_is_replaced_during_the_run_gets_no_features(videos, work, monkeypatch):
    compute = Backbone.features

    def replace_first(backbone, clips, **options):
        if clips[0].name == "a":
            shutil.copyfile(videos / "b.mp4", videos / "a.mp4")
        return compute(backbone, clips, **options)

    monkeypatch.setattr(Backbone, "features", replace_first)
    assert "changed while it was being read" in extract(work, status=1)
    assert list(features(work)) == [("b", 0)]


@pytest.mark.parametrize("reader", ["corpus.footage.fingerprints.read_frames", "store.clips.cut_clips"])
def test_nor_does_it_leave_scores_or_clips(videos, work, tmp_path, monkeypatch, reader):
    read, own = resolve_name(f"sslsdata.{reader}"), (videos / "a.mp4").read_bytes()

    def replace_first(clips, *arguments, **options):
        if clips[0].name == "a":
            shutil.copyfile(videos / "b.mp4", videos / "a.mp4")
        return read(clips, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(f"sslsdata.{reader}", replace_first)
        assert re.search("changed (while|since)", cut(videos, tmp_path / "disturbed", status=1))
    (videos / "a.mp4").write_bytes(own)
    assert "wrote 3 clips" in cut(videos, tmp_path / "disturbed", "--relearn")
    assert rows(tmp_path / "disturbed") == rows(work)


def test_chmod_has_no_video_read_again_but_a_copy_with_the_same_size_and_date_has(videos, work, monkeypatch):
    read, digest_of, video = [], sources.digest_of, videos / "a.mp4"
    monkeypatch.setattr(sources, "digest_of", lambda path: read.append(path) or digest_of(path))
    video.chmod(0o600)
    assert "stale" not in sslsdata("status", "-w", work)
    assert not read

    before = video.stat()
    video.write_bytes(video.read_bytes().replace(b"x264", b"y264"))
    os.utime(video, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "1 piece replaced" in sslsdata("status", "-w", work)


@pytest.mark.parametrize("lines", [[*SENTENCES[:2], "Take cake."], []], ids=["edited", "emptied"])
def test_old_text_is_not_exported(videos, work, tmp_path, lines):
    write_lines(videos, "a", lines)
    assert "such as a. Run `sslsdata segment-corpus -w" in export("srt", tmp_path / "out", work, status=2)
    with pytest.raises(UsageError, match="has changed"):
        PairDataset(work)
    with pytest.warns(match="has changed"):
        load_pairs(work)
    cut(None, work, status=0 if lines else 1)
    export("srt", tmp_path / "out", work)
    assert [path.read_text().count("Take cake.") for path in tmp_path.glob("out/a.srt")] == [1] * bool(lines)


def test_captions_are_parsed_once_and_their_notes_are_repeated(videos, work, monkeypatch):
    (videos / "a.txt").write_bytes("Grüße.\nBis später.\n".encode("cp1252"))
    first, pairs = cut(videos, work), rows(work)
    monkeypatch.setattr("sslsdata.corpus.captions.read.read_text", None)
    assert "Not Unicode" in first
    assert "Not Unicode" in cut(videos, work)
    assert rows(work) == pairs


def test_a_workspace_is_exported_without_its_videos(videos, work, tmp_path):
    shutil.rmtree(videos)
    assert "not checked" in export("videofolder", tmp_path / "out", work)
    assert len(list(tmp_path.glob("out/**/*.mp4"))) == 6


@pytest.mark.parametrize("verdict", ["rejected", "accepted"])
def test_an_import_that_is_killed_before_its_cut_stops_the_export(work, tmp_path, monkeypatch, verdict):
    def kill(*arguments, **options):
        raise KeyboardInterrupt

    review = review_file(tmp_path / "review.json", decision(rows(work)[1], verdict))
    for arguments in ([review], ["--take-back", review]):
        with monkeypatch.context() as patch:
            patch.setattr(corrections, "segment_again", kill)
            take_in(work, *arguments, status=1)
        assert "corrections have changed" in export("srt", tmp_path / "out", work, status=2)
        assert "corrections have changed" in sslsdata("status", "-w", work)
        cut(None, work)
        export("srt", tmp_path / "out", work)


def test_the_card_counts_what_the_cut_left_out(work, tmp_path):
    take_in(work, review_file(tmp_path / "review.json", decision(rows(work)[0], "rejected"), decision(rows(work)[1])))
    cut(None, work, "--min-confidence", 1)
    export("srt", tmp_path / "out", work)
    card = (tmp_path / "out/README.md").read_text()
    assert "Left out: 4 below the cut's --min-confidence 1.0, 1 rejected in review." in card
