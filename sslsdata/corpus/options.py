"""The options that say what a corpus is and how to read it, and the table of corpora."""

from dataclasses import MISSING, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from sslsdata.errors import UsageError
from sslsdata.options import CAPTIONS, EVIDENCE, FOOTAGE, Options, declared, option
from sslsdata.records import Box, sign_language_code

DEFAULT_SPEECH_MODEL = "openai/whisper-small"

# Nearly all of these say what the corpus is.
_remembered = partial(option, remembered=True)
_of_captions = partial(_remembered, heading=CAPTIONS)
_of_evidence = partial(_remembered, heading=EVIDENCE)
_of_footage = partial(_remembered, heading=FOOTAGE)


@dataclass(frozen=True, kw_only=True)
class ChoiceOptions(Options):
    """Those that hold for true times too."""

    remembers = False

    language: str | None = _remembered(
        None, "Where there are several, take NAME.CODE.vtt and the like. en,ase is a list of choices.", metavar="CODE"
    )
    caption_format: str | None = _of_captions(
        None, "Where there are several, prefer this kind, such as srt.", metavar="SUFFIX"
    )
    tier: str | None = _of_captions(
        None, "The tier of ELAN files that holds the sentences. * is a wildcard.", metavar="NAME"
    )
    encoding: str | None = _of_captions(None, "Read all captions in this encoding, such as cp1251.", metavar="NAME")

    def check(self) -> None:
        from sslsdata.corpus.captions.formats import CAPTION_FORMATS

        if not set(self.formats) <= set(CAPTION_FORMATS):
            raise UsageError(
                f"--caption-format {self.caption_format} is not known. Choose from {', '.join(CAPTION_FORMATS)}"
            )
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise UsageError(
                f"--encoding {self.encoding} is not known. Use a name such as cp1251, cp1250, shift_jis or gb18030"
            ) from None

    @property
    def formats(self) -> tuple[str, ...]:
        """The suffixes that were asked for, if any were."""
        return (self.caption_format.lower().lstrip("."),) if self.caption_format else ()

    @property
    def languages(self) -> tuple[str, ...]:
        """The best first."""
        return tuple((self.language or "").replace(",", " ").split())

    @property
    def decoding(self) -> dict[str, Any]:
        """For `read_text` and `read_table`, on a file that names no language."""
        return {"encoding": self.encoding, "language": next(iter(self.languages), None)}


@dataclass(frozen=True, kw_only=True)
class CaptionOptions(ChoiceOptions):
    remembers = True

    captions: Path | None = _remembered(None, "A folder of captions, or one table.  [default: beside the videos]")
    keep_cues: bool = _of_captions(False, "Keep each cue as a unit, instead of regrouping.")
    uncaptioned: bool = _of_captions(False, "Also cut videos that have no captions.")
    speech: bool = _of_evidence(False, "Time the captions by the sound track, or take the text from it.")
    speech_model: str | None = _of_evidence(
        None,
        f"The Whisper model of --speech.  [default: {DEFAULT_SPEECH_MODEL}]",
        metavar="FOLDER|HUB_ID",
        may_be_path=True,
    )

    def check(self) -> None:
        super().check()
        if self.speech_model and not self.speech:
            raise UsageError("--speech-model names the model that --speech uses. Add --speech")


@dataclass(frozen=True)
class CorpusKind:
    """`options` are those of BuildOptions that not every corpus takes.

    One that `has_tables` of its sentences can be counted without its videos, and a dry run gives it no `measure`.
    The other kind takes a `ReadTracks` too. `licence` is the one under which its makers publish it. The official
    splits of one that `splits_by_video` keep each video whole.
    """

    module: str
    options: tuple[str, ...]
    sign_language: str | None = None
    language: str | None = None
    licence: str | None = None
    has_tables: bool = True
    splits_by_video: bool = False


_CAPTIONS = tuple(each.name for each in declared(CaptionOptions))
CORPORA = {
    "phoenix": CorpusKind("benchmarks.phoenix", ("grouping",), "gsg", "de", "CC BY-NC-SA 3.0"),
    "how2sign": CorpusKind("benchmarks.how2sign", ("max_seconds",), "ase", "en", "CC BY-NC 4.0", splits_by_video=True),
    "openasl": CorpusKind("benchmarks.openasl", ("max_seconds",), "ase", "en", "CC BY-NC-ND 4.0"),
    "bobsl": CorpusKind("benchmarks.bobsl", (), "bfi", "en", splits_by_video=True),
    "folder": CorpusKind("folder.read", (*_CAPTIONS, "labelled"), has_tables=False),
}


@dataclass(frozen=True, kw_only=True)
class ReadingOptions(CaptionOptions):
    """Those that `segment-corpus` takes too."""

    sign_language: str | None = _remembered(
        None, "The videos' sign language, as an ISO 639-3 code such as ase, bfi or gsg.", metavar="CODE"
    )
    crop: str | None = _remembered(
        None, "Find the signer, or give a box in fractions of the frame.", metavar="auto|none|X,Y,W,H"
    )
    features: Path | None = _of_evidence(None, "A folder of .npy or .pose files to take in place of video.")
    feature_rate: float = _of_evidence(25.0, "Frames a second of the features' video.", least=0.001)
    feature_stride: int = _of_evidence(1, "Frames from one row of features to the next.", least=1)
    feature_window: int = _of_evidence(1, "Frames that each row of features saw.", least=1)
    splits: str | None = _of_footage(
        None,
        "A hash, the makers' splits, or a table of your own splits or groups.  [default: the makers', else hash]",
        metavar="hash|official|TABLE",
        may_be_path=True,
    )
    exclude: tuple[Path, ...] = _of_footage(
        (), "Leave out these videos and their copies. Each adds to the earlier.", metavar="IDS.txt|WORKSPACE", adds=True
    )
    provenance: Path | None = _of_footage(
        None, "A table of each video's id, URL, channel, date, licence or languages.", metavar="TABLE"
    )
    same_times: bool = option(
        False, "Let labels, spottings and splits hold for videos with other frames.", keyed=False, heading=FOOTAGE
    )

    def check(self) -> None:
        super().check()
        self.box()
        if self.sign_language and not sign_language_code(self.sign_language):
            raise UsageError(
                f"--sign-language {self.sign_language} is not the ISO 639-3 code of a sign language. "
                "Give one such as ase (American), bfi (British), gsg (German), csl (Chinese) or fsl (French)."
            )

    @property
    def splits_table(self) -> Path | None:
        return Path(self.splits) if self.splits and self.splits not in ("hash", "official") else None

    def box(self) -> Box | None:
        if not self.crop or self.crop in ("auto", "none"):
            return None
        from sslsdata.video.crop import parse_box

        return parse_box(self.crop)


@dataclass(frozen=True, kw_only=True)
class BuildOptions(ReadingOptions):
    corpus: str = option(MISSING, choices=CORPORA, argument=True)
    root: Path = option(Path(), argument=True)
    labelled: bool = _remembered(False, "Caption times are the true times of the signing.")
    labels: str = _remembered("vba:0.2", "Boundary labels: sba, fba:K or vba:BETA.", metavar="SCHEME")
    grouping: str = _remembered("run", "Which clips form a piece.", choices=("run", "date", "broadcast", "paper"))
    max_seconds: float = _remembered(120.0, "The longest piece.", least=1)

    def check(self) -> None:
        from sslsdata.alignment.labels import LabelScheme

        super().check()
        LabelScheme.parse(self.labels)
        if self.splits == "official" and not CORPORA[self.corpus].has_tables:
            raise UsageError("--splits official does not apply to folder. Give your own with --splits TABLE.")

    def own_files(self) -> set[Path]:
        """The tables and lists that were named, which are no captions though they lie among the videos."""
        return {path for path in (self.splits_table, self.provenance, *self.exclude) if path}
