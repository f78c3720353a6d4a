import numpy as np
import pytest

from sslsdata.video.write import write_video
from tests.numbered_videos import read_numbers
from tests.review.decisions import TALK, cut_talk, decision, fixed, review_file, take_in
from tests.running import add_video, cut, rows, write_lines


@pytest.fixture
def work(tmp_path):
    return cut_talk(tmp_path, "--no-clips")


def decide(work, index, verdict="moved", *, name="review.json", status=0, **changes):
    pair = next(pair for pair in rows(work) if pair["index"] == index)
    return take_in(work, review_file(work.parent / name, decision(pair, verdict, **changes)), status=status)


def held(work):
    lines = take_in(work, "--waiting").splitlines()
    return [line.strip().partition(". Its id")[0] for line in lines if line.startswith("  ")]


def test_a_moved_span_is_cut_again_and_its_neighbours_make_way(tmp_path):
    work = cut_talk(tmp_path)
    decide(work, 2, start=6.0, end=8.0)
    pairs = rows(work)
    assert fixed(work) == {2: (6.0, 8.0)}
    assert read_numbers(work / pairs[2]["clip"]) == list(range(150, 200))
    assert pairs[1]["end"] <= 6.0 and pairs[3]["start"] >= 8.0


def test_an_import_reads_no_untouched_corpus_and_gives_what_a_whole_cut_gives(tmp_path, monkeypatch):
    add_video(tmp_path / "videos", "other", first=500)
    work = cut_talk(tmp_path, "--size", 32)
    with monkeypatch.context() as patch:
        patch.delattr("sslsdata.commands.segment_corpus.build_corpus")
        decide(work, 4, start=8.0, end=9.0)
    quick = rows(work), rows(work, "rejected"), sorted(work.glob("clips/*/*"))
    assert "cut 0 and wrote 0 clips" in cut(None, work, "--size", 32)
    assert (rows(work), rows(work, "rejected"), sorted(work.glob("clips/*/*"))) == quick


def test_accepting_fixes_the_span_as_it_was_seen(work):
    seen = rows(work)[2]
    cut(None, work, "--no-clips", "--decoder", "proportional")
    take_in(work, review_file(work.parent / "review.json", decision(seen, "accepted")))
    assert fixed(work) == {2: (seen["start"], seen["end"])}


def test_a_rejected_pair_is_listed_and_can_come_back(work):
    pair = rows(work)[3]
    decide(work, 3, "rejected")
    assert [(row["text"], row["reason"]) for row in rows(work, "rejected")] == [(TALK[3], "rejected in review")]
    take_in(work, review_file(work.parent / "later.json", decision(pair, "withdrawn")))
    assert rows(work)[3] == pair


def test_importing_twice_changes_nothing(work):
    decide(work, 2, start=6.0, end=8.0)
    files = [work / "corrections.parquet", work / "pairs.parquet"]
    before = [file.read_bytes() for file in files]
    assert "0 new" in take_in(work, work.parent / "review.json")
    assert [file.read_bytes() for file in files] == before


def test_the_later_decision_wins_in_any_order_of_import(work):
    decide(work, 2, start=5.0, end=7.0, decided="2020-02-02T10:00:00Z", name="late.json")
    output = decide(work, 2, start=6.0, end=8.0, decided="2020-02-02T11:00:00+02:00", name="early.json")
    assert "Replaced by a later decision on the same sentence: 1" in output
    assert fixed(work) == {2: (5.0, 7.0)}
    take_in(work, "--take-back", "late.json")
    assert fixed(work) == {2: (6.0, 8.0)}
    take_in(work, "--take-back", rows(work)[2]["id"])
    assert fixed(work) == {}
    take_in(work, work.parent / "late.json")
    assert fixed(work) == {2: (5.0, 7.0)}
    assert "no correction matches" in take_in(work, "--take-back", "other", status=2)


def test_an_earlier_correction_yields_to_a_later_neighbour(work):
    decide(work, 2, start=4.0, end=6.0)
    assert "Shortened" in decide(work, 3, start=5.6, end=8.0)
    assert fixed(work) == {2: (4.0, 5.6), 3: (5.6, 8.0)}
    decide(work, 3, start=3.0, end=8.0)
    assert fixed(work) == {3: (3.0, 8.0)}
    assert "a later decision" in held(work)[0]


def test_a_sentence_squeezed_out_by_corrections_is_still_accounted_for(work):
    decide(work, 2, start=4.0, end=6.0)
    decide(work, 4, start=6.0, end=8.0)
    assert fixed(work) == {2: (4.0, 6.0), 4: (6.0, 8.0)}
    assert [row["text"] for row in rows(work, "rejected")] == [TALK[3]]


def test_a_repeat_inserted_earlier_does_not_take_the_correction(work):
    decide(work, 4, start=9.0, end=10.0)
    write_lines(work.parent / "videos", "talk", ["Yes.", "Hello, you.", *TALK[1:]])
    cut(None, work, "--no-clips")
    assert fixed(work) == {5: (9.0, 10.0)}


def test_a_changed_sentence_is_reported_and_applies_when_it_returns(work):
    pair = rows(work)[2]
    write_lines(work.parent / "videos", "talk", [*TALK[:2], "It snows today.", *TALK[3:]])
    path = review_file(work.parent / "review.json", decision(pair, start=6.0, end=8.0))
    assert "'It rains today.': the captions no longer hold this sentence" in take_in(work, path, status=1)
    assert fixed(work) == {}
    write_lines(work.parent / "videos", "talk", TALK)
    cut(None, work, "--no-clips")
    assert fixed(work) == {2: (6.0, 8.0)} and not held(work)


def test_an_unknown_video_is_reported_and_applies_when_it_arrives(work):
    assert "no such video" in decide(work, 2, video="other", start=6.0, end=8.0, status=1)
    add_video(work.parent / "videos", "other", TALK, frames=300, first=1)
    cut(None, work, "--no-clips")
    assert fixed(work) == {2: (6.0, 8.0)}


def test_corrections_wait_for_an_absent_video_and_follow_a_renamed_one(work):
    videos = work.parent / "videos"
    add_video(videos, "other", first=7)
    decide(work, 2, start=6.0, end=8.0)
    for suffix in ("mp4", "txt"):
        (videos / f"talk.{suffix}").rename(work.parent / f"talk.{suffix}")
    cut(None, work, "--no-clips")
    assert held(work) == [
        "talk: 'It rains today.': the corpus has no such video (the owner has it at 0:06.00 to 0:08.00)"
    ]
    for suffix in ("mp4", "txt"):
        (work.parent / f"talk.{suffix}").rename(videos / f"renamed.{suffix}")
    cut(None, work, "--no-clips")
    assert fixed(work) == {2: (6.0, 8.0)}


def test_corrections_follow_their_frames_under_any_name_or_encoding_and_wait_on_others(tmp_path):
    (videos := tmp_path / "videos").mkdir()

    def film(name, seed, first=0, zoom=8):
        for old in videos.iterdir():
            old.unlink()
        grids = np.random.default_rng(seed).integers(256, size=(50, 8, 8))
        frames = np.apply_along_axis(lambda cell: np.interp(np.arange(400) / 8, range(50), cell), 0, grids)
        write_video(
            videos / f"{name}.mp4",
            (np.kron(each, np.ones((zoom, zoom))).astype(np.uint8) for each in frames[first:][:300]),
        )
        write_lines(videos, name, TALK)
        cut(videos, tmp_path / "work", "--no-clips")
        return tmp_path / "work"

    decide(work := film("talk", 0), 2, start=6.0, end=8.0)
    assert fixed(film("talk_small", 0, zoom=6)) == {2: (6.0, 8.0)}
    for seed, first in ((0, 75), (1, 0)):
        assert fixed(film("talk", seed, first)) == {} and "replaced by other footage" in held(work)[0]
    take_in(work, "--same-times", "talk")
    assert fixed(work) == {2: (6.0, 8.0)}


def test_times_and_rejections_stay_with_mended_captions_and_what_waits_can_be_listed_and_withdrawn(work):
    decide(work, 2, start=6.0, end=8.0)
    decide(work, 3, "rejected")
    decide(work, 5, "rejected")
    write_lines(work.parent / "videos", "talk", [*TALK[:2], "It rained today.", "Take a coat!", "Yes.", "See you."])
    assert "1 correction, with 1 rejection" in cut(None, work, "--no-clips")
    assert fixed(work) == {2: (6.0, 8.0)} and [row["text"] for row in rows(work, "rejected")] == ["Take a coat!"]
    _, listed, *_ = take_in(work, "--waiting").splitlines()
    assert "'Goodbye now.': the captions no longer hold this sentence (the owner rejected it)" in listed
    for what in (listed.split()[-1], "waiting"):
        take_in(work, "--take-back", what)
        assert take_in(work, "--waiting") == "No correction is waiting.\n" and fixed(work) == {2: (6.0, 8.0)}
        take_in(work, work.parent / "review.json", status=1)


def test_rejected_words_stay_rejected_when_a_mended_full_stop_splits_or_joins_their_sentence(work):
    decide(work, 3, "rejected")
    first, _, rest = TALK[3].partition(" ")
    for texts, first_lost, last_lost in (
        ([*TALK[:3], f"{first}.", rest.capitalize(), *TALK[4:]], 3, 4),
        ([*TALK[:2], f"{TALK[2][:-1]}, {TALK[3].lower()}", *TALK[4:]], 2, 2),
    ):
        write_lines(work.parent / "videos", "talk", texts)
        cut(None, work, "--no-clips")
        assert [row["text"] for row in rows(work, "rejected")] == texts[first_lost : last_lost + 1]


def test_edits_keep_earlier_decisions_survive_the_users_own_and_can_be_taken_back(work):
    def edit(name, *decisions):
        edits = ({"video": "talk", "verdict": "edited"} | each for each in decisions)
        return take_in(work, review_file(work.parent / name, *edits))

    def texts():
        return [pair["text"] for pair in rows(work)]

    decide(work, 2, start=6.0, end=8.0)
    edit(
        "first.json",
        {"text": TALK[2], "texts": ["Wet weather ahead."]},
        {"text": TALK[0], "texts": ["Hello.", "There."]},
    )
    edit("second.json", {"text": "Take a coat.", "joins": ["Yes."], "texts": ["Take a coat, yes."]})
    edited = ["Hello.", "There.", "Yes.", "Wet weather ahead.", "Take a coat, yes.", "Goodbye now."]
    assert texts() == edited and fixed(work) == {3: (6.0, 8.0)} and not held(work)
    assert "0 new" in take_in(work, work.parent / "first.json")
    (work.parent / "second.json").touch()
    take_in(work, work.parent / "second.json")
    assert texts() == edited
    write_lines(work.parent / "videos", "talk", ["Hello.", "There.", "Yes.", "It rains to-day.", *TALK[3:]])
    cut(None, work, "--no-clips")
    assert texts() == edited and fixed(work) == {3: (6.0, 8.0)} and not held(work)
    write_lines(work.parent / "videos", "talk", [*TALK[:4], "Certainly not.", TALK[5]])
    cut(None, work, "--no-clips")
    assert list(set(held(work))) == [
        "talk: 'Take a coat.': the captions no longer hold this sentence (the owner wrote 'Take a coat, yes.')"
    ]
    take_in(work, "--take-back", "first.json")
    assert texts()[:4] == TALK[:4] and fixed(work) == {2: (6.0, 8.0)}


def test_a_split_and_a_join_keep_their_times_and_take_up_what_is_mended_in_the_captions(work):
    split = {"text": TALK[2], "verdict": "edited", "texts": ["It rains", "today."]}
    join = {"text": TALK[3], "verdict": "edited", "joins": ["Yes."], "texts": ["Take a coat. Yes."]}
    timed = {"text": "It rains", "verdict": "moved", "start": 4, "end": 5}
    take_in(
        work, review_file(work.parent / "review.json", *({"video": "talk"} | each for each in (split, join, timed)))
    )
    write_lines(work.parent / "videos", "talk", [*TALK[:2], "It rains, today!", "Take a coat!", *TALK[4:]])
    cut(None, work, "--no-clips")
    assert [pair["text"] for pair in rows(work)][2:5] == ["It rains,", "today!", "Take a coat! Yes."]
    assert fixed(work) == {2: (4.0, 5.0)} and not held(work)


def test_a_retyping_replaces_its_reviewers_own_but_not_anothers_and_a_note_is_not_lost(work):
    pair = rows(work)[2]

    def retype(name, text, status=0):
        edit = decision(pair, "edited", texts=[text], reviewer=name)
        take_in(work, review_file(work.parent / f"{text}.json", edit), status=status)
        return rows(work)[2]["text"]

    assert retype("Ana", "Wet weather.") == "Wet weather." and retype("Ana", "It rained today.") == "It rained today."
    assert retype("Ben", "It rains to-day.", status=1) == "It rained today."
    decide(work, 5, "noted", note="Ask Ana")
    write_lines(work.parent / "videos", "talk", [*TALK[:5], "See you."])
    cut(None, work, "--no-clips")
    assert held(work) == [
        "talk: 'It rains today.': another edit in review has changed its sentence (Ben wrote 'It rains to-day.')",
        "talk: 'Goodbye now.': the captions no longer hold this sentence (the owner wrote 'Ask Ana')",
    ]


def test_corrections_are_kept_when_the_cut_fails(work):
    (work.parent / "videos").rename(work.parent / "away")
    assert "The corrections are kept" in decide(work, 2, start=6.0, end=8.0, status=1)
    cut(work.parent / "away", work, "--no-clips")
    assert fixed(work) == {2: (6.0, 8.0)}


def test_bad_decisions_are_named_and_the_others_are_taken(work):
    pairs = rows(work)
    decide(work, 2, start=6.0, end=8.0)
    faults = {
        "its start is nan": {"start": float("nan")},
        "its end is 1e+308": {"end": 1e308},
        "out of range": {"end": 10**400},
        "its start is -1": {"start": -1},
        "not at least a frame after": {"start": 7, "end": 6},
        "past the end of the video at 12 s": {"start": 6, "end": 13},
        "lacks a start or an end": {"end": None},
        "got `str` - at `$.start`": {"start": "soon"},
        "'fine' - at `$.verdict`": {"verdict": "fine"},
        "Invalid isoformat": {"decided": "yesterday"},
        "surrogates": {"text": "\ud800"},
        "none is empty": {"verdict": "edited", "texts": ["One.", " "]},
        "occurrence 3 of 1": {"context": {"occurrence": 3, "occurrences": 1, "before": [], "after": []}},
    }
    bad = [decision(pairs[2]) | changes for changes in faults.values()]
    output = take_in(work, review_file(work.parent / "bad.json", *bad, 5, decision(pairs[0], start=0, end=1)), status=1)
    assert [message for message in [*faults, "Expected `object`"] if message not in output] == []
    assert fixed(work) == {0: (0.0, 1.0), 2: (6.0, 8.0)}


@pytest.mark.parametrize(("start", "message"), [(7.0, "it overlaps"), (1.0, "out of the captions' order")])
def test_decisions_that_contradict_each_other_are_both_refused(work, start, message):
    pairs = rows(work)
    both = decision(pairs[2], start=6.0, end=8.0), decision(pairs[3], start=start, end=start + 2)
    assert take_in(work, review_file(work.parent / "bad.json", *both), status=1).count(message) == 2
    assert not (work / "corrections.parquet").exists()


def test_bad_files_are_named_and_the_rest_of_a_folder_is_taken(work):
    folder = work.parent / "returned"
    folder.mkdir()
    assert "holds no .eaf file" in take_in(work, folder, status=2)
    assert "does not exist" in take_in(work, folder / "none.json", status=2)
    (folder / "cut short.json").write_text('{"sslsdata": "review", "deci')
    (folder / "future.json").write_text('{"sslsdata": "review", "format_version": 2}')
    (folder / "unrelated.json").write_text("[1]")
    (folder / "broken.EAF").write_text("<ANNOTATION_DOCUMENT")
    good = review_file(folder / "good.json", decision(rows(work)[2], start=6.0, end=8.0))
    good.write_text(good.read_text(), encoding="utf-16")
    output = take_in(work, folder, status=1)
    assert "cut short.json: it is not JSON" in output and "format version 2" in output
    assert "broken.EAF is not a whole ELAN file" in output and "unrelated" not in output
    assert fixed(work) == {2: (6.0, 8.0)}
    assert "not a file saved from report.html" in take_in(work, folder / "unrelated.json", status=1)
