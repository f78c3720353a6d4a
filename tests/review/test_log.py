from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sslsdata.records import Clip, File, Piece, Sentence, Span
from sslsdata.store.corrections import Correction, corrected_spans, resolve, transcripts_of
from sslsdata.store.texts import Texts
from sslsdata.store.workspace import Workspace

THEN = datetime(2020, 1, 1, tzinfo=UTC)


def piece(texts, start=0, end=500):
    clip = Clip("talk", Span(start, end), File(None, "digest"))
    return Piece(f"talk.{start}", "talk", "train", (clip,), tuple(Sentence(text, n) for n, text in enumerate(texts)))


@pytest.mark.parametrize(
    ("then", "now"),
    [
        ("aybYc", "yaybYc"),
        ("aYbyc", "yaYbyc"),
        ("aybYc", "abYc"),
        ("aYbyc", "abyc"),
        ("aYbyc", "yabyc"),
        ("aYbc", "yaYbc"),
        ("aybYc", "ayqYr"),
        ("ayYb", "ayYb"),
        ("yyYy", "yyYy"),
        ("aYb", "aYYb"),
        ("aYbcdefy", "abcdefy"),
        ("ynYnyn", "ynYnyn"),
        ("abcynYndef", "yabcynYndef"),
        ("Yyyyyyyyya", "Yyyyyyyyyb"),
    ],
)
def test_a_repeated_sentence_is_found_again(then, now):
    """Each letter is a sentence, and the capital marks the one meant."""
    context = Texts(then.lower()).context(then.index("Y"))
    assert Texts(now.lower()).find("y", context) == [place for place, letter in enumerate(now) if letter == "Y"]


@pytest.mark.parametrize(
    ("then", "now", "places"),
    [
        ("One. | *It rians today. | Two.", "One. | It rains today. | Two.", [1]),
        ("One. | *It rains today | Two.", "New. | One! | it rains, today. | Two!", [2]),
        ("*Yse. | One. | Yes.", "Yes. | One. | Yes.", [0]),
        ("Yes. | One. | *Yes. | Two.", "Yes. | One. | Yes! | Two.", [2]),
        ("*Teh only one.", "The only one.", [0]),
        ("One. | *It rains today. | Two.", "One. | It snows today. | Two.", []),
        ("Day 1. | *Day 2. | Day 3.", "Day 1. | Day 3.", []),
        ("*Day 1. | Day 2. | Day 3. | Day 4. | Day 5.", "Day 5.", []),
        ("One. | *Yes! | Yes. | Two. | Yes.", "One. | Yes. | Two. | Yes.", []),
        ("One. | *Good day. | Two. | Good bay.", "One. | Two. | Good bay.", []),
        ("One. | *Good day. | Two. | Good day!", "One. | Two. | Good day!", []),
    ],
)
def test_a_mended_sentence_is_found_again_and_a_deleted_one_is_not_taken_for_its_like(then, now, places):
    texts = then.replace("*", "").split(" | ")
    place = then[: then.index("*")].count("|")
    assert Texts(now.split(" | ")).find_mended(texts[place], Texts(texts).context(place)) == places


@given(st.text("aby", min_size=1, max_size=14))
def test_unchanged_captions_always_find_each_sentence(letters):
    texts = Texts(letters)
    assert all(texts.find(letter, texts.context(place)) == [place] for place, letter in enumerate(letters))


@given(st.lists(st.tuples(st.sampled_from("abcde"), st.integers(0, 520), st.integers(1, 200)), min_size=1))
def test_spans_in_force_are_in_order_and_within_what_was_decided(decisions):
    log = [
        Correction("talk", text, "moved", THEN + timedelta(seconds=n), start / 25, (start + length) / 25)
        for n, (text, start, length) in enumerate(decisions)
    ]
    applied, unapplied = resolve(log, [piece("abcde")])
    spans = [each.span for each in sorted(applied, key=lambda each: each.position)]
    assert all(first.end <= second.start for first, second in pairwise([*spans, Span(500, 501)]))
    assert all(each.span.intersection(each.correction.span) == each.span for each in applied)
    assert len(applied) + len(unapplied) == len({text for text, _, _ in decisions})


def test_a_decision_follows_the_edit_of_its_own_sentence_and_not_of_a_like_one():
    then = Texts(["Day 1.", "Day 2.", "Yes.", "And so on.", "Yes."])
    now = ["First.", "Second.", "Sure.", "And so on.", "Indeed."]
    spans = [
        Correction("talk", then.texts[at], "moved", THEN, at, at + 1, context=then.context(at)) for at in (0, 1, 2, 4)
    ]
    edits = [replace(row, verdict="edited", start=None, texts=(now[row.start],)) for row in spans]
    applied, unapplied = resolve([*spans, *edits], [replace(piece(now), as_read=tuple(then.texts))])
    assert {each.position: each.span.start // 25 for each in applied} == {0: 0, 1: 1, 2: 2, 4: 4} and not unapplied


def test_the_first_format_is_read_however_the_video_is_chunked(tmp_path):
    """Every later release must read exactly this."""
    row = {
        **{"video": "talk", "text": "y", "verdict": "moved", "decided": THEN, "start": 9.8, "end": 12.0, "id": None},
        "context": {"occurrence": 1, "occurrences": 2, "before": ["b", "y", "a"], "after": []},
        **{
            "recording": "c0dbda0d8470f33fe6a2a45f8c0e7d2b",
            "duration": 20.0,
            "source": "review.json",
            "taken_back": False,
        },
    }
    table = pa.Table.from_pylist([row]).replace_schema_metadata({"format_version": "1"})
    pq.write_table(table, tmp_path / "corrections.parquet")
    workspace, whole = Workspace.at(tmp_path), [piece("ayby")]
    assert transcripts_of(whole)["talk"].recording == row["recording"]
    assert corrected_spans(workspace, whole) == {"talk.0": {3: Span(245, 300)}}
    chunks = [piece("ay", 0, 200), piece("by", 200, 400)]
    assert corrected_spans(workspace, chunks) == {"talk.0": {}, "talk.200": {1: Span(45, 100)}}
    assert corrected_spans(workspace, [piece("ayb", 0, 250), piece("y", 250)])["talk.250"] == {0: Span(0, 50)}
    assert corrected_spans(workspace, [piece("ayb", 0, 350), piece("y", 350)])["talk.350"] == {}
