from itertools import groupby
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sslsdata.records import FeatureSpec, Span
from sslsdata.research.signs import (
    holds_no_sign,
    in_sequence,
    rule_tags,
    segment_edges,
    sign_f1,
    sign_tokens,
    tags_of,
)

RUNS = st.lists(st.tuples(st.integers(0, 2), st.integers(1, 25)), min_size=1, max_size=10)
TAGS = RUNS.map(lambda runs: np.repeat(*zip(*runs, strict=True)))
SPANS = st.lists(st.builds(lambda start, length: Span(start, start + length), st.integers(0, 50), st.integers(1, 20)))


@pytest.mark.parametrize(
    ("tags", "edges"),
    [
        ("211211", [0, 3, 6]),
        ("222112", [0, 5, 6]),  # Of consecutive begin tags, the first counts.
        ("2100021", [0, 5, 7]),  # A sign keeps a transition of the fallback's length,
        ("21000021", [0, 2, 5, 6, 8]),  # but a longer one is divided.
        ("00211", [0, 2, 5]),
        ("2000011", [0, 1, 4, 5, 7]),
        ("21111111", [0, 8]),
        ("0000000", [0, 3, 6, 7]),
        ("1111111", [0, 7]),
        ("00", [0, 2]),
        ("2", [0, 1]),
    ],
)
def test_section_a_with_a_fallback_of_three(tags, edges):
    assert segment_edges(np.array(list(tags), int), 3).tolist() == edges


@given(TAGS, st.integers(1, 14))
def test_segments_tile_the_clip_and_are_cut_only_for_a_reason(tags, fallback):
    edges = segment_edges(tags, fallback)

    assert (edges[0], edges[-1]) == (0, len(tags))
    assert (np.diff(edges) > 0).all()
    wanted, position = {0, len(tags)}, 0
    for tag, run in groupby(tags):
        length = len(list(run))
        if tag == 2:
            wanted.add(position)
        if tag == 0 and length > fallback:
            wanted |= {*range(position, position + length, fallback), position + length}
        position += length
    assert set(edges.tolist()) == wanted
    assert (np.diff(edges)[holds_no_sign(tags, edges)] <= fallback).all()


@given(TAGS, st.integers(1, 14), st.sampled_from([np.float16, np.float32]))
def test_tokens_weighted_by_length_give_the_clips_mean(tags, fallback, dtype):
    features = (100 + np.random.default_rng(0).normal(size=(len(tags), 3))).astype(dtype)
    edges = segment_edges(tags, fallback)
    stored = SimpleNamespace(mapped=lambda: features, rows=len(features))
    tokens = sign_tokens(stored, FeatureSpec("imported", 3, 1, 0.0), edges)

    assert np.allclose(
        np.average(tokens, axis=0, weights=np.diff(edges)), features.mean(axis=0, dtype=float), atol=1e-4, rtol=0
    )
    assert np.allclose(tokens[-1], features[edges[-2] :].mean(axis=0, dtype=float))


def test_both_hands_glossing_one_sign_give_one_sign():
    glosses = [Span(0, 10), Span(1, 11), Span(20, 50), Span(30, 36)]
    assert in_sequence(glosses) == [Span(0, 11), Span(20, 30), Span(30, 36)]


@given(SPANS)
def test_signs_in_sequence_never_overlap(spans):
    signs = in_sequence(spans)
    tags = tags_of(signs, 70)

    assert all(sign.length > 0 for sign in signs)
    assert (tags > 0).sum() == sum(sign.length for sign in signs)
    assert (tags == 2).sum() == len(signs) <= len(spans)


def test_f1_counts_each_true_sign_once():
    # Of three segments, the first is right, and the other two share one sign.
    assert sign_f1([(np.array([0, 10, 15, 20]), [Span(0, 9), Span(10, 20)])]) == pytest.approx(80)


@pytest.mark.parametrize("scale", [1e-3, 1e3])
def test_the_rule_finds_changes_at_any_scale(scale):
    random = np.random.default_rng(0)
    features = np.repeat(random.normal(size=(4, 64)), [8, 15, 9, 12], axis=0) + 0.1 * random.normal(size=(44, 64))
    assert segment_edges(rule_tags(scale * features)).tolist() == [0, 8, 23, 32, 44]


@pytest.mark.parametrize(("frames", "edges"), [(1, [0, 1]), (3, [0, 3]), (50, [0, 25, 35, 45, 50])])
def test_the_rule_on_a_still_picture(frames, edges):
    assert segment_edges(rule_tags(np.ones((frames, 4)))).tolist() == edges
