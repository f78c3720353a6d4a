"""How much correcting the least confident fifth of the pairs helps the others, on real signing.

    PYTHONPATH=scripts python benchmarks/corrections_gain.py DATA

DATA is as for scripts/fit_builtin.py. Each recording is scored with weights that were fitted without it. The chosen
pairs are fixed at their true spans, as import-corrections fixes them, and only the other sentences are scored.
"""

import argparse
from itertools import pairwise
from pathlib import Path

import numpy as np
from fit_builtin import evidence_of, fit_motion
from fit_builtin_corpora import read_excerpts

from sslsdata.alignment.confidence import judge
from sslsdata.alignment.evidence import Source
from sslsdata.alignment.placement import proportional_spans
from sslsdata.alignment.trust import Trust
from sslsdata.records import Span
from sslsdata.scorers.motion import DEFAULT_WEIGHT, builtin_prior, unconfirmed_calibration

SHARE, RANDOM_DRAWS, RESAMPLES = 0.2, 10, 2000


def true_spans(excerpt, positions):
    """A reviewer cannot make two spans overlap, as a few true ones do."""
    fixed = {position: excerpt.spans[position] for position in sorted(positions)}
    for earlier, later in pairwise(list(fixed)):
        fixed[later] = Span(max(fixed[later].start, fixed[earlier].end), fixed[later].end)
    return fixed


def blind_between(excerpt, fixed):
    """The blind baseline, given the same corrections: it shares out each stretch between them."""
    count, frames = len(excerpt.spans), excerpt.frames
    spans = [fixed.get(position) for position in range(count)]
    for (first, left), (last, right) in pairwise([(-1, Span(0, 0)), *fixed.items(), (count, Span(frames, frames))]):
        if texts := excerpt.texts[first + 1 : last]:
            spans[first + 1 : last] = [s.shifted(left.end) for s in proportional_spans(texts, right.start - left.end)]
    return spans


def overlaps(excerpts, spans):
    return np.array(
        [
            span.iou(true) if span else 0.0
            for excerpt, own in zip(excerpts, spans, strict=True)
            for span, true in zip(own, excerpt.spans, strict=True)
        ]
    )


def figures(values):
    return np.array([100 * np.mean(values >= 0.5), 100 * np.mean(values >= 0.75), np.mean(values)])


def show(title, values, sign=""):
    print(f"  {title:<40}{values[0]:{sign}9.1f}{values[1]:{sign}9.1f}{values[2]:{sign}10.3f}")


def measure(excerpts, evidence, prior, *, cued):
    homes = [(number, position) for number, excerpt in enumerate(excerpts) for position in range(len(excerpt.spans))]
    recordings = np.array([excerpts[number].recording for number, _ in homes])

    def corrections(chosen):
        return [true_spans(e, [homes[at][1] for at in chosen if homes[at][0] == n]) for n, e in enumerate(excerpts)]

    def place(excerpt, curves, fixed):
        sources, cues = (
            [Source("motion", curves, DEFAULT_WEIGHT, prior)],
            excerpt.cues if cued else [None] * len(excerpt.texts),
        )
        return judge(sources, excerpt.texts, cues, fixed, Trust(), unconfirmed_calibration()).placements

    def cut(chosen):
        placed = [
            place(excerpt, curves, fixed)
            for excerpt, curves, fixed in zip(excerpts, evidence, corrections(chosen), strict=True)
        ]
        confidences = [each.confidence if each else np.inf for own in placed for each in own]
        return overlaps(excerpts, [[each and each.span for each in own] for own in placed]), confidences

    before, confidences = cut([])
    chosen = np.argsort(confidences, kind="stable")[: round(SHARE * len(homes))]
    rest = np.delete(np.arange(len(homes)), chosen)
    after = cut(chosen)[0]
    print(f"\n{'With' if cued else 'Without'} cues: {len(chosen)} corrected, and the other {len(rest)} scored")
    print(f"  {'':<40}  pair@50  pair@75  mean IoU")
    for title, fixed in (("blind", corrections([])), ("blind, with the corrections", corrections(chosen))):
        show(title, figures(overlaps(excerpts, map(blind_between, excerpts, fixed))[rest]))
    if cued:
        show("cues as given", figures(overlaps(excerpts, [excerpt.cues for excerpt in excerpts])[rest]))
    show("aligner", figures(before[rest]))
    show("aligner, with the corrections", figures(after[rest]))
    show("gain", figures(after[rest]) - figures(before[rest]), "+")

    random, groups = np.random.default_rng(0), [rest[recordings[rest] == name] for name in np.unique(recordings)]
    draws = (
        np.concatenate([groups[n] for n in random.integers(len(groups), size=len(groups))]) for _ in range(RESAMPLES)
    )
    gains = [figures(after[draw]) - figures(before[draw]) for draw in draws]
    for percentile in (2.5, 97.5):
        show(f"  {percentile} percentile, over recordings", np.percentile(gains, percentile, axis=0), "+")
    show("all sentences, before", figures(before))
    show("all sentences, after", figures(after))
    by_chance = [cut(random.permutation(len(homes))[: len(chosen)])[0] for _ in range(RANDOM_DRAWS)]
    show("all sentences, after a random fifth", figures(np.array(by_chance)))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    excerpts = read_excerpts(data / "excerpts")
    prior, recordings = builtin_prior(), {excerpt.recording for excerpt in excerpts}
    weights = {name: fit_motion([each for each in excerpts if each.recording != name], prior) for name in recordings}
    evidence = [evidence_of(excerpt, weights[excerpt.recording]) for excerpt in excerpts]
    measure(excerpts, evidence, prior, cued=False)
    with_cues = [(excerpt, curves) for excerpt, curves in zip(excerpts, evidence, strict=True) if excerpt.cues]
    measure(*zip(*with_cues, strict=True), prior, cued=True)


if __name__ == "__main__":
    main()
