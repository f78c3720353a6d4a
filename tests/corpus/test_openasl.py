import json
from dataclasses import astuple
from fractions import Fraction

import pytest

from sslsdata.errors import BadFileError, UsageError
from sslsdata.records import Box
from sslsdata.store.pieces import read_pieces
from sslsdata.store.workspace import Workspace
from tests.corpus.miniatures import (
    assert_labels_show,
    labels_in_seconds,
    measure_videos,
    openasl_rows,
    read_corpus,
    sentences_of,
    write_openasl_table,
)
from tests.numbered_videos import write_numbered_video
from tests.running import sslsdata

VIDEO = "-x9_Yz-01Ab"


@pytest.mark.parametrize("rate", [24, 25, Fraction(30000, 1001), 50])
def test_labels_sit_on_the_right_pictures(tmp_path, rate):
    times = [(0.4, 1.6), (12.2, 13.0), (13.0, 13.8)]
    rows = openasl_rows(VIDEO, times, split="valid") + openasl_rows("leftYouTube", [(1, 2)])
    write_openasl_table(tmp_path / "OpenASL/data", rows)
    write_numbered_video(tmp_path / f"OpenASL/raw-video/{VIDEO}.mp4", int(14 * rate), rate=rate)
    corpus = read_corpus("openasl", tmp_path, measure_videos)
    assert [len(piece.sentences) for piece in corpus.pieces] == [1, 2]
    assert [(row.video, row.text, row.failed) for row in corpus.rejected] == [("leftYouTube", "News item 0.", True)]
    assert_labels_show(corpus, times, rate)
    assert {(each.cue, each.official_split) for each in sentences_of(corpus)} == {(None, "dev")}
    for level in ("OpenASL/data", "OpenASL/raw-video"):
        assert read_corpus("openasl", tmp_path / level, measure_videos) == corpus


def test_a_piece_has_one_box_around_those_of_its_sentences(tmp_path):
    rows = openasl_rows(VIDEO, [(1, 2), (2, 3), (3, 4), (40, 41)])
    write_openasl_table(tmp_path, rows)
    boxes = {rows[0][0]: [0.2, -0.1, 0.6, 0.8], rows[1][0]: [0.3, 0.1, 0.7, 1.2], rows[2][0]: None}
    (tmp_path / "bbox-v1.0.json").write_text(json.dumps(boxes))
    boxed, unboxed = read_corpus("openasl", tmp_path, None).pieces
    assert astuple(boxed.clips[0].box) == pytest.approx((0.2, 0, 0.5, 1))
    assert unboxed.clips[0].box is None


@pytest.mark.parametrize(("crop", "box"), [(None, (0, 0, 0.5, 1)), ("0.5,0,0.5,1", (0.5, 0, 0.5, 1)), ("none", None)])
def test_a_crop_that_is_asked_for_wins_over_the_makers_boxes(tmp_path, crop, box):
    write_openasl_table(tmp_path, rows := openasl_rows(VIDEO, [(0, 1)]))
    write_numbered_video(tmp_path / f"{VIDEO}.mp4", 25)
    (tmp_path / "bbox-v1.0.json").write_text(json.dumps({rows[0][0]: [0, 0, 0.5, 1]}))
    sslsdata("build-benchmark", "openasl", tmp_path, "-w", tmp_path / "work", *(("--crop", crop) if crop else ()))
    assert read_pieces(Workspace.at(tmp_path / "work"))[0].clips[0].box == (box and Box(*box))


@pytest.mark.parametrize("content", ['{"a": [0.1, 0.', "[]", '{"a": [1, 2]}', '{"a": "left"}'])
def test_a_broken_box_file_is_named(tmp_path, content):
    write_openasl_table(tmp_path, openasl_rows(VIDEO, [(1, 2)]))
    (tmp_path / "bbox-v1.0.json").write_text(content)
    with pytest.raises(BadFileError, match=r"bbox-v1\.0\.json"):
        read_corpus("openasl", tmp_path, None)


def test_times_and_names_that_a_spreadsheet_changed_are_restored(tmp_path):
    rows = openasl_rows(VIDEO, [(3601.349, 3604.26)])
    write_openasl_table(tmp_path / "a", rows)
    rows[0][1:4] = "#NAME?", "00:01.3", "00:04.3"
    write_openasl_table(tmp_path / "b", rows, delimiter=",", encoding="utf-8-sig")
    assert read_corpus("openasl", tmp_path / "b", None) == read_corpus("openasl", tmp_path / "a", None)


def test_signing_without_a_text_is_in_no_piece(tmp_path):
    rows = openasl_rows(VIDEO, [(1, 4), (4.2, 6), (6.4, 9), (7, 8)])
    rows[1][4] = ""
    write_openasl_table(tmp_path, rows)
    corpus = read_corpus("openasl", tmp_path, None)
    assert labels_in_seconds(corpus) == [[(1, 4)], [(6.4, 9)]]
    assert (corpus.pieces[0].clips[0].span.end, corpus.pieces[1].offset) == (105, 150)
    assert [row.reason.split(" (")[0] for row in corpus.rejected] == [
        "the row has no sentence",
        "the sentence lies inside another",
    ]


def test_wrong_calls_say_why(tmp_path):
    with pytest.raises(UsageError, match=r"openasl-v1\.0\.tsv"):
        read_corpus("openasl", tmp_path, None)
    with pytest.raises(UsageError, match="by sentence"):
        read_corpus("openasl", tmp_path, None, splits="official")
    write_openasl_table(tmp_path, [])
    with pytest.raises(UsageError, match="no rows"):
        read_corpus("openasl", tmp_path, None)


def test_every_row_of_the_real_slice_is_accounted_for(shared):
    corpus = read_corpus("openasl", shared / "data/openasl", None)
    assert (len({sentence.id for sentence in sentences_of(corpus)}), len(corpus.rejected)) == (1942, 4)
