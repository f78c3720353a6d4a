from collections import defaultdict
from fractions import Fraction

import pytest

from sslsdata.corpus.ingest import describe_corpus
from sslsdata.corpus.options import BuildOptions
from sslsdata.errors import UsageError
from tests.corpus.miniatures import (
    HOW2SIGN_HEADER,
    assert_labels_show,
    how2sign_rows,
    labels_in_seconds,
    lasting,
    measure_videos,
    read_corpus,
    sentences_of,
    write_how2sign_table,
    write_table,
)
from tests.numbered_videos import write_numbered_video

SOURCE = "-aB_3-cdEfg"
TEXT = "sentence_level/val/text/en/raw_text"
VIDEOS = "video_level/val/rgb_front/raw_videos"
SPEECH_HEADER = [column.removesuffix("_REALIGNED") for column in HOW2SIGN_HEADER]


def read(folder, times, measure=None, **options):
    write_how2sign_table(folder, "val", how2sign_rows(SOURCE, times))
    return read_corpus("how2sign", folder, measure, **options)


@pytest.mark.parametrize("rate", [24, 25, Fraction(30000, 1001), 50])
def test_labels_sit_on_the_right_pictures(tmp_path, rate):
    times = {1: (6.2, 9.0), 0: (3.4, 5.6), 2: (9.4, 11.6)}
    write_how2sign_table(tmp_path / TEXT / "re_aligned", "val", how2sign_rows(SOURCE, times))
    write_numbered_video(tmp_path / VIDEOS / f"{SOURCE}-5-rgb_front.mp4", int(12 * rate), rate=rate)
    corpus = read_corpus("how2sign", tmp_path, measure_videos, max_seconds=6.5)
    assert len(corpus.pieces) == 2
    assert_labels_show(corpus, times, rate)
    assert {(each.cue, each.signer, each.official_split) for each in sentences_of(corpus)} == {(None, "5", "dev")}
    for level in (VIDEOS, f"{TEXT}/re_aligned", "video_level"):
        assert read_corpus("how2sign", tmp_path / level, measure_videos, max_seconds=6.5) == corpus


def test_a_row_that_kept_its_speech_time_is_dropped_and_its_neighbours_are_whole(tmp_path):
    corpus = read(tmp_path, {0: (1, 10), 1: (10, 20), 2: (9, 11), 3: (20.4, 25)})
    assert labels_in_seconds(corpus) == [[(1, 10), (10, 20), (20.4, 25)]]
    assert [(row.text, row.failed) for row in corpus.rejected] == [('Say "2", José.', False)]
    assert "never realigned" in corpus.rejected[0].reason


@pytest.mark.parametrize("second", [{1: (3, 5)}, {}], ids=["dropped", "never listed"])
def test_a_gap_that_may_hold_an_unlabelled_sentence_is_left_out(tmp_path, second):
    before, after = read(tmp_path, {0: (1, 10), **second, 2: (15, 20)}).pieces
    assert before.clips[0].span.end <= 10.5 * 25
    assert after.clips[0].span.start >= 14.5 * 25


def test_speech_tables_show_rows_that_look_right_but_were_never_realigned(tmp_path):
    write_table(tmp_path / "how2sign_val.csv", [SPEECH_HEADER, *how2sign_rows(SOURCE, {0: (1, 4), 1: (4, 8)})])
    write_table(tmp_path / "how2sign_test.tsv", [["id", "signs_file"], ["a", "a.npy"]])
    corpus = read(tmp_path, {0: (1, 4), 1: (5, 11)})
    assert labels_in_seconds(corpus) == [[(5, 11)]]
    assert "speech" in corpus.rejected[0].reason


def test_an_overlap_is_split_and_sentences_with_equal_times_are_dropped(tmp_path):
    corpus = read(tmp_path, {0: (1, 6), 1: (5.2, 10), 2: (10, 13), 3: (10, 13), 4: (13, 16)})
    assert labels_in_seconds(corpus) == [[(1, 5.6), (5.6, 10)], [(13, 16)]]
    assert (corpus.pieces[0].clips[0].span.end, corpus.pieces[1].offset) == (250, 325)
    assert len(corpus.rejected) == 2


@pytest.mark.parametrize(
    ("seconds", "labels", "failed"),
    [(14.8, [(1, 5), (6, 10), (11, 14.8)], []), (13, [(1, 5), (6, 10)], [False]), (5.6, [(1, 5)], [True, True])],
)
def test_rows_past_the_end_of_the_video(tmp_path, seconds, labels, failed):
    corpus = read(tmp_path, {0: (1, 5), 1: (6, 10), 2: (11, 15)}, lasting(seconds))
    assert labels_in_seconds(corpus) == [labels]
    assert [row.failed for row in corpus.rejected] == failed


def test_missing_and_broken_videos_cost_only_their_own_rows(tmp_path):
    rows = [row for source in ("absent", "broken", "sound") for row in how2sign_rows(source, {0: (0.2, 0.8)})]
    write_how2sign_table(tmp_path, "test", rows)
    (tmp_path / "broken-5-rgb_front.mp4").write_text("not a video")
    write_numbered_video(tmp_path / "sound-5-rgb_front.mp4", 25)
    corpus = read_corpus("how2sign", tmp_path, measure_videos)
    assert [piece.video for piece in corpus.pieces] == ["sound-5-rgb_front"]
    assert [(row.video[:6], row.failed) for row in corpus.rejected] == [("absent", True), ("broken", True)]


def test_speech_timed_tables_and_ready_cut_clips_are_refused(tmp_path):
    rows = how2sign_rows(SOURCE, {0: (1, 4)})
    for name in ("how2sign_val.csv", "how2sign_realigned_val.csv"):
        write_table(tmp_path / name, [SPEECH_HEADER, *rows])
        with pytest.raises(UsageError, match="speech, not of the signing"):
            read_corpus("how2sign", tmp_path, None)
    write_numbered_video(tmp_path / f"raw_videos/{rows[0][3]}.mp4", 5)
    with pytest.raises(UsageError, match="ready-cut sentence clips"):
        read(tmp_path, {0: (2, 6)}, measure_videos)


def test_a_table_saved_by_a_european_spreadsheet_gives_the_same_pieces(tmp_path):
    times = {0: (1.25, 5.5), 1: (6.125, 10)}
    rows = [
        ["#NAME?", "#NAME?", "#NAME?", f"={row[3]}", *(str(time).replace(".", ",") for time in row[4:6]), row[6]]
        for row in how2sign_rows(SOURCE, times)
    ]
    write_how2sign_table(tmp_path / "b", "val", rows, delimiter=";", encoding="cp1252", line_end="\r\n")
    assert read_corpus("how2sign", tmp_path / "b", None) == read(tmp_path / "a", times)


def test_cells_that_cannot_be_restored_are_rejected_with_the_cause(tmp_path):
    rows = how2sign_rows(SOURCE, {0: (1, 2), 1: ("soon", 4), 2: (5, 6), 3: (6, 7)})
    rows[0][:4] = ["#NAME?"] * 4
    rows[3][6] = "#NAME?"
    write_how2sign_table(tmp_path, "val", rows)
    corpus = read_corpus("how2sign", tmp_path, None)
    assert labels_in_seconds(corpus) == [[(5, 6)]]
    assert corpus.pieces[0].clips[0].span.end == 6 * 25
    for rejection, cause in zip(corpus.rejected, ("Spreadsheets destroy", "'soon'", "formula"), strict=True):
        assert cause in rejection.reason and rejection.failed


def test_official_splits_and_their_statistics(tmp_path):
    corpus = read(tmp_path, {0: (0, 40), 1: (40, 90)}, lasting(90), splits="official")
    table = describe_corpus(corpus, BuildOptions(corpus="folder"))
    assert [line.split() for line in table[1:3]] == [
        ["train", "0", "0", "0.00", "0.0"],
        ["dev", "1", "2", "2.00", "0.0"],
    ]
    assert corpus.pieces[0].frames == 90 * 25


def test_every_real_row_is_accounted_for_and_no_source_video_is_in_two_splits(shared):
    corpus = read_corpus("how2sign", shared / "data/how2sign", None)
    kept = {sentence.id for sentence in sentences_of(corpus)}
    assert len(kept) + len(corpus.rejected) == 35_263
    assert len(corpus.rejected) < 700
    assert not any(row.failed for row in corpus.rejected)
    assert len({piece.piece_id for piece in corpus.pieces}) == len(corpus.pieces)
    assert all(piece.frames <= 120 * 25 or len(piece.sentences) == 1 for piece in corpus.pieces)
    splits = defaultdict(set)
    for piece in corpus.pieces:
        splits[piece.video[:11]].add(piece.split)
    assert {len(found) for found in splits.values()} == {1}


def test_the_real_table_with_commas_gives_the_same_pieces(shared, tmp_path):
    corpora = []
    for name in ("how2sign_realigned_val.csv", "how2sign_realigned_val.comma-crlf.csv"):
        (tmp_path / name).mkdir()
        (tmp_path / name / name).symlink_to(shared / "data/how2sign" / name)
        corpora.append(read_corpus("how2sign", tmp_path / name, None))
    assert corpora[0].pieces == corpora[1].pieces != ()
