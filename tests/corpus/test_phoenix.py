import os
from collections import defaultdict

import pytest

from sslsdata.corpus.ingest import describe_corpus
from sslsdata.corpus.options import BuildOptions
from sslsdata.errors import UsageError
from tests.corpus.miniatures import (
    lasting,
    measure_videos,
    numbers_under,
    read_corpus,
    sentences_of,
    write_phoenix_table,
)
from tests.numbered_videos import write_numbered_folder, write_numbered_video

EARLY, LATE = "03March_2031_Monday_heute", "03March_2031_Monday_tagesschau"
RELEASE = "PHOENIX-2014-T-release-v3/PHOENIX-2014-T"
PICTURES = f"{RELEASE}/features/fullFrame-210x260px"


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """Clip n has n pictures, numbered from 100 n. Clip 12 is absent, and clip 10 is a video file."""
    root = tmp_path_factory.mktemp("phoenix")
    tables = root / RELEASE / "annotations/manual"
    write_phoenix_table(tables, "train", [f"{LATE}-{number}" for number in (13, 11, 9, 12)])
    write_phoenix_table(tables, "dev", [f"{LATE}-10"])
    write_phoenix_table(tables, "train-complex-annotation", [f"{LATE}-9"])
    for number, inner in ((9, ""), (11, "1"), (13, "")):
        write_numbered_folder(root / PICTURES / f"train/{LATE}-{number}" / inner, number, first=100 * number)
    write_numbered_video(root / PICTURES / f"dev/{LATE}-10.mp4", 10, first=1000)
    return root


def test_labels_cover_exactly_the_pictures_of_their_clips(release):
    piece = read_corpus("phoenix", release, measure_videos).pieces[0]
    for sentence, number in zip(piece.sentences, (9, 10, 11), strict=True):
        assert numbers_under(piece, sentence) == list(range(100 * number, 101 * number))
    assert [(each.index, each.official_split) for each in piece.sentences] == [(0, "train"), (1, "dev"), (2, "train")]
    assert {(each.signer, each.gloss, each.cue) for each in piece.sentences} == {("Signer03", "WIND STARK", None)}


def test_a_missing_clip_is_rejected_and_breaks_its_run(release):
    corpus = read_corpus("phoenix", release, measure_videos)
    assert [piece.piece_id for piece in corpus.pieces] == [f"{LATE}_9-11", f"{LATE}_13-13"]
    assert [(row.video, row.text, row.failed) for row in corpus.rejected] == [(f"{LATE}-12", "kräftige böen 12", True)]


@pytest.mark.parametrize("level", [RELEASE, f"{RELEASE}/annotations/manual", PICTURES, f"{PICTURES}/dev"])
def test_any_level_of_the_layout_will_do(release, level):
    assert read_corpus("phoenix", release / level, measure_videos) == read_corpus("phoenix", release, measure_videos)


def test_folders_of_pictures_are_never_listed(release, monkeypatch):
    listed, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: listed.append(str(path)) or scandir(path))
    read_corpus("phoenix", release, lasting(1))
    assert listed and not any(LATE in path for path in listed)


@pytest.mark.parametrize(
    ("grouping", "expected"),
    [
        ("run", [[7], [1, 2], [9, 10]]),
        ("paper", [[7], [1], [10], [2], [9]]),
        ("broadcast", [[7], [1, 2, 9, 10]]),
        ("date", [[7, 1, 2, 9, 10]]),
    ],
)
def test_groupings(tmp_path, grouping, expected):
    write_phoenix_table(tmp_path, "train", [*(f"{LATE}-{number}" for number in (10, 2, 9, 1)), f"{EARLY}-7"])
    pieces = read_corpus("phoenix", tmp_path, None, grouping=grouping).pieces
    assert [[int(each.id.split("-")[1]) for each in piece.sentences] for piece in pieces] == expected


@pytest.mark.parametrize(("delimiter", "encoding"), [(";", "cp1252"), (",", "utf-8-sig"), ("\t", "utf-16")])
def test_a_table_saved_again_gives_the_same_pieces(tmp_path, delimiter, encoding):
    names = [f"{LATE}-1", f"{LATE}-2"]
    write_phoenix_table(tmp_path / "a", "train", names)
    write_phoenix_table(tmp_path / "b", "train", names[::-1], delimiter=delimiter, encoding=encoding, line_end="\r\n")
    assert read_corpus("phoenix", tmp_path / "b", lasting(2)) == read_corpus("phoenix", tmp_path / "a", lasting(2))


def test_repeated_and_misnamed_rows_are_rejected_with_their_line(tmp_path):
    write_phoenix_table(tmp_path, "train", [f"{LATE}-1", f"{LATE}-1", "weather"])
    corpus = read_corpus("phoenix", tmp_path, None)
    repeated, misnamed = corpus.rejected
    assert len(sentences_of(corpus)) == 1
    assert "repeats" in repeated.reason and "line 3" in repeated.reason and not repeated.failed
    assert "'weather'" in misnamed.reason and misnamed.failed


def test_wrong_calls_say_why(tmp_path):
    (tmp_path / "loop").symlink_to(tmp_path)
    with pytest.raises(UsageError, match=r"looked in it .*corpus\.csv"):
        read_corpus("phoenix", tmp_path, None)
    with pytest.raises(UsageError, match="does not exist"):
        read_corpus("phoenix", tmp_path / "absent", None)
    write_phoenix_table(tmp_path, "train", [f"{LATE}-1"])
    with pytest.raises(UsageError, match="a folder of frames or a video file"):
        read_corpus("phoenix", tmp_path, measure_videos)
    with pytest.raises(UsageError, match="by sentence"):
        read_corpus("phoenix", tmp_path, None, splits="official")
    with pytest.raises(UsageError, match="run, date, broadcast, paper"):
        read_corpus("phoenix", tmp_path, None, grouping="week")
    write_phoenix_table(tmp_path / "older", "train", [f"{LATE}-2"])
    with pytest.raises(UsageError, match="different copies"):
        read_corpus("phoenix", tmp_path, None)


@pytest.mark.parametrize(("grouping", "pieces"), [("run", 1024), ("paper", 1028), ("date", 514), ("broadcast", 643)])
def test_the_real_tables_lose_no_sentence_and_no_date_is_in_two_splits(shared, grouping, pieces):
    corpus = read_corpus("phoenix", shared / "data/phoenix2014t", None, grouping=grouping)
    assert len(corpus.pieces) == len({piece.piece_id for piece in corpus.pieces}) == pieces
    assert len({sentence.id for sentence in sentences_of(corpus)}) == 8257
    assert not corpus.rejected
    splits = defaultdict(set)
    for piece in corpus.pieces:
        for sentence in piece.sentences:
            splits[tuple(sentence.id.split("_")[:2])].add(piece.split)
    assert {len(found) for found in splits.values()} == {1}
    *table, total = describe_corpus(corpus, BuildOptions(corpus="folder"))[1:]
    assert total == f"8,257 of 8,257 sentences are in {pieces:,} pieces."
    assert [line.split()[-1] for line in table] == ["-"] * 3
