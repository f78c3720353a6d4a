"""The spotter: finds the captions' words in the signing, by comparing the encoder's vectors with a dictionary's."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath

import numpy as np

from sslsdata.alignment.content import Words
from sslsdata.alignment.evidence import Evidence, Source, content_evidence
from sslsdata.corpus.captions.tables import NoHeaderError, read_table
from sslsdata.corpus.folder.files import is_video, list_files, without_suffix
from sslsdata.errors import BadFileError, UsageError
from sslsdata.features.imported import FeatureClock, measure_features, read_landmarks
from sslsdata.features.landmarks import USUAL_STRIDE
from sslsdata.features.pose import hands_of, pose_features
from sslsdata.features.pose_finder import reduced, require_networks
from sslsdata.features.quick_poses import QUICK_POSES, track_quickly
from sslsdata.features.spotter import SHIPPED, Encoder, load_encoder, signing_part, unit
from sslsdata.features.weights import cache_folder
from sslsdata.messages import Outcome, counted, track
from sslsdata.records import FRAMES_PER_SECOND, Clip, File, Piece, Span
from sslsdata.runner.run import run_tasks
from sslsdata.runner.workers import Device, Failure, Workers
from sslsdata.scorers.scorer import EvidenceOptions, Scorer
from sslsdata.scorers.vocabulary import Vocabulary, language_of, lemmas_of
from sslsdata.store.cache import ArrayFiles, Cache
from sslsdata.store.features import is_pose
from sslsdata.store.keys import key_of
from sslsdata.store.shards import Entry
from sslsdata.store.sources import current_digest
from sslsdata.store.workspace import Workspace
from sslsdata.video.read import read_frames
from sslsdata.video.timeline import load_timeline

# Raise this when the same poses give other words.
_VERSION = 1
_LOGIT_SCALE = 14
# Two minutes are normalised together, which takes out the signer's own look and the words that always seem likely.
_BLOCK_STEPS = 1500
# The encoder's mean output counts as this many steps of a video, or clips of a dictionary.
_PRIOR_COUNT = 30
_POOLED_STEPS = 2
_USUAL_WEIGHT = 1.5


@dataclass(frozen=True)
class Dictionary:
    """A unit vector for each of `words`, which may repeat. Those of empty words only compete with the others."""

    words: tuple[str, ...]
    vectors: np.ndarray


def spot(
    encoder: Encoder, dictionary: Dictionary, hands: np.ndarray, texts: Sequence[str], language: str | None
) -> Words:
    """Return where the words of `texts` may be signed. `hands` is as `hands_of` gives it."""
    vocabulary = _vocabulary(dictionary.words, language)
    found = [vocabulary.find(text) for text in texts]
    wanted = np.unique([number for each in found for number in each]).astype(int)
    variants = np.flatnonzero(np.isin(vocabulary.numbers, wanted))
    # It sums the variants of each wanted word.
    owners = (np.array(vocabulary.numbers)[variants, None] == wanted).astype(np.float32)
    steps, is_seen = -(-len(hands) // _POOLED_STEPS), np.isfinite(hands[:, :, 0, 0]).any(axis=1)
    cells, ratios, vectors = [], [], encoder.encode(hands)
    for block in np.array_split(np.arange(steps), -(-len(hands) // _BLOCK_STEPS)):
        rows = slice(block[0] * _POOLED_STEPS, (block[-1] + 1) * _POOLED_STEPS)
        centred = _centred(vectors[rows], vectors[rows][is_seen[rows]], encoder)
        likelihoods = np.exp(_LOGIT_SCALE * centred @ dictionary.vectors.T)
        chances = likelihoods[:, variants] @ owners * (is_seen[rows] / likelihoods.sum(axis=1))[:, None]
        chances = np.add.reduceat(chances, np.arange(0, len(chances), _POOLED_STEPS)) / _POOLED_STEPS
        chances /= chances.mean(axis=0) + 1 / len(dictionary.words)
        step, word = np.nonzero(chances > 1)
        cells.append(wanted[word] * steps + block[step])
        ratios.append(chances[step, word])
    return Words.of(USUAL_STRIDE * _POOLED_STEPS, steps, np.concatenate(cells), np.concatenate(ratios), found)


def _centred(vectors: np.ndarray, sample: np.ndarray, encoder: Encoder) -> np.ndarray:
    return unit(vectors - (sample.sum(axis=0) + _PRIOR_COUNT * encoder.arrays["mean"]) / (len(sample) + _PRIOR_COUNT))


_vocabulary = cache(Vocabulary)


@dataclass(frozen=True, kw_only=True)
class Spotter(Scorer):
    """`language` is that of the captions which do not name their own."""

    encoder: Path
    dictionary: Dictionary
    language: str | None

    def key(self, piece: Piece, features: Entry | None) -> str:
        return key_of(
            "spotter", self.digest, features and features.key, piece.texts, piece.origin.language or self.language
        )

    def score(self, piece: Piece, features: Entry | None, device: Device) -> Evidence:
        if not features:
            raise BadFileError("its poses could not be found")
        language = language_of((), piece.origin.language or self.language)
        words = spot(load_encoder(self.encoder), self.dictionary, hands_of(features.read()), piece.texts, language)
        return content_evidence(piece.frames, words)

    def as_source(self, evidence: Evidence) -> Source:
        return Source(self.name, evidence, _USUAL_WEIGHT, weight_spread=0.5)


def spotter(workspace: Workspace, options: EvidenceOptions, pieces: Sequence[Piece], workers: Workers) -> list[Scorer]:
    """A file of scripts/train_spotter.py takes the place of the shipped encoder, and gives its own words."""
    if not options.spotter:
        return []
    models, folders = check_spotters(options.spotter)
    encoder = load_encoder(model := next(iter(models), SHIPPED))
    words = [word * bool(models) for word in encoder.arrays["words"].tolist()]
    vectors, digests, notes = [encoder.arrays["vectors"]], [encoder.digest, f"with words: {bool(models)}"], Outcome()
    for folder in folders:
        dictionary, digest, skipped = read_dictionary(workspace, folder, model, workers)
        words, vectors, notes = [*words, *dictionary.words], [*vectors, dictionary.vectors], notes + skipped
        digests.append(digest)
    digest, texts = key_of("spotter", _VERSION, digests), [text for piece in pieces for text in piece.texts]
    sample, named = texts[:: -(-len(texts) // 2000) or 1], next((each.origin.language for each in pieces), None)

    def survey() -> tuple[str | None, float]:
        language = language_of(sample, named)
        held = {lemmas_of(word, language) for word in words}
        is_held = [(lemma,) in held for text in sample for lemma in lemmas_of(text, language)]
        return language, sum(is_held) / max(len(is_held), 1)

    language, share = Cache(workspace, "dictionaries").get(key_of("coverage", digest, sample, named), survey)
    kinds = ["ASL" if model == SHIPPED else "trained by the user"] * bool(models) + ["own dictionary"] * bool(folders)
    found = Spotter(
        name=f"spotter ({', '.join(kinds)})",
        digest=digest,
        features=QUICK_POSES,
        notes=notes + Outcome((f"The spotter's dictionary holds {share:.0%} of the captions' words.",)),
        doubt="Either its dictionary is of another sign language, or the captions are not those of the videos.",
        encoder=model,
        dictionary=Dictionary(tuple(words), np.concatenate(vectors)),
        language=language,
    )
    return [found]


def check_spotters(given: Sequence[str]) -> tuple[list[Path], list[Path]]:
    """Return the encoder's file, if one is named, and the dictionaries."""
    paths = [SHIPPED if name.lower() == "asl" else Path(name) for name in given]
    if absent := [path for path in paths if not path.exists()]:
        raise UsageError(f"--spotter {absent[0]} does not exist. Give asl, or a folder of videos named by their words.")
    if len(models := list({path for path in paths if path.suffix == ".npz"})) > 1:
        raise UsageError("--spotter takes any number of dictionaries, but only one trained spotter.")
    return models, [path for path in paths if path not in models]


_VARIANT = re.compile(r"(?<=\S)[-_ ]+\(?\d+\)?$")
_COLUMNS = {
    "file": ["file", "video", "path", "filename"],
    "word": ["word", "words", "translation", "translations", "gloss"],
}
_LONGEST_CLIP_SECONDS = 60
_LEAST_STEPS_WITH_HANDS = 2


def read_dictionary(
    workspace: Workspace, source: Path, model: Path, workers: Workers
) -> tuple[Dictionary, str, Outcome]:
    """Return a user's dictionary, its digest, and the clips that were skipped.

    A clip's hands are kept in the user's cache, so that every workspace finds them.
    """
    try:
        words = _words_by_file(source)
    except BadFileError as error:
        raise UsageError(f"--spotter {source}: {error}") from None
    skipped = {path: "there is no such file" for path in words if not path.is_file()}
    files = [File(path, current_digest(workspace, path)) for path in words if path not in skipped]
    store = ArrayFiles(cache_folder() / "signs")
    missing = [file for file in files if not store.has(_key(file))]
    if not all(is_pose(file.path) for file in missing):
        require_networks()
    for file, found in track(run_tasks(_read_hands, missing, workers), "Reading the dictionary", len(missing)):
        if isinstance(found, Failure):
            skipped[file.path] = found.reason
        else:
            store.write(_key(file), {"hands": found})
    files, encoder = [file for file in files if file.path not in skipped], load_encoder(model)
    digest, stored = (
        key_of("dictionary", encoder.digest, [(file, words[file.path]) for file in files]),
        ArrayFiles(workspace.root / "cache/dictionaries"),
    )
    if files and not (known := stored.read(digest)):
        known = {"vectors": np.array([_vector(encoder, store, file) for file in files])}
        stored.write(digest, known)
    vectors = {file.path: each for file, each in zip(files, known["vectors"] if files and known else (), strict=True)}
    skipped |= {path: "no hand is seen in it" for path, vector in vectors.items() if not vector.any()}
    lines = [f"  {path.name}: {reason}" for path, reason in sorted(skipped.items())]
    if not (usable := [(word, vectors[path]) for path in words if path not in skipped for word in words[path]]):
        raise UsageError("\n".join([f"--spotter {source} has no video or .pose file that shows a sign.", *lines[:5]]))
    rows = np.array([vector for _, vector in usable])
    notes = (f"Skipped {counted(len(lines), 'clip')} of the dictionary {source.name}:", *lines[:20]) if lines else ()
    return Dictionary(tuple(word for word, _ in usable), _centred(rows, rows, encoder)), digest, Outcome(notes)


def _words_by_file(source: Path) -> Mapping[Path, list[str]]:
    """A clip is named for its word, or lies in a folder that is, unless a table gives its words."""
    folder = source if source.is_dir() else source.parent
    files, listed = list_files(folder).files, defaultdict[Path, list[str]](list)
    clips = {name: path for name, path in files.items() if is_video(name) or is_pose(path)}
    spellings = {spelling.casefold(): path for name, path in clips.items() for spelling in (without_suffix(name), name)}
    tables = [
        path for name, path in files.items() if "/" not in name and path.suffix.lower() in (".csv", ".tsv", ".xlsx")
    ]
    for table in tables if source.is_dir() else [source]:
        try:
            rows = read_table(table, required=_COLUMNS)
        except NoHeaderError:
            if source.is_dir():
                continue
            raise
        for row in rows:
            name = row["file"].replace("\\", "/")
            listed[spellings.get(name.casefold(), folder / name)] += filter(
                None, re.split(r"\s*[;,/|]\s*", row["word"])
            )
    named = {
        path: [_VARIANT.sub("", PurePosixPath(name).parent.name or without_suffix(name))]
        for name, path in clips.items()
        if source.is_dir()
    }
    return named | listed


def _key(file: File) -> str:
    return key_of("sign", _VERSION, file)


def _read_hands(file: File, device: Device) -> np.ndarray:
    is_video = not is_pose(file.path)
    frames = load_timeline(file.path).frames if is_video else measure_features(file.path, FeatureClock())[0]
    if frames > _LONGEST_CLIP_SECONDS * FRAMES_PER_SECOND:
        raise BadFileError(f"it is longer than {_LONGEST_CLIP_SECONDS} s, so it is not of one sign")
    clips = [Clip(file.path.name, Span(0, frames), *((file, None) if is_video else (None, file)))]
    if is_video:
        pixels = read_frames(clips, size=reduced, pixel_format="rgb24", every=USUAL_STRIDE)
        landmarks = np.array(list(track_quickly(pixels, face=False)))
    else:
        landmarks = read_landmarks(clips, USUAL_STRIDE)
    return hands_of(pose_features(landmarks, USUAL_STRIDE)).astype(np.float16)


def _vector(encoder: Encoder, store: ArrayFiles, file: File) -> np.ndarray:
    """Return the clip's mean vector, at its own speed and at twice that, as in a sentence. It is 0 without hands."""
    hands = (store.read(_key(file)) or {"hands": _read_hands(file, Device("cpu", 1))})["hands"].astype(np.float32)
    if np.isfinite(hands[:, :, 0, 0]).any(axis=1).sum() < _LEAST_STEPS_WITH_HANDS:
        return 0 * encoder.arrays["mean"]
    hands = hands[signing_part(hands, rate=FRAMES_PER_SECOND / USUAL_STRIDE)]
    return np.mean([encoder.encode(hands[::step]).mean(axis=0) for step in (1, 2)], axis=0)
