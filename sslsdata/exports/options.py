"""The options of `export`, its filters, and the table of formats."""

from dataclasses import MISSING, dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from sslsdata.errors import UsageError
from sslsdata.options import Options, option
from sslsdata.records import CAPTION_KINDS, SPLITS, Pair, Piece, Sentence, Span, to_seconds
from sslsdata.video.cut import check_size

UNKNOWN_LICENCE = "unknown"
OTHER_SPLIT = "in another split"
LOW_CONFIDENCE = "below --min-confidence"

Media = Literal["clips", "frames", "poses", "whole videos"]


@dataclass(frozen=True)
class Format:
    """`purpose` is for --help, and `usage` for the data card. The function `write_FORMAT` in `module` writes it.

    `options` are those of ExportOptions that not every format takes. One that `holds_metadata` has each pair's in its
    own files. `data_files` are the files of a split that `datasets` is to load.
    """

    purpose: str
    module: str
    media: Media | None
    options: tuple[str, ...]
    usage: str
    data_files: str = "tables/{}.parquet"
    holds_metadata: bool = False


_SETTINGS = "`settings.yaml` holds what the trainer's configuration needs. Export again if the folder moves."
_SUBTITLES = "Each file has the name of its video, and a cue for each pair."
FORMATS = {
    "multimodalhugs": Format(
        "MultimodalHugs (clips, poses or features)",
        "trainers",
        "clips",
        ("size", "fps", "poses", "face", "features", "tokens"),
        f"{_SETTINGS} The prompts name the two languages. `signal` is an absolute path, so in a downloaded copy, "
        "replace its start with the copy's folder.",
        "{}.tsv",
    ),
    "unisign": Format(
        "Uni-Sign (clips, for its own pose extraction)",
        "trainers",
        "clips",
        ("size", "fps"),
        "For each split, run Uni-Sign's `demo/pose_extraction.py --src_dir rgb_format/SPLIT --tgt_dir "
        "pose_format/SPLIT`. `settings.yaml` holds the entries for its `config.py`.",
    ),
    "webdataset": Format(
        "tar shards of clips, features and text",
        "hub",
        "clips",
        ("size", "fps", "clips", "features", "tokens"),
        'Read it with `webdataset.WebDataset(sorted(glob.glob("train-*.tar")), shardshuffle=100, empty_check=False)`. '
        'Where only some pairs have a value, the others have "", or -1 for a number.',
        "{}-*.tar",
        holds_metadata=True,
    ),
    "videofolder": Format(
        "Hugging Face datasets",
        "hub",
        "clips",
        ("size", "fps"),
        "Each split's folder has its clips, and their texts in `metadata.parquet`.",
        "{}/**",
        holds_metadata=True,
    ),
    "signjoey": Format("SignJoey (features)", "trainers", None, ("tokens",), _SETTINGS),
    "fairseq": Format(
        "the How2Sign fairseq baseline (I3D features)",
        "trainers",
        None,
        ("tokens",),
        f"{_SETTINGS} Without these settings, short and long pairs are dropped.",
    ),
    "gfslt": Format("GFSLT-VLP (frames)", "trainers", "frames", ("size", "fps", "pictures"), _SETTINGS),
    "pose": Format(
        "pose-format: body, hands and face as points",
        "hub",
        "poses",
        ("fps", "face"),
        "Read a file with `pose_format.Pose.read(path.read_bytes())`; `metadata.jsonl` beside it has its text. "
        "The points have MediaPipe Holistic's names, with only the outlines of the face. "
        "Where they were found in every second frame, the frames between are interpolated.",
        holds_metadata=True,
    ),
    "csv": Format(
        "publishing without video",
        "release",
        None,
        (),
        "Download the videos at the URLs in `pairs.csv`, with their ids in their names or with `--write-info-json`. "
        "Then `sslsdata segment-corpus VIDEOS --captions pairs.csv --decoder cues` gives these pairs, ids and splits. "
        "A cell that a spreadsheet would not take for text starts with an apostrophe, which is no part of it.",
        holds_metadata=True,
    ),
    "vtt": Format("subtitles at the times of the signing", "subtitles", "whole videos", ("clips",), _SUBTITLES),
    "srt": Format("the same, as SubRip", "subtitles", "whole videos", ("clips",), _SUBTITLES),
    "elan": Format(
        "correcting in ELAN; see import-corrections",
        "elan",
        "whole videos",
        ("clips", "tokens"),
        "Correct the tier SENTENCE in ELAN, save, and run `sslsdata import-corrections` on this folder.",
    ),
}


@dataclass(frozen=True, kw_only=True)
class Filters(Options):
    """The limits are inclusive. `export`, `probe-translation`, `load_pairs` and `PairDataset` all take these.

    The properties are as `load_pairs` has them, which gives the rows of the cut.
    """

    min_confidence: float | None = option(None, "Leave out less confident pairs.", least=0, most=1, metavar="P")
    min_seconds: float | None = option(None, "Leave out shorter pairs.", least=0, metavar="S")
    max_seconds: float | None = option(None, "Leave out longer pairs.", least=0, metavar="S")
    splits: tuple[str, ...] = option((), "Write this split only.", choices=SPLITS, flag="split")
    licences: tuple[str, ...] = option(
        (), "Only this licence, or unknown. * is a wildcard.", flag="licence", metavar="NAME"
    )
    caption_kinds: tuple[str, ...] = option(
        (), "Only text from this source.", choices=CAPTION_KINDS, flag="caption-kind"
    )
    official_splits: bool | None = option(
        None, "Split as the corpus's makers did, even within a video.  [default: if it has any]"
    )
    keep_duplicates: bool | None = option(None, "Keep each copy's pairs.  [default: not for trainers]")

    def check(self) -> None:
        if self.max_seconds is not None and (self.min_seconds or 0) > self.max_seconds:
            raise UsageError(f"No clip lasts at least {self.min_seconds:g} s and at most {self.max_seconds:g} s.")

    @property
    def for_trainer(self) -> bool:
        """Whether the splits must be kept apart, and a benchmark's dev and test whole."""
        return bool(self.splits)

    @property
    def drops_copies(self) -> bool:
        return self.for_trainer if self.keep_duplicates is None else not self.keep_duplicates

    @property
    def needs_text(self) -> bool:
        return False

    def takes_label(self, split: str) -> bool:
        """Whether a labelled sentence of this split comes at its true times."""
        return False

    def describe(self) -> list[str]:
        rules = [
            (self.splits, f"split {' or '.join(self.splits)}"),
            (self.licences, f"licence {' or '.join(self.licences)}"),
            (self.caption_kinds, f"{' or '.join(self.caption_kinds)} text"),
            (self.min_confidence, f"confidence at least {self.min_confidence}"),
            (self.min_seconds, f"at least {self.min_seconds} s"),
            (self.max_seconds is not None, f"at most {self.max_seconds} s"),
            (self.needs_text, "with text"),
        ]
        return [rule for applies, rule in rules if applies]

    def objection(self, pair: Pair, piece: Piece, sentence: Sentence) -> str | None:
        """Why a pair is not wanted. A benchmark's dev and test stay whole, so that scores on them can be compared."""
        if self.splits and pair.split not in self.splits:
            return OTHER_SPLIT
        if self.needs_text and not pair.text:
            return "without text (--keep-empty keeps them)"
        is_held_out = self.for_trainer and pair.split != "train"
        if is_held_out and sentence.official_split and not piece.released:
            return None
        licence = pair.licence or UNKNOWN_LICENCE
        patterns = [each.casefold().replace("[", "[[]") for each in self.licences]
        if patterns and not any(fnmatchcase(licence.casefold(), each) for each in patterns):
            return f"under the licence {licence!r}"
        if is_held_out and sentence.label:
            return None
        if self.caption_kinds and pair.caption_kind not in self.caption_kinds:
            return f"with {pair.caption_kind} text" if pair.caption_kind else "with text of no known source"
        if self.min_confidence and (pair.confidence or 0) < self.min_confidence:
            return "without a confidence" if pair.confidence is None else LOW_CONFIDENCE
        # The difference of two floats may fall just short of a limit that the clip meets.
        seconds = to_seconds(Span.from_seconds(pair.start, pair.end).length)
        if seconds < (self.min_seconds or 0):
            return "too short"
        return "too long" if self.max_seconds is not None and seconds > self.max_seconds else None


@dataclass(frozen=True, kw_only=True)
class SourceOptions(Filters):
    """Which pairs are gathered for a trainer, and from where. `probe-translation` takes these too."""

    add: tuple[Path, ...] = option((), "Put this workspace's pairs into train.", metavar="WORKSPACE")
    true_times: bool | None = option(
        None, "Take the corpus's labels in place of the cut.  [default: for dev and test, and with --add for all]"
    )

    @property
    def for_trainer(self) -> bool:
        return True

    def takes_label(self, split: str) -> bool:
        return bool(self.add or split != "train") if self.true_times is None else self.true_times


@dataclass(frozen=True, kw_only=True)
class DatasetOptions(SourceOptions):
    """With those of each pair's frames, which `PairDataset` takes too."""

    fps: float | None = option(
        None, "Frames a second.  [default: the source's for clips, and else 25]", least=1, most=240, metavar="RATE"
    )


@dataclass(frozen=True, kw_only=True)
class ExportOptions(DatasetOptions):
    format: str = option(MISSING, choices=FORMATS, argument=True, metavar="FORMAT")
    out: Path = option(MISSING, argument=True)
    keep_empty: bool = option(False, "Keep pairs that have no text, in the formats that would leave them out.")
    size: str | None = option(None, "Scale frames to exactly WxH, or to this shorter side.", metavar="WxH|SIDE")
    pictures: str | None = option(None, "The kind of file.  [default: jpeg]", choices=("jpeg", "png"))
    clips: bool | None = option(
        None, "Hold the clips, or join grouped clips into a video.  [default: if there is video]"
    )
    poses: bool = option(False, "Write .pose files in place of clips.")
    face: bool = option(True, "Hold the outlines of the face, eyes, brows and lips.")
    features: bool | None = option(None, "Hold features.  [default: for webdataset, if there are any]")
    tokens: bool = option(False, "Write the tokens of `tokenize-signs` in place of frame features.")
    overwrite: bool = option(False, "Replace an export of another format, selection or corpus.", keyed=False)

    def check(self) -> None:
        super().check()
        if self.tokens and self.features is not None:
            raise UsageError("--tokens takes the place of features, so it cannot go with --features or --no-features.")
        if self.poses and (self.features or self.tokens):
            raise UsageError("A pair has one signal, so --poses cannot go with --features or --tokens.")
        if (self.fps and not self.media) or (self.size and self.media not in ("clips", "frames")):
            raise UsageError(f"--{'size' if self.size else 'fps'} is for frames, and this export holds none.")
        if self.add and self.splits and "train" not in self.splits:
            raise UsageError("--add puts pairs into train alone, which --split leaves out.")
        if self.add and not self.for_trainer:
            raise UsageError(f"--add does not apply to {self.format}, whose files belong to one workspace's videos.")
        if self.true_times and (self.tokens or not self.for_trainer):
            raise UsageError("--true-times is for trainers, and cannot go with --tokens, which follow the cut.")
        check_size(self.size, no_clips=False, must_be_even=self.media == "clips")

    @property
    def media(self) -> Media | None:
        """What is to be made from the videos, if there are any."""
        kind = FORMATS[self.format]
        has_other_signal = "poses" in kind.options and (self.features or self.tokens)
        if has_other_signal or (kind.media == "clips" and self.clips is False):
            return None
        return "poses" if self.poses else kind.media

    @property
    def for_trainer(self) -> bool:
        return FORMATS[self.format].media != "whole videos"

    @property
    def needs_text(self) -> bool:
        return FORMATS[self.format].module == "trainers" and not self.keep_empty

    def takes_label(self, split: str) -> bool:
        return self.for_trainer and not self.tokens and super().takes_label(split)
