"""The options that say what a corpus is and how to read it, and the table of corpora."""

from dataclasses import MISSING, dataclass, replace
from pathlib import Path
from typing import Any

from sslsdata.errors import UsageError
from sslsdata.options import CAPTIONS, EVIDENCE, FOOTAGE, Options, declared, option
from sslsdata.records import Box

DEFAULT_SPEECH_MODEL = "openai/whisper-small"


@dataclass(frozen=True, kw_only=True)
class ChoiceOptions(Options):
    """Those that hold for true times too."""

    language: str | None = option(
        None, "Where there are several, take NAME.CODE.vtt and the like. en,ase is a list of choices.", metavar="CODE"
    )
    caption_format: str | None = option(
        None, "Where there are several, take this kind, such as srt.", metavar="SUFFIX", heading=CAPTIONS
    )
    tier: str | None = option(
        None, "The tier of ELAN files that holds the sentences. * is a wildcard.", metavar="NAME", heading=CAPTIONS
    )
    encoding: str | None = option(
        None, "Read all captions in this encoding, such as cp1251.", metavar="NAME", heading=CAPTIONS
    )

    def check(self) -> None:
        from sslsdata.corpus.captions.read import CAPTION_FORMATS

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
    captions: Path | None = option(None, "A folder of captions, or one table.  [default: beside the videos]")
    keep_cues: bool = option(False, "Keep each cue as a unit, instead of regrouping.", negatable=True, heading=CAPTIONS)
    uncaptioned: bool = option(False, "Also cut videos that have no captions.", negatable=True, heading=CAPTIONS)
    speech: bool = option(
        False, "Time the captions by the sound track, or take the text from it.", negatable=True, heading=EVIDENCE
    )
    speech_model: str | None = option(
        None,
        f"The Whisper model of --speech.  [default: {DEFAULT_SPEECH_MODEL}]",
        metavar="FOLDER|HUB_ID",
        heading=EVIDENCE,
    )

    def check(self) -> None:
        super().check()
        if self.speech_model and not self.speech:
            raise UsageError("--speech-model names the model that --speech uses. Add --speech")


@dataclass(frozen=True)
class CorpusKind:
    """`options` are those of BuildOptions that not every corpus takes.

    One that `has_tables` of its sentences can be counted without its videos, and a dry run gives it no `measure`.
    The other kind takes a `ReadTracks` too. `licence` is the one under which its makers publish it.
    """

    module: str
    options: tuple[str, ...]
    has_tables: bool = True
    licence: str | None = None


_CAPTIONS = tuple(each.name for each in declared(CaptionOptions))
CORPORA = {
    "phoenix": CorpusKind("benchmarks.phoenix", ("grouping",), licence="CC BY-NC-SA 3.0"),
    "how2sign": CorpusKind("benchmarks.how2sign", ("max_seconds",), licence="CC BY-NC 4.0"),
    "openasl": CorpusKind("benchmarks.openasl", ("max_seconds",), licence="CC BY-NC-ND 4.0"),
    "bobsl": CorpusKind("benchmarks.bobsl", ()),
    "folder": CorpusKind("folder.read", (*_CAPTIONS, "labelled"), has_tables=False),
}

# A workspace keeps these until they are given as `none`, since to forget one would let videos leak.
REMEMBERED = ("splits", "exclude", "provenance")
_NONE = "none"
_SPLIT_RULES = ("hash", "official", _NONE)


@dataclass(frozen=True, kw_only=True)
class ReadingOptions(CaptionOptions):
    """Those that `segment-corpus` takes too."""

    crop: str | None = option(
        None, "Find the signer, or give a box in fractions of the picture.", metavar="auto|none|X,Y,W,H"
    )
    splits: str | None = option(
        None,
        "The makers' splits, or a table of your own splits or groups.  [default: hash]",
        metavar="hash|official|TABLE",
        heading=FOOTAGE,
    )
    exclude: tuple[str, ...] = option(
        (),
        "Leave out these videos and their copies. It may be repeated, and is remembered until you give none.",
        metavar="IDS.txt|WORKSPACE",
        heading=FOOTAGE,
    )
    provenance: str | None = option(
        None, "A table of each video's id, URL, channel, date or licence.", metavar="TABLE", heading=FOOTAGE
    )

    def check(self) -> None:
        super().check()
        self.box()

    @property
    def splits_table(self) -> Path | None:
        return Path(self.splits) if self.splits and self.splits not in _SPLIT_RULES else None

    def box(self) -> Box | None:
        if not self.crop or self.crop in ("auto", "none"):
            return None
        from sslsdata.video.crop import parse_box

        return parse_box(self.crop)


@dataclass(frozen=True, kw_only=True)
class BuildOptions(ReadingOptions):
    corpus: str = option(MISSING, choices=CORPORA, argument=True)
    root: Path = option(Path(), argument=True)
    labelled: bool = option(False, "Caption times are the true times of the signing.")
    labels: str = option("vba:0.2", "Boundary labels: sba, fba:K or vba:BETA.", metavar="SCHEME")
    grouping: str = option("run", "Which clips form a piece.", choices=("run", "date", "broadcast", "paper"))
    max_seconds: float = option(120.0, "The longest piece.", least=1)
    features: Path | None = option(None, "A folder of .npy or .pose files to take in place of video.")
    feature_rate: float = option(25.0, "Frames a second of the features' video.", least=0.001)
    feature_stride: int = option(1, "Frames from one row of features to the next.", least=1)
    feature_window: int = option(1, "Frames that each row of features saw.", least=1)
    plain_poses: bool | None = option(
        None,
        "Take every point of a .pose file, and do not normalise by the shoulders.  [default: as the workspace has]",
        keyed=False,
    )

    def check(self) -> None:
        from sslsdata.alignment.labels import LabelScheme

        super().check()
        LabelScheme.parse(self.labels)
        if self.splits == "official" and not CORPORA[self.corpus].has_tables:
            raise UsageError("--splits official does not apply to folder. Give your own with --splits TABLE.")

    def following(self, before: "BuildOptions | None") -> "BuildOptions":
        """With what a workspace remembers of its last reading, and with absolute paths."""
        own, splits, exclude, provenance = self.absolute(), None, list[str](), None
        if before:
            splits, provenance = before.splits if before.splits_table else None, before.provenance
            exclude += before.exclude
        for path in own.exclude:
            exclude = [] if path == _NONE else [*exclude, path]
        splits, provenance = own.splits or splits, own.provenance or provenance
        return replace(
            own,
            splits=None if splits in ("hash", _NONE) else splits,
            exclude=tuple(dict.fromkeys(exclude)),
            provenance=None if provenance == _NONE else provenance,
        )

    def own_files(self) -> set[Path]:
        """The tables and lists that were named, which are no captions though they lie among the videos."""
        return {Path(path) for path in (self.splits_table, self.provenance, *self.exclude) if path}

    def absolute(self) -> "BuildOptions":
        paths: dict[str, Any] = {name: _absolute(path) for name, path in self.paths().items()}
        if self.speech_model and (folder := Path(self.speech_model).expanduser()).is_dir():
            paths["speech_model"] = str(folder.resolve())
        paths["splits"] = _absolute_text(self.splits) if self.splits and self.splits_table else self.splits
        paths["provenance"] = self.provenance and _absolute_text(self.provenance)
        return replace(self, exclude=tuple(map(_absolute_text, self.exclude)), **paths)


def _absolute_text(path: str) -> str:
    return path if path == _NONE else str(_absolute(Path(path).expanduser()))


def _absolute(path: Path) -> Path:
    # A linked video keeps its own name and the captions beside the link.
    return path.parent.resolve() / path.name if path.is_file() else path.resolve()
