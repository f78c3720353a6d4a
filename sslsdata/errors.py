"""The errors that users see, and the log of unexpected ones. Each message names the cause and the remedy."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import datetime
from enum import StrEnum
from importlib.util import find_spec
from pathlib import Path


class Cause(StrEnum):
    """Why something was left out. The value is the `code` column of rejected.parquet."""

    heading: str
    remedy: str

    def __new__(cls, code: str, heading: str = "", remedy: str = "") -> "Cause":
        member = str.__new__(cls, code)
        member._value_, member.heading, member.remedy = code, heading, remedy
        return member

    BAD_FILE = (
        "bad-file",
        "A file could not be used",
        "Mend the file that the reason names, and cut again. Only what has changed is done again.",
    )
    BAD_VIDEO = (
        "bad-video",
        "The video is damaged or incomplete",
        "Get a whole copy, or mend it as its reason says, and cut again.",
    )
    SOUND_ONLY = "sound-only", "The file has sound but no video", "Download it again, with its video track."
    BAD_ROW = (
        "bad-row",
        "A row of the corpus's table could not be used",
        "The published tables have a few such rows. If there are many, take the tables from the download again.",
    )
    BAD_FEATURES = (
        "bad-features",
        "The features are missing or do not fit the video",
        "Check the file that the reason names, --feature-rate and --feature-stride.",
    )
    NO_SPLIT = "no-split", "In none of the official splits", "To use it, leave --splits official out."
    NO_LABEL = "no-label", "Its times cannot be taken as true", "Correct its times, or leave --labelled out."
    SEVERAL_CAPTIONS = (
        "several-captions",
        "Several captions fit the video",
        "Choose with the option that the reason names, or remove all but one.",
    )
    OUTSIDE_SECTION = (
        "outside-section",
        "Not in the section that was downloaded",
        "Nothing needs doing, unless you want the rest of the video too.",
    )
    BAD_CAPTION = "bad-caption", "A caption could not be used", "If it is wanted, change the caption and cut again."
    NO_CAPTIONS = (
        "no-captions",
        "No captions were found",
        "Put a caption file of the same name beside the video, or name it with --captions. See also --language.",
    )
    NO_VIDEO = "no-video", "Captions without a video", "Add the video, or give the caption file the video's name."
    NOT_RELEASED = "not-released", "The video is not in the release", "Nothing needs doing."
    SOUND_TAG = "sound-tag", "A sound tag, not a sentence", "Nothing needs doing."
    EXCLUDED = "excluded", "Left out by --exclude", "Take the video off the list, or give --exclude none."
    GONE = "gone", "The video has gone", "Put it back and cut again, or run “sslsdata clean” to forget it."
    TOO_MUCH_TEXT = (
        "too-much-text",
        "More text than the video can hold",
        "The captions probably belong to another video, or to a longer one.",
    )
    OUTSIDE_VIDEO = (
        "outside-video",
        "The caption's time is outside the video",
        "Check that the video is whole, and that these are its captions.",
    )
    UNSIGNED = "unsigned", "No signing was found for the caption", "If it is signed, find it under Review and place it."
    NO_SIGNER = (
        "no-signer",
        "The video is still, black or frozen",
        "If the crop misses the signer, set --crop. If the caption is signed, find it under Review and place it.",
    )
    DECODER = "decoder", "The decoder could not place it", "Cut with --decoder align."
    LOW_CONFIDENCE = (
        "low-confidence",
        "Confidence below --min-confidence",
        "Cut again with a lower --min-confidence, or accept the good ones under Review, Without a pair.",
    )
    IN_REVIEW = (
        "rejected-in-review",
        "Rejected in review",
        "To restore one, find it under Review, press Delete, and import the saved file.",
    )
    CROWDED_OUT = (
        "crowded-out",
        "Crowded out by a corrected neighbour",
        "Under Review, place it or clear its neighbour's decision.",
    )
    WORKER_DIED = "worker-died", "A worker died", "Cut again, with fewer --workers if memory ran out."


class SslsdataError(Exception):
    """The run cannot go on. Exit status 1."""


class UsageError(SslsdataError):
    """The call is wrong: an option, a path or the order of commands. Exit status 2."""


class BadFileError(SslsdataError):
    """One input cannot be used. The message becomes a row of rejected.parquet, and the other inputs go on."""

    def __init__(self, message: str, code: Cause = Cause.BAD_FILE) -> None:
        super().__init__(message)
        self.code = code


class GpuError(SslsdataError):
    """A GPU is full or faulty. No input is to blame, and another GPU may do the work."""

    def __str__(self) -> str:
        return (
            f"The GPU failed: {self.args[0]}.\nEnd the other programs that use it, choose another with "
            "CUDA_VISIBLE_DEVICES, or use the CPU with --gpus 0. Finished work is kept."
        )


LOG_NAME = "sslsdata-errors.log"
# The log of the workspace that is locked, for the runner, which knows of no workspace.
current_log: ContextVar[Path | None] = ContextVar("current_log", default=None)


def keep_traceback(traceback: str, log: Path | None) -> str:
    """Gives the words that say where it went. Without a log that can be written, that is standard error."""
    if log:
        with suppress(OSError), log.open("a", encoding="utf-8", errors="backslashreplace") as file:
            print(f"== {datetime.now():%Y-%m-%d %H:%M:%S}", traceback, sep="\n", file=file, flush=True)
            return f"The traceback is in {log}"
    print(traceback, file=sys.stderr)
    return "The traceback went to standard error"


RETRY = "If a download broke off, run the same command again."


@contextmanager
def from_the_hub(failure: str) -> Iterator[None]:
    """The client lets through the errors of its HTTP and transfer libraries, which share no base class."""
    try:
        yield
    except (ModuleNotFoundError, SslsdataError):
        raise
    except Exception as error:
        raise UsageError(f"{failure} {RETRY}\n{error}") from error


@contextmanager
def blaming(place: str) -> Iterator[None]:
    """Makes a fault of what the user named into a wrong call, with the `place` of the fault in front."""
    try:
        yield
    except (BadFileError, UsageError) as error:
        raise UsageError(f"{place}: {error}") from None


EXTRAS = {
    **dict.fromkeys(("torch", "transformers", "safetensors", "tokenizers", "sacrebleu"), "models"),
    **dict.fromkeys(("pose_format", "ai_edge_litert"), "pose"),
    "silero_vad": "speech",
    "ray": "ray",
}


def missing_extra(module: str) -> UsageError:
    return UsageError(f'This needs {module}. In the sslsdata folder, run: pip install ".[{EXTRAS[module]}]"')


def require_extra(module: str) -> None:
    """Call it before work is handed out. In a worker, a missing module would only fail each video."""
    if not find_spec(module):
        raise missing_extra(module)
