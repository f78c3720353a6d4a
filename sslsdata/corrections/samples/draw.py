"""Draws a simple random sample, and shares it among reviewers."""

import secrets
from collections.abc import Sequence

import numpy as np

from sslsdata.corrections.samples.options import SampleOptions
from sslsdata.corrections.samples.storage import Drawn, Sample
from sslsdata.corrections.transcripts import transcripts_of
from sslsdata.errors import UsageError
from sslsdata.records import Pair, Piece
from sslsdata.segmentation.thresholds import steps_of
from sslsdata.store.keys import key_of
from sslsdata.store.pairs import Provenance

# The share of the pairs that a second reviewer also gets, so that agreement can be measured.
_SHARED = 0.15


def draw_sample(
    pairs: Sequence[Pair], pieces: Sequence[Piece], provenance: Provenance, options: SampleOptions, number: int
) -> Sample:
    """Pairs that were reviewed already need no estimate. The order is random too, so any first part is a sample."""
    threshold = max(options.min_confidence or 0, provenance.min_confidence or 0)
    if threshold and all(pair.confidence is None for pair in pairs):
        raise UsageError("These pairs have no confidence, so leave --min-confidence out.")
    eligible = [pair for pair in pairs if pair.text and not pair.corrected and (pair.confidence or 0) >= threshold]
    if not eligible:
        sure = f" and a confidence of {threshold:g} or more" if threshold else ""
        raise UsageError(f"There is nothing to draw: no unreviewed pair has a caption{sure}.")
    seed = secrets.randbits(32) if options.seed is None else options.seed
    random = np.random.default_rng(seed)
    chosen = [eligible[at] for at in random.permutation(len(eligible))[: options.count]]
    keys, shares = caption_keys(pieces), _share_out(len(chosen), options.reviewers, random)
    drawn = tuple(
        Drawn(each.id, each.video, each.text, each.start, each.end, each.confidence, _raw(each), names, keys[each.id])
        for each, names in zip(chosen, shares, strict=True)
    )
    confidences = [raw for pair in eligible if (raw := _raw(pair)) is not None]
    return Sample(
        name=f"{number}-{key_of('sample', seed, drawn)[:6]}",
        seed=seed,
        population=len(eligible),
        steps=steps_of(confidences),
        min_confidence=threshold or None,
        floor=min(confidences) if threshold else 0.0,
        method=provenance.method,
        corpus_key=provenance.corpus_key,
        pairs=drawn,
    )


def caption_keys(pieces: Sequence[Piece]) -> dict[str, str]:
    """By pair id. Stored samples hold these, so the way to work them out must never change."""
    return {
        name: key_of("caption", transcript.recording, piece.sentences[position].text, piece.sentences[position].cue)
        for transcript in transcripts_of(pieces).values()
        for name, (piece, position) in zip(transcript.ids, transcript.homes, strict=True)
    }


def _raw(pair: Pair) -> float | None:
    return pair.confidence if pair.raw_confidence is None else pair.raw_confidence


def _share_out(count: int, reviewers: int, random: np.random.Generator) -> list[tuple[str, ...]]:
    """Shared pairs go to each two neighbouring reviewers in turn, and lie anywhere in their lists."""
    reviewers = min(reviewers, count)
    shares = [[at % reviewers] for at in range(count)]
    for turn in range(min(max(round(_SHARED * count), reviewers), count) if reviewers > 1 else 0):
        alone = [share for share in shares if share == [turn % reviewers]]
        alone[random.integers(len(alone))].append((turn + 1) % reviewers)
    return [tuple(f"reviewer-{number + 1}" for number in share) for share in shares]
