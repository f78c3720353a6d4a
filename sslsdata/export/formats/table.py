"""The formats, and what each is made from. A format's writer is the module of its name."""

from dataclasses import dataclass
from typing import Literal

FormatName = Literal["webdataset", "videofolder", "signjoey", "fairseq", "gfslt", "vtt", "srt", "elan"]


@dataclass(frozen=True)
class Format:
    """`options` are those of ExportOptions that apply beyond the filters. `usage` goes into the data card."""

    media: Literal["clips", "pictures", "whole videos"] | None
    options: tuple[str, ...]
    usage: str
    needs_arrays: bool = False
    needs_text: bool = False


FORMATS = {
    "webdataset": Format(
        "clips",
        ("size", "clips", "features", "tokens"),
        'Read it with `webdataset.WebDataset(sorted(glob.glob("train-*.tar")), shardshuffle=100)`.',
    ),
    "videofolder": Format(
        "clips",
        ("size",),
        'Read it with `datasets.load_dataset("videofolder", data_dir=FOLDER)`, which calls dev `validation`.',
    ),
    "signjoey": Format(
        None,
        ("tokens",),
        "In SignJoey's configuration, set `data_path` to this folder, `train` to `train.pkl.gz` and so on, "
        "and `feature_size` to the dimensions above.",
        needs_arrays=True,
        needs_text=True,
    ),
    "fairseq": Format(
        None,
        ("tokens",),
        "Set `task.data` to this folder, and the subsets to `train` and `dev`. "
        "`signs_file` is an absolute path, as the loader needs, so export again if the folder moves.",
        needs_arrays=True,
        needs_text=True,
    ),
    "gfslt": Format(
        "pictures",
        ("size", "pictures"),
        "In GFSLT-VLP's configuration, set `train_label_path` to `labels.train` and so on, "
        "and `img_path` to `frames/`, with its slash.",
        needs_text=True,
    ),
    "vtt": Format("whole videos", ("clips",), "Each file has the name of its video, and a cue for each pair."),
    "srt": Format("whole videos", ("clips",), "Each file has the name of its video, and a cue for each pair."),
    "elan": Format(
        "whole videos",
        ("clips", "tokens"),
        "Correct the tier SENTENCE in ELAN, save, and run `sslsdata import-corrections` on this folder.",
    ),
}
