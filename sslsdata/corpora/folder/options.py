"""Which of a folder's captions to read, and how."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sslsdata.errors import UsageError
from sslsdata.options import Options, option

DEFAULT_SPEECH_MODEL = "openai/whisper-small"


@dataclass(frozen=True, kw_only=True)
class ChoiceOptions(Options):
    """Those that hold for true times too."""

    language: str | None = option(
        None, "Where there are several, take NAME.CODE.vtt and the like. en,ase is a list of choices.", metavar="CODE"
    )
    caption_format: str | None = option(None, "Where there are several, take this kind, such as srt.", metavar="SUFFIX")
    tier: str | None = option(None, "The tier of ELAN files that holds the sentences. * is a wildcard.", metavar="NAME")
    encoding: str | None = option(None, "Read all captions in this encoding, such as cp1251.", metavar="NAME")

    def check(self) -> None:
        from sslsdata.captions.read import CAPTION_FORMATS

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
    keep_cues: bool = option(False, "Keep each cue as a unit, instead of regrouping.", negatable=True)
    uncaptioned: bool = option(False, "Also cut videos that have no captions.", negatable=True)
    speech: bool = option(False, "Time the captions by the sound track, or take the text from it.", negatable=True)
    speech_model: str | None = option(
        None, f"The Whisper model of --speech.  [default: {DEFAULT_SPEECH_MODEL}]", metavar="FOLDER|HUB_ID"
    )

    def check(self) -> None:
        super().check()
        if self.speech_model and not self.speech:
            raise UsageError("--speech-model names the model that --speech uses. Add --speech")
