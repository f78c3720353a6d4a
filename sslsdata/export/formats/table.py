"""The formats, and what each is made from. A format's writer is the module of its name."""

from dataclasses import dataclass
from typing import Literal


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
