"""How2Sign (Duarte et al., CVPR 2021): instructional videos, signed in American Sign Language in a studio.

Each sentence was first timed by the English speech, and then realigned to the signing. Only the realigned times are
true, and some rows of the realigned tables still have their speech times.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path

from sslsdata.corpus.benchmarks.chunks import chunk_corpus
from sslsdata.corpus.benchmarks.layout import Annotation, Layout, restored_name
from sslsdata.corpus.captions.tables import NoHeaderError, Row, read_table
from sslsdata.corpus.contents import Corpus, Measure
from sslsdata.corpus.footage.splits import split_of
from sslsdata.corpus.options import BuildOptions
from sslsdata.errors import UsageError
from sslsdata.records import Rejection, Span

_TABLES = {"train": "how2sign_realigned_train", "dev": "how2sign_realigned_val", "test": "how2sign_realigned_test"}
_SPEECH_TABLES = r"how2sign_(train|val|test)\.[ct]sv"
_SENTENCE_NAME = re.compile(r"(?P<source>.+)_(?P<number>\d+)(?P<take>-(?P<signer>\d+)-rgb_[a-z]+)")
_LAYOUT = Layout(
    title="How2Sign",
    expected_tables="how2sign_realigned_{train,val,test}.csv",
    expected_videos="raw_videos/<VIDEO_NAME>.mp4. The ready-cut sentence clips follow the speech, so they will not do",
    top_folders="video_level|sentence_level",
    inner_folders="train|val|test|rgb_front|raw_videos|text|en|raw_text|re_aligned|videos?|annotations",
)
_REQUIRED = {
    "video": ["VIDEO_NAME"],
    "name": ["SENTENCE_NAME"],
    "start": ["START_REALIGNED", "START"],
    "end": ["END_REALIGNED", "END"],
    "text": ["SENTENCE"],
}
_OPTIONAL = {"realigned": ["START_REALIGNED"]}


def read(options: BuildOptions, measure: Measure | None) -> Corpus:
    """Chunk the whole videos into pieces. With no `measure`, every video is taken to be there and long enough."""

    def split(row: Annotation) -> str:
        # Several signers may have signed one source video, and its sentences must not reach two splits.
        return split_of(row.recording.rsplit("-", 2)[0]) if options.splits != "official" else str(row.official_split)

    annotations = [row for table in read_annotations(options.root).values() for row in table]
    return chunk_corpus(options, _LAYOUT, annotations, measure, split, partial(_realigned, _speech_times(options.root)))


def read_annotations(root: Path) -> dict[str, list[Annotation]]:
    """The rows of each official split whose realigned table is there."""
    if not (tables := _LAYOUT.tables(root, _TABLES)):
        speech_timed = _LAYOUT.files(root, _SPEECH_TABLES)
        raise _speech_timed(speech_timed[0]) if speech_timed else _LAYOUT.not_found(root)
    annotations = {}
    for split, path in tables.items():
        rows = read_table(path, required=_REQUIRED, optional=_OPTIONAL)
        if rows and "realigned" not in rows[0].cells:
            raise _speech_timed(path)
        annotations[split] = [_annotation(row, path, split) for row in rows]
    return annotations


def _speech_timed(path: Path) -> UsageError:
    return UsageError(
        f"{path} has the times of the English speech, not of the signing, so it is not ground truth. "
        f"Get the realigned tables, {_LAYOUT.expected_tables}, which have START_REALIGNED and END_REALIGNED"
    )


def _speech_times(root: Path) -> dict[str, Span]:
    """The speech times by sentence name, from whichever of those tables the user has."""
    rows = []
    for path in _LAYOUT.files(root, _SPEECH_TABLES):
        with suppress(NoHeaderError):  # Other tools give these names to tables of their own.
            table = read_table(path, required=_REQUIRED, optional=_OPTIONAL)
            rows += [_annotation(row, path, None) for row in table if "realigned" not in row.cells]
    return {row.id: row.span for row in rows}


def _annotation(row: Row, path: Path, split: str | None) -> Annotation:
    name = _SENTENCE_NAME.fullmatch(restored_name(row["name"]))
    video = restored_name(row["video"]) or (name["source"] + name["take"] if name else row["video"])
    found = Annotation(name[0] if name else row["name"], video, row["text"], f"{path.name}, line {row.line}", split)
    found = replace(found, signer=name["signer"]) if name else found.without("SENTENCE_NAME", row["name"])
    return found.with_times(row)


def _realigned(speech: Mapping[str, Span], rows: list[Annotation], rejected: list[Rejection]) -> list[Annotation]:
    """One video's rows, without those that kept their speech times, which are added to `rejected`."""
    numbers = {row.id: int(row.id.rsplit("-", 2)[0].rpartition("_")[2]) for row in rows}  # In the transcript.
    rows = sorted(rows, key=lambda row: numbers[row.id])
    kept = _in_order([row for row in rows if row.span != speech.get(row.id)])
    present = {numbers[row.id] for row in kept}
    for row in rows:
        if row.span == speech.get(row.id):
            rejected.append(row.rejection("the row was never realigned: it has the speech's times"))
        elif not any(row is each for each in kept):
            rejected.append(row.rejection("the times do not fit between its neighbours, as if never realigned"))
    return [
        replace(
            row,
            missing_before=numbers[row.id] > 0 and numbers[row.id] - 1 not in present,
            missing_after=row is not rows[-1] and numbers[row.id] + 1 not in present,
        )
        for row in kept
    ]


def _in_order(rows: list[Annotation]) -> Sequence[Annotation]:
    """Of the subsets whose times rise with the transcript, the one that covers most of the video.

    Signing runs later than speech, so a row that kept its speech time lies on top of earlier sentences.
    """
    if all(_may_follow(before.span, after.span) for before, after in pairwise(rows)):
        return rows
    chains: list[tuple[int, tuple[Annotation, ...]]] = [(0, ())]  # The frames that each covers, and its rows.
    for row in rows:
        extended = [
            (frames + row.span.end - max(row.span.start, chain[-1].span.end if chain else 0), (*chain, row))
            for frames, chain in chains
            if not chain or _may_follow(chain[-1].span, row.span)
        ]
        chains.append(max(extended, key=lambda each: (each[0], len(each[1]))))
    return max(chains, key=lambda each: (each[0], len(each[1])))[1]


def _may_follow(before: Span, after: Span) -> bool:
    """Neighbours may overlap, but not by most of the shorter one. Two sentences signed as one have equal times."""
    return before == after or 2 * (before.end - after.start) <= min(before.length, after.length)
