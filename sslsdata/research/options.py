"""The options of `paper-tables`, `probe-translation`, `tokenize-signs` and the sign tagger."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sslsdata.errors import UsageError
from sslsdata.exports.options import SourceOptions
from sslsdata.models.architecture import MODELS
from sslsdata.options import Options, option
from sslsdata.records import PLACEMENTS, SPLITS
from sslsdata.train.options import TrainOptions

HEADS = 4
# The SAGE supplement's length for a stretch without signs.
FALLBACK_FRAMES = 10
SIGN_TAGGER = "sign-tagger"


@dataclass(frozen=True, kw_only=True)
class PaperOptions(Options):
    placement: str = option(
        "uncertainty",
        "Where SegOpt cuts within a run of boundary frames. The default is the paper's Eq. 8.",
        choices=PLACEMENTS,
    )
    sweep_model: str = option("signbd", "For the label schemes.", choices=MODELS)
    sweep_minutes: float | None = option(None, "CPU time for each label scheme.  [default: as the others]", least=0.001)
    translator_steps: int | None = option(None, "For each model of Table 7.  [default: as probe-translation]", least=1)


@dataclass(frozen=True, kw_only=True)
class TranslatorOptions(Options):
    steps: int = option(3000, "Batches to learn from.", least=1)
    cpu_minutes: float | None = option(None, "Stop sooner, once a model has used this much CPU time.", least=0.001)
    tokens: bool = option(False, "Translate from signs, found as `tokenize-signs` last did, in place of frames.")
    width: int = option(128, "Channels in each layer.", least=2 * HEADS, most=4096)
    layers: int = option(2, "Layers in the encoder, and in the decoder.", least=1, most=24)
    batch_size: int = option(16, "Pairs in a batch, for each process.", least=1)
    learning_rate: float = option(2e-3, "For Adam, at its peak.", least=0)
    seed: int = option(0, "The random seed.", least=0, most=2**32 - 1)
    gpus: int | None = option(None, "GPUs to use, one process each.  [default: all there are]", least=0, keyed=False)
    processes: int = option(1, "Without GPUs, train in this many processes.", least=1, most=1024, keyed=False)

    def check(self) -> None:
        if self.width % HEADS:
            raise UsageError(f"--width is {self.width}, but must be a multiple of {HEADS}, the attention's heads.")


@dataclass(frozen=True, kw_only=True)
class ProbeOptions(TranslatorOptions, SourceOptions):
    splits: tuple[str, ...] = option((), "Score this split.  [default: test]", choices=SPLITS, flag="split")
    json: bool = option(False, "Print the scores as JSON.", keyed=False)

    def check(self) -> None:
        TranslatorOptions.check(self)
        SourceOptions.check(self)
        if len(set(self.splits)) > 1:
            raise UsageError("--split names the one split that is scored.")

    @property
    def needs_text(self) -> bool:
        return True


@dataclass(frozen=True, kw_only=True)
class TokenizeOptions(Options):
    tags: Path | None = option(None, "Another tool's signs: a folder of .npy tags or ELAN files, or a table.")
    tier: str | None = option(None, "The tier of those ELAN files. * is a wildcard.  [default: SIGN]", metavar="NAME")
    tagger: str | None = option(None, "A trained sign tagger.  [default: the workspace's, if any]", metavar="PATH|none")
    fallback_frames: int = option(FALLBACK_FRAMES, "Divide stretches without signs this finely.", least=1)
    examples: int = option(8, "Pairs to show as filmstrips in the report.", least=0, most=200)
    show: tuple[str, ...] = option((), "Also show this pair there.", metavar="ID")
    gpus: int | None = option(None, "0 keeps the tagger off the GPU. It uses one at most.", least=0, keyed=False)

    def check(self) -> None:
        if self.tags and self.tagger:
            raise UsageError("--tags and --tagger are two sources of tags. Give one.")
        if self.tier and not self.tags:
            raise UsageError("--tier is the tier of the ELAN files that --tags names.")


@dataclass(frozen=True, kw_only=True)
class TaggerOptions(Options):
    model: str = option(SIGN_TAGGER, choices=(SIGN_TAGGER,))
    signs: Path | None = option(None, "sign-tagger: a table of sign spans, or a folder of ELAN files.")
    tier: str | None = option(
        None, "sign-tagger: the tiers of glosses. * is a wildcard.  [default: SIGN]", metavar="NAME"
    )
    width: int = option(64, least=4, most=4096)
    layers: int = option(2, least=1, most=24)
    epochs: int = option(4, least=1)
    cpu_minutes: float | None = option(None, least=0.001)
    batch_size: int = option(16, least=1, most=4096)
    learning_rate: float = option(3e-3, least=0, most=1)
    seed: int = option(0, least=0, most=2**32 - 1)
    gpus: int | None = option(None, least=0)
    out: str | None = option(None)

    def check(self) -> None:
        if self.signs is None:
            raise UsageError(
                "The sign tagger needs --signs: a table of video, start and end, or a folder of ELAN files."
            )
        if self.width % 4:
            raise UsageError(f"--width is {self.width}, but must be a multiple of 4, the number of attention heads.")


def train_options(given: Mapping[str, Any]) -> TrainOptions | TaggerOptions:
    is_tagger = given.get("model") == SIGN_TAGGER
    cls = TaggerOptions if is_tagger else TrainOptions
    if foreign := sorted(given.keys() - cls.among(given).keys()):
        problem = "does not apply to the sign tagger" if is_tagger else f"is for --model {SIGN_TAGGER}"
        raise UsageError(f"--{foreign[0].replace('_', '-')} {problem}.")
    return cls.of(given)
