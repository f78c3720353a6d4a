"""Reads a user's video dictionary into a vector for each clip."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np

from sslsdata.corpus.captions.tables import NoHeaderError, read_table
from sslsdata.corpus.folder.files import VideoNames, is_video, list_files, without_suffix
from sslsdata.corpus.footage.lists import corpus_options
from sslsdata.errors import BadFileError, UsageError, blaming
from sslsdata.features.imported import FeatureClock, measure_features, read_landmarks
from sslsdata.features.landmarks import USUAL_STRIDE
from sslsdata.features.pose import hands_of, pose_features
from sslsdata.features.pose_finder import reduced, require_networks
from sslsdata.features.quick_poses import track_quickly
from sslsdata.features.spotter import Encoder, signing_part
from sslsdata.features.weights import cache_folder
from sslsdata.messages import Outcome, counted
from sslsdata.records import FRAMES_PER_SECOND, Clip, File, Span
from sslsdata.runner.run import run_tasks
from sslsdata.runner.workers import Device, Failure, Workers
from sslsdata.store.cache import ArrayFiles
from sslsdata.store.features import is_pose
from sslsdata.store.keys import key_of
from sslsdata.store.sources import current_digest
from sslsdata.store.workspace import Workspace
from sslsdata.video.read import read_frames
from sslsdata.video.timeline import load_timeline

# Raise this when the same clip gives other hands.
_VERSION = 1
_VARIANT = re.compile(r"(?<=\S)[-_ ]+\(?\d+\)?$")
_BETWEEN_WORDS = re.compile(r"\s*[;,/|，、；،]\s*")
_COLUMNS = {
    "file": ["file", "video", "path", "filename"],
    "word": ["word", "words", "translation", "translations", "gloss"],
}
_LONGEST_CLIP_SECONDS = 60
_LEAST_STEPS_WITH_HANDS = 2


@dataclass(frozen=True)
class Dictionary:
    """A unit vector for each of `words`, which may repeat. Those of empty words only compete with the others."""

    words: tuple[str, ...]
    vectors: np.ndarray


def read_dictionary(
    workspace: Workspace, source: Path, encoder: Encoder, workers: Workers
) -> tuple[Dictionary, str, Outcome]:
    """Return the dictionary, its digest, and the clips that were skipped.

    Each clip's hands and vector are kept in the user's cache, so that every workspace finds them.
    """
    with blaming(f"--spotter {source}"):
        words = _words_by_file(source, corpus_options(workspace).decoding["language"])
    skipped = {path: "there is no such file" for path in words if not path.is_file()}
    files = [File(path, current_digest(workspace, path)) for path in words if path not in skipped]
    store, keys = ArrayFiles(cache_folder() / "signs"), {file: key_of("sign", _VERSION, file) for file in files}
    signs = {file: store.read(key) for file, key in keys.items()}
    missing = [file for file in files if not signs[file]]
    if not all(is_pose(file.path) for file in missing):
        require_networks()
    for file, found in run_tasks(_read_hands, missing, workers, "Reading the dictionary"):
        if isinstance(found, Failure):
            skipped[file.path] = found.reason
        else:
            store.write(keys[file], sign := {"hands": found})
            signs[file] = sign
    usable = []
    for file, stored in signs.items():
        if stored and np.isfinite(stored["hands"][:, :, 0, 0]).any(axis=1).sum() < _LEAST_STEPS_WITH_HANDS:
            skipped[file.path] = "no hand is seen in it"
        elif stored:
            if encoder.digest not in stored:
                stored[encoder.digest] = _vector(encoder, stored["hands"].astype(np.float32))
                store.write(keys[file], stored)
            usable += [(word, file, stored[encoder.digest]) for word in words[file.path]]
    lines = [f"  {path.name}: {reason}" for path, reason in sorted(skipped.items())]
    if not usable:
        raise UsageError("\n".join([f"--spotter {source} has no video or .pose file that shows a sign.", *lines[:5]]))
    names, used, vectors = zip(*usable, strict=True)
    notes = (f"Skipped {counted(len(lines), 'clip')} of the dictionary {source.name}:", *lines[:20]) if lines else ()
    dictionary = Dictionary(names, encoder.centred(np.array(vectors), np.array(vectors)))
    return dictionary, key_of("dictionary", _VERSION, names, used), Outcome(notes)


def _words_by_file(source: Path, language: str | None) -> Mapping[Path, list[str]]:
    """A clip is named for its word, or lies in a folder that is, unless a table gives its words."""
    folder = source if source.is_dir() else source.parent
    files, listed = list_files(folder), defaultdict[Path, list[str]](list)
    clips = {name: path for name, path in files.items() if is_video(name) or is_pose(path)}
    by_name = {without_suffix(name): path for name, path in clips.items()}
    names = VideoNames(by_name, folder)
    tables = [
        path for name, path in files.items() if "/" not in name and path.suffix.lower() in (".csv", ".tsv", ".xlsx")
    ]
    for table in tables if source.is_dir() else [source]:
        try:
            rows = read_table(table, required=_COLUMNS, language=language)
        except NoHeaderError:
            # Beside clips that are named for their words, a table may be about anything.
            if source.is_dir() and len({_word_in(name) for name in clips}) > 1:
                continue
            raise
        for row in rows:
            match = names.match(name := row["file"].replace("\\", "/"), any_folder=True)
            path = by_name[match.videos[0]] if match and len(match.videos) == 1 and name not in clips else folder / name
            listed[path] += filter(None, _BETWEEN_WORDS.split(row["word"]))
    return {path: [_word_in(name)] for name, path in clips.items() if source.is_dir()} | listed


def _word_in(name: str) -> str:
    return _VARIANT.sub("", PurePosixPath(name).parent.name or without_suffix(name))


def _read_hands(file: File, device: Device) -> np.ndarray:
    has_video = not is_pose(file.path)
    frames = load_timeline(file.path).frames if has_video else measure_features(file.path, FeatureClock())[0]
    if frames > _LONGEST_CLIP_SECONDS * FRAMES_PER_SECOND:
        raise BadFileError(f"it is longer than {_LONGEST_CLIP_SECONDS} s, so it is not of one sign")
    clips = [Clip(file.path.name, Span(0, frames), *((file, None) if has_video else (None, file)))]
    if has_video:
        pixels = read_frames(clips, size=reduced, pixel_format="rgb24", every=USUAL_STRIDE)
        landmarks = np.array(list(track_quickly(pixels, face=False)))
    else:
        landmarks = read_landmarks(clips, USUAL_STRIDE)
    return hands_of(pose_features(landmarks, USUAL_STRIDE)).astype(np.float16)


def _vector(encoder: Encoder, hands: np.ndarray) -> np.ndarray:
    """Return the mean vector of the sign, at its own speed and at twice that, as in a sentence."""
    hands = hands[signing_part(hands, rate=FRAMES_PER_SECOND / USUAL_STRIDE)]
    return np.mean([encoder.encode(hands[::step]).mean(axis=0) for step in (1, 2)], axis=0)
