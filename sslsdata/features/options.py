"""The options of `extract-features`, and the table of backbones.

- `choose(options)` finds and checks the weights, and gives a `Backbone`.
- `features(backbone, clips, view, device, threads)` gives the rows. For pose, `landmarks` gives their source.
- If it has weights, `find_weights(spec)` gives the --weights that can be downloaded for these features, or None.
"""

from dataclasses import dataclass
from pathlib import Path

from sslsdata.errors import UsageError
from sslsdata.features.preprocessing import I3D_PREPROCESSING
from sslsdata.options import Options, option


@dataclass(frozen=True)
class BackboneKind:
    """`options` are those of ExtractOptions that not every backbone takes."""

    options: tuple[str, ...] = ()


BACKBONES = {
    "i3d": BackboneKind(("weights", "preprocessing", "mode", "tall", "vocabulary")),
    "dinov2": BackboneKind(("weights", "tall")),
    "pose": BackboneKind(),
    "motion": BackboneKind(),
}


@dataclass(frozen=True, kw_only=True)
class ExtractOptions(Options):
    backbone: str = option("i3d", "The network. motion needs no weights.", choices=BACKBONES)
    weights: str | None = option(
        None,
        "For i3d, kinetics (the default), bsl1k, bsl5k or a file. "
        "For dinov2, a model hub id (by default facebook/dinov2-small) or a folder.",
        metavar="NAME|PATH",
    )
    preprocessing: str | None = option(
        None, "The input that an unknown weights file wants.", choices=tuple(I3D_PREPROCESSING)
    )
    mode: str | None = option(
        None,
        "dense (the default) runs the network once along time. "
        "windows gives the conventional features, each from 16 frames alone, and is slower.",
        choices=("dense", "windows"),
    )
    tall: str | None = option(
        None,
        "See a picture that is taller than wide whole, or take the usual crop at its centre.  "
        "[default: whole, unless the weights want stretched pictures]",
        choices=("whole", "centre"),
    )
    vocabulary: Path | None = option(
        None, "The word list of a sign classifier's weights. Its spottings are stored too.", metavar="FILE"
    )
    stride: int = option(4, "Frames from one feature to the next, at 25 frames a second.", least=1)
    views: int = option(0, "Also store this many randomly cropped and flipped views of the training split.", least=0)

    def check(self) -> None:
        if self.vocabulary and self.mode == "dense":
            raise UsageError(
                "--vocabulary needs --mode windows: the classifier knows only features of 16 frames alone."
            )
        if self.vocabulary and self.weights in (None, "kinetics"):
            raise UsageError("--vocabulary needs the weights of a sign classifier, such as --weights bsl1k.")
