"""The options of `export`, and the table of formats. A format's writer is the module of its name."""

from dataclasses import MISSING, dataclass
from pathlib import Path
from typing import Literal

from sslsdata.errors import UsageError
from sslsdata.exports.selection import Filters
from sslsdata.options import option
from sslsdata.video.cut import check_size


@dataclass(frozen=True)
class Format:
    """`purpose` is for --help, and `usage` for the data card.

    `options` are those of ExportOptions that not every format takes. One that `shows_signs` gets the signs' times
    unasked, and never their tokens. One that `holds_metadata` has each pair's in its own files.
    """

    purpose: str
    media: Literal["clips", "pictures", "poses", "whole videos"] | None
    options: tuple[str, ...]
    usage: str
    needs_arrays: bool = False
    needs_text: bool = False
    shows_signs: bool = False
    holds_metadata: bool = False

    @property
    def for_trainers(self) -> bool:
        return self.media != "whole videos"


FORMATS = {
    "webdataset": Format(
        "tar shards of clips, features and text",
        "clips",
        ("size", "clips", "features", "tokens"),
        'Read it with `webdataset.WebDataset(sorted(glob.glob("train-*.tar")), shardshuffle=100, empty_check=False)`. '
        'Where only some pairs have a value, the others have "", or -1 as their confidence.',
        holds_metadata=True,
    ),
    "videofolder": Format(
        "Hugging Face datasets",
        "clips",
        ("size",),
        'Read it with `datasets.load_dataset("videofolder", data_dir=FOLDER)`, which calls dev `validation`.',
        holds_metadata=True,
    ),
    "signjoey": Format(
        "SignJoey (features)",
        None,
        ("tokens",),
        "`settings.yaml` holds what SignJoey's configuration needs for this export.",
        needs_arrays=True,
        needs_text=True,
    ),
    "fairseq": Format(
        "the How2Sign fairseq baseline (I3D features)",
        None,
        ("tokens",),
        "`settings.yaml` holds what the trainer's configuration needs. Without it, short and long pairs are dropped. "
        "`signs_file` is an absolute path, as the loader needs, so export again if the folder moves.",
        needs_arrays=True,
        needs_text=True,
    ),
    "gfslt": Format(
        "GFSLT-VLP (pictures)",
        "pictures",
        ("size", "pictures"),
        "`settings.yaml` holds what GFSLT-VLP's configuration needs for this export.",
        needs_text=True,
    ),
    "pose": Format(
        "pose-format: body, hands and face as points",
        "poses",
        ("face",),
        "Read a file with `pose_format.Pose.read(path.read_bytes())`; `metadata.jsonl` beside it has its text. "
        "The points have MediaPipe Holistic's names, with only the outlines of the face, at 25 frames a second. "
        "Where they were found in every second picture, the frames between are interpolated.",
        holds_metadata=True,
    ),
    "csv": Format(
        "publishing without video",
        None,
        (),
        "Download the videos at the URLs in `pairs.csv`, with their ids in their names or with `--write-info-json`. "
        "Then `sslsdata segment-corpus VIDEOS --captions pairs.csv --decoder cues` gives these pairs, ids and splits. "
        "A cell that a spreadsheet would not take for text starts with an apostrophe, which is no part of it.",
        holds_metadata=True,
    ),
    "vtt": Format(
        "subtitles at the times of the signing",
        "whole videos",
        ("clips",),
        "Each file has the name of its video, and a cue for each pair.",
    ),
    "srt": Format(
        "the same, as SubRip",
        "whole videos",
        ("clips",),
        "Each file has the name of its video, and a cue for each pair.",
    ),
    "elan": Format(
        "correcting in ELAN; see import-corrections",
        "whole videos",
        ("clips", "tokens"),
        "Correct the tier SENTENCE in ELAN, save, and run `sslsdata import-corrections` on this folder.",
        shows_signs=True,
    ),
}


@dataclass(frozen=True, kw_only=True)
class SourceOptions(Filters):
    """Which pairs are gathered, and from where. `probe-translation` takes these too."""

    add: tuple[Path, ...] = option(
        (), "Put this workspace's pairs into train. It may be repeated.", metavar="WORKSPACE"
    )
    true_times: bool | None = option(
        None, "Take the corpus's labels where it has any, in place of the cut.  [default: with --add]"
    )

    @property
    def for_trainer(self) -> bool:
        return True

    @property
    def uses_true_times(self) -> bool:
        return bool(self.add) if self.true_times is None else self.true_times


@dataclass(frozen=True, kw_only=True)
class ExportOptions(SourceOptions):
    format: str = option(MISSING, choices=FORMATS, argument=True, metavar="FORMAT")
    out: Path = option(MISSING, argument=True)
    keep_empty: bool = option(False, "Keep pairs that have no text, in the formats that would leave them out.")
    size: str | None = option(None, "Scale pictures to exactly WxH, or to this shorter side.", metavar="WxH|SIDE")
    pictures: str | None = option(None, "The kind of file.  [default: jpeg]", choices=("jpeg", "png"))
    clips: bool | None = option(
        None, "Hold the clips, or join grouped clips into a video.  [default: if there is video]"
    )
    face: bool = option(True, "Hold the outlines of the face, eyes, brows and lips.")
    features: bool | None = option(None, "Hold features.  [default: if there are any]")
    tokens: bool = option(False, "Write the tokens of `tokenize-signs` in place of frame features.")
    overwrite: bool = option(False, "Replace an export of another format, selection or corpus.", keyed=False)

    def check(self) -> None:
        super().check()
        if self.tokens and self.features is not None:
            raise UsageError("--tokens takes the place of features, so it cannot go with --features or --no-features.")
        if self.add and self.splits and "train" not in self.splits:
            raise UsageError("--add puts pairs into train alone, which --split leaves out.")
        if self.add and not self.for_trainer:
            raise UsageError(f"--add does not apply to {self.format}, whose files belong to one workspace's videos.")
        if self.true_times and (self.tokens or not self.for_trainer):
            raise UsageError("--true-times is for trainers, and cannot go with --tokens, which follow the cut.")
        check_size(self.size, no_clips=self.clips is False, must_be_even=FORMATS[self.format].media == "clips")

    @property
    def for_trainer(self) -> bool:
        return FORMATS[self.format].for_trainers

    @property
    def uses_true_times(self) -> bool:
        return super().uses_true_times and not self.tokens

    @property
    def needs_text(self) -> bool:
        return FORMATS[self.format].needs_text and not self.keep_empty
