"""Draws random samples of pairs, keeps them in sample.parquet, and finds the decisions that answer them."""

import json
import secrets
from collections.abc import Sequence
from dataclasses import MISSING, dataclass, replace
from statistics import fmean

import msgspec
import numpy as np
import pyarrow as pa

from sslsdata.alignment.metrics import Step, steps_of
from sslsdata.errors import UsageError
from sslsdata.options import Options, option
from sslsdata.records import Pair, Piece, Span, grouped
from sslsdata.store.corrections import Correction, Transcript, is_same, standing, transcripts_of
from sslsdata.store.keys import key_of
from sslsdata.store.pairs import Provenance
from sslsdata.store.parquet import metadata_of, open_table, schema_of, write_rows
from sslsdata.store.workspace import Workspace

FILE = "sample.parquet"
# The share of the pairs that a second reviewer also gets, so that agreement can be measured.
_SHARED = 0.15
_MOST_QUANTILES = 1000


@dataclass(frozen=True, kw_only=True)
class SampleOptions(Options):
    count: int = option(MISSING, argument=True, metavar="N", flag="N", least=1, most=10_000)
    reviewers: int = option(1, "Share the pairs among this many folders.", least=1, most=100, metavar="K")
    min_confidence: float | None = option(None, "Draw only from this confidence up.", least=0, most=1, metavar="P")
    least_confident: bool = option(
        False, "Take the least confident pairs, to have them corrected. It measures nothing."
    )
    context: float = option(15.0, "Seconds of footage on each side of a pair.", least=1, most=600, metavar="S")
    seed: int | None = option(None, "Makes the draw repeatable.  [default: a random one]", least=0, most=2**32)

    def check(self) -> None:
        if self.reviewers > self.count:
            raise UsageError(f"{self.reviewers} reviewers need at least as many pairs, and N is {self.count}.")


@dataclass(frozen=True)
class Drawn:
    """`caption_key` tells whether the corpus still holds this sentence, with the same cue and recording."""

    id: str
    video: str
    text: str
    start: float
    end: float
    confidence: float | None
    raw_confidence: float | None
    reviewers: tuple[str, ...]
    caption_key: str

    @property
    def span(self) -> Span:
        return Span.from_seconds(self.start, self.end)

    @property
    def alias(self) -> str:
        """Its id in a reviewer's folder, since a pair's own id may spell the video's name."""
        return key_of("alias", self.id)[:16]


@dataclass(frozen=True)
class Sample:
    """One draw from `population` unreviewed pairs. `steps` and `quantiles` divide those by their raw confidence.

    `floor` is the raw confidence below which none could be drawn. `method` and `corpus_key` are the cut's.
    """

    name: str
    seed: int
    population: int
    steps: tuple[Step, ...]
    min_confidence: float | None
    floor: float
    method: str
    corpus_key: str
    pairs: tuple[Drawn, ...]
    quantiles: tuple[float, ...] = ()
    is_random: bool = True

    def shares(self) -> dict[str, list[Drawn]]:
        """By reviewer, in the order of the draw."""
        reviewers = dict.fromkeys(name for pair in self.pairs for name in pair.reviewers[:1])
        return {name: [pair for pair in self.pairs if name in pair.reviewers] for name in reviewers}


def read_samples(workspace: Workspace) -> list[Sample]:
    """The oldest first."""
    if not (path := workspace.root / FILE).is_file():
        return []
    with open_table(path) as file:
        draws, rows = json.loads(metadata_of(file)["samples"]), file.read(use_threads=False).to_pylist()
    whole = [draw | {"pairs": [row for row in rows if row["sample"] == draw["name"]]} for draw in draws]
    return msgspec.convert(whole, list[Sample])


def write_samples(workspace: Workspace, samples: Sequence[Sample]) -> None:
    draws = msgspec.to_builtins(samples)
    rows = [row | {"sample": draw["name"]} for draw in draws for row in draw.pop("pairs")]
    write_rows(workspace.root / FILE, rows, schema_of(Drawn, sample=pa.string()), samples=json.dumps(draws))


@dataclass(frozen=True)
class Answer:
    pair: Drawn
    opinions: Sequence[Correction]

    @property
    def rightness(self) -> float:
        """A pair counts once however many judged it, and by half where two of them differ."""
        return fmean(is_same(self.pair.span, opinion.span) for opinion in self.opinions)


def answers_to(sample: Sample, log: Sequence[Correction]) -> list[Answer]:
    decisions = grouped((row.id, row) for row in log if row.sample == sample.name)
    return [Answer(pair, opinions) for pair in sample.pairs if (opinions := standing(decisions[pair.id]))]


def with_names(decisions: Sequence[Correction], samples: Sequence[Sample]) -> list[Correction]:
    """Gives the decisions from a reviewer's folder their videos' names and their pairs' ids."""
    drawn = {pair.alias: pair for sample in samples for pair in sample.pairs}
    return [replace(row, video=p.video, id=p.id) if (p := drawn.get(row.id or "")) else row for row in decisions]


def as_answers(decisions: list[Correction], samples: Sequence[Sample]) -> list[Correction]:
    """For a file that does not say how its pairs were chosen, such as a script's.

    It answers the last sample only where it judges a reviewer's whole share, since then no choice can have biased it.
    """
    judged = {row.id for row in decisions if row.verdict in ("accepted", "moved", "rejected")}
    shares = [{pair.id for pair in share} for sample in samples[-1:] for share in sample.shares().values()]
    answered = {name for share in shares if share <= judged for name in share}
    return [replace(row, sample=samples[-1].name) if row.id in answered else row for row in decisions]


def draw_sample(
    pairs: Sequence[Pair], pieces: Sequence[Piece], provenance: Provenance, options: SampleOptions, number: int
) -> Sample:
    """Draws each unreviewed sentence at most once, however many copies hold it. Any first part is a sample too."""
    threshold = max(options.min_confidence or 0, provenance.min_confidence or 0)
    if (threshold or options.least_confident) and all(pair.confidence is None for pair in pairs):
        raise UsageError("These pairs have no confidence, so leave --min-confidence and --least-confident out.")
    held = {(pair.video, pair.text) for pair in pairs}
    once = (pair for pair in pairs if (pair.duplicate_of, pair.text) not in held)
    eligible = [pair for pair in once if pair.text and not pair.corrected and (pair.confidence or 0) >= threshold]
    if not eligible:
        confident = f" and a confidence of {threshold:g} or more" if threshold else ""
        raise UsageError(f"There is nothing to draw: no unreviewed pair has a caption{confident}.")
    seed = secrets.randbits(32) if options.seed is None else options.seed
    random = np.random.default_rng(seed)
    order = random.permutation(len(eligible))
    if options.least_confident:
        order = np.argsort([pair.confidence or 0 for pair in eligible], kind="stable")
    chosen, transcripts, drawn = [eligible[at] for at in order[: options.count]], transcripts_of(pieces), []
    for pair, names in zip(chosen, _share_out(len(chosen), options.reviewers, random), strict=True):
        transcript = transcripts[pair.video]
        key = caption_key(transcript.recording, pair.text, transcript, transcript.places_by_id[pair.id])
        drawn.append(
            Drawn(pair.id, pair.video, pair.text, pair.start, pair.end, pair.confidence, _raw(pair), names, key)
        )
    confidences = sorted(raw for pair in eligible if (raw := _raw(pair)) is not None)
    return Sample(
        name=f"{number}-{key_of('sample', seed, drawn)[:6]}",
        seed=seed,
        population=len(eligible),
        steps=steps_of(confidences),
        min_confidence=threshold or None,
        floor=min(confidences) if threshold else 0.0,
        method=provenance.method,
        corpus_key=provenance.corpus_key,
        pairs=tuple(drawn),
        quantiles=tuple(confidences[:: len(confidences) // _MOST_QUANTILES + 1]),
        is_random=not options.least_confident,
    )


def caption_key(recording: str | None, text: str, transcript: Transcript, place: int) -> str:
    """Stored samples hold these, so the way to work them out must never change."""
    piece, position = transcript.homes[place]
    return key_of("caption", recording, text, piece.sentences[position].cue)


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
