"""Small corpora in the makers' layouts. All sentences are invented."""

import csv
from importlib import import_module

from sslsdata.corpus.options import CORPORA, BuildOptions
from sslsdata.errors import BadFileError
from sslsdata.records import Clip, File, Span, clips_within
from sslsdata.video.read import read_frames
from sslsdata.video.timeline import load_timeline
from tests.numbered_videos import read_number

HOW2SIGN_HEADER = [
    "VIDEO_ID",
    "VIDEO_NAME",
    "SENTENCE_ID",
    "SENTENCE_NAME",
    "START_REALIGNED",
    "END_REALIGNED",
    "SENTENCE",
]
OPENASL_HEADER = ["vid", "yid", "start", "end", "raw-text", "tokenized-text", "gloss", "split"]


def write_table(path, rows, *, delimiter="\t", encoding="utf-8", line_end="\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding=encoding) as file:
        csv.writer(file, delimiter=delimiter, lineterminator=line_end).writerows(rows)
    return path


def write_phoenix_table(folder, split, names, **options):
    rows = [[name, f"{name}/1/*.png", -1, -1, "Signer03", "WIND STARK", f"kräftige böen {name[-2:]}"] for name in names]
    header = ["name", "video", "start", "end", "speaker", "orth", "translation"]
    return write_table(folder / f"PHOENIX-2014-T.{split}.corpus.csv", [header, *rows], **{"delimiter": "|", **options})


def how2sign_rows(source, times, *, signer=5):
    """`times` maps each sentence's number to its start and end."""
    take = f"-{signer}-rgb_front"
    return [
        [source, source + take, f"{source}_{number}", f"{source}_{number}{take}", start, end, f'Say "{number}", José.']
        for number, (start, end) in times.items()
    ]


def write_how2sign_table(folder, split, rows, **options):
    return write_table(folder / f"how2sign_realigned_{split}.csv", [HOW2SIGN_HEADER, *rows], **options)


def openasl_rows(video, times, *, split="train"):
    clocks = [
        [f"{int(time // 3600):02}:{int(time // 60 % 60):02}:{time % 60:06.3f}" for time in pair] for pair in times
    ]
    return [
        [f"{video}-{start}-{end}", video, start, end, f"News item {number}.", "news item", "", split]
        for number, (start, end) in enumerate(clocks)
    ]


def write_openasl_table(folder, rows, **options):
    return write_table(folder / "openasl-v1.0.tsv", [OPENASL_HEADER, *rows], **options)


def measure_videos(videos):
    def measure(name, path):
        try:
            return (
                Clip(name, Span(0, load_timeline(path).frames), File(path, ""))
                if path
                else BadFileError("no video was found")
            )
        except BadFileError as error:
            return error

    return {name: measure(name, path) for name, path in videos.items()}


def lasting(seconds):
    """A measure for which every recording is there."""
    return lambda videos: {name: Clip(name, Span.from_seconds(0, seconds)) for name in videos}


def sentences_of(corpus):
    return [sentence for piece in corpus.pieces for sentence in piece.sentences]


def numbers_under(piece, sentence):
    """The numbers that the pictures show during a sentence's label."""
    frames = read_frames(list(clips_within(piece.clips, sentence.label)), size=(64, 48), pixel_format="gray")
    return [read_number(frame) for frame in frames]


def assert_labels_show(corpus, times, rate):
    """Each label lasts as long as its row says, and each tick shows a picture of that very moment."""
    assert [sentence.index for sentence in sentences_of(corpus)] == list(range(len(times)))
    for piece in corpus.pieces:
        for sentence in piece.sentences:
            shown, (start, end) = numbers_under(piece, sentence), times[sentence.index]
            assert len(shown) == round((end - start) * 25)
            assert all(abs(number - (start + tick / 25) * rate) < 1 for tick, number in enumerate(shown))


def labels_in_seconds(corpus):
    """For each piece, its labels on the clock of the whole video."""
    return [
        [((piece.offset + each.label.start) / 25, (piece.offset + each.label.end) / 25) for each in piece.sentences]
        for piece in corpus.pieces
    ]


def read_corpus(name, root, measure, **options):
    reader = import_module(f"sslsdata.corpus.{CORPORA[name].module}")
    tracks = [] if CORPORA[name].has_tables else [lambda paths: {path: [] for path in paths}]
    return reader.read(BuildOptions(corpus=name, root=root, **options), measure, *tracks)
