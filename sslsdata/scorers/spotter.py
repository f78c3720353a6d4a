"""The spotter: finds the captions' words in the signing, by comparing the encoder's vectors with a dictionary's."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from sslsdata.alignment.content import Words
from sslsdata.alignment.evidence import Evidence, Source, content_evidence
from sslsdata.errors import BadFileError, UsageError
from sslsdata.features.landmarks import USUAL_STRIDE
from sslsdata.features.pose import hands_of
from sslsdata.features.spotter import SHIPPED, Encoder, load_encoder
from sslsdata.features.tracking import QUICK_POSES
from sslsdata.messages import Outcome
from sslsdata.records import Piece
from sslsdata.runner.workers import Device, Workers
from sslsdata.scorers.dictionary import Dictionary, read_dictionary
from sslsdata.scorers.scorer import EvidenceOptions, Scorer
from sslsdata.scorers.vocabulary import Vocabulary, language_of, lemmas_of
from sslsdata.store.cache import Cache
from sslsdata.store.keys import key_of
from sslsdata.store.shards import Entry
from sslsdata.store.workspace import Workspace

# Raise this when the same poses give other words.
_VERSION = 1
_LOGIT_SCALE = 14
# Two minutes are normalised together, which takes out the signer's own look and the words that always seem likely.
_BLOCK_STEPS = 1500
_POOLED_STEPS = 2
_USUAL_WEIGHT = 1.5
_FEW_WORDS = 0.2


def spot(
    encoder: Encoder, dictionary: Dictionary, poses: np.ndarray, texts: Sequence[str], language: str | None
) -> Words:
    """Return where the words of `texts` may be signed. `poses` has a row of pose features for each step."""
    vocabulary = _vocabulary(dictionary.words, language)
    found = [vocabulary.find(text) for text in texts]
    wanted = np.unique([number for each in found for number in each]).astype(int)
    variants = np.flatnonzero(np.isin(vocabulary.numbers, wanted))
    # It sums the variants of each wanted word.
    owners = (np.array(vocabulary.numbers)[variants, None] == wanted).astype(np.float32)
    steps, cells, ratios = -(-len(poses) // _POOLED_STEPS), [], []
    for block in np.array_split(np.arange(steps), -(-len(poses) // _BLOCK_STEPS)):
        hands = hands_of(poses[block[0] * _POOLED_STEPS : (block[-1] + 1) * _POOLED_STEPS])
        vectors, is_seen = encoder.encode(hands), np.isfinite(hands[:, :, 0, 0]).any(axis=1)
        likelihoods = np.exp(_LOGIT_SCALE * encoder.centred(vectors, vectors[is_seen]) @ dictionary.vectors.T)
        chances = likelihoods[:, variants] @ owners * (is_seen / likelihoods.sum(axis=1))[:, None]
        chances = np.add.reduceat(chances, np.arange(0, len(chances), _POOLED_STEPS)) / _POOLED_STEPS
        chances /= chances.mean(axis=0) + 1 / len(dictionary.words)
        step, word = np.nonzero(chances > 1)
        cells.append(wanted[word] * steps + block[step])
        ratios.append(chances[step, word])
    return Words.of(USUAL_STRIDE * _POOLED_STEPS, steps, np.concatenate(cells), np.concatenate(ratios), found)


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
        words = spot(load_encoder(self.encoder), self.dictionary, features.mapped(), piece.texts, language)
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
        dictionary, digest, skipped = read_dictionary(workspace, folder, encoder, workers)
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
        doubt="Either its dictionary is of another sign language, or the captions are not those of the videos."
        + " It may also hold too few of their words." * (share < _FEW_WORDS),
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
