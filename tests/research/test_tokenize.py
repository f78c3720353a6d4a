"""tokenize-signs, and the exports of its tokens. Each feature row holds its own frame's number."""

import io
import json
import shutil

import numpy as np
import pympi
import pytest
import webdataset

import sslsdata as api
from sslsdata.records import to_frames
from sslsdata.store import shards
from tests.corpus.miniatures import write_phoenix_table, write_table
from tests.exports.corpus import FIRST, FRAMES, build_workspace, change_pairs, export
from tests.numbered_videos import write_numbered_video
from tests.running import add_video, cut, rows, sslsdata, write_lines

TAGS = np.array(list("2111122110" + "0" * 14 + "211111" + "2111111111" * 3), int)
# In each video, the pairs have the frames 0 to 30, 30 to 33 and 33 to 60.
EDGES = [[0, 5, 9, 19, 24, 30], [30, 33], [33, 40, 50, 60]]
SIGNS = [(0, 5), (5, 9), (24, 30), (30, 40), (40, 50), (50, 60)]


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    work = build_workspace(tmp_path_factory.mktemp("template"))
    change_pairs(work, start=[0, 1.2, 1.32] * 3, end=[1.2, 1.32, 2.4] * 3)
    return work


@pytest.fixture
def work(template, tmp_path):
    return shutil.copytree(template, tmp_path / "work")


@pytest.fixture
def tags(tmp_path):
    for video in FIRST:
        save(tmp_path / "tags", video, TAGS)
    return tmp_path / "tags"


def save(folder, name, array):
    path = folder / f"{name}.npy"
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(path, array)


def tokenize(work, *options, status=0):
    return sslsdata("tokenize-signs", "-w", work, "--workers", 1, "--examples", 0, *options, status=status)


def edges_of(work):
    """For each pair in order. Each segment must begin where the last one ended."""
    edges = {pair["id"]: [to_frames(pair["start"])] for pair in rows(work)}
    for sign in rows(work, "signs"):
        assert to_frames(sign["start"]) == edges[sign["pair_id"]][-1]
        edges[sign["pair_id"]].append(to_frames(sign["end"]))
    return list(edges.values())


def wanted_tokens(work):
    return {
        pair["id"]: (FIRST[pair["video"]] + (np.add(edges[:-1], edges[1:]) - 1) / 2).tolist()
        for pair, edges in zip(rows(work), edges_of(work), strict=True)
    }


def samples_in(folder):
    return list(webdataset.WebDataset(sorted(map(str, folder.glob("*.tar"))), shardshuffle=False))


def tokens_in(folder):
    found = [(sample["__key__"], np.load(io.BytesIO(sample["npy"]))[:, 0].tolist()) for sample in samples_in(folder)]
    assert len(found) == len(dict(found))
    return dict(found)


def test_tags_give_segments_tokens_and_table_two(work, tags):
    output = tokenize(work, "--tags", tags)

    assert edges_of(work) == EDGES * 3
    assert [sign["fallback"] for sign in rows(work, "signs")[:5]] == [False, False, True, True, False]
    assert tokens_in(work / "tokens") == wanted_tokens(work)
    table = [line.split() for line in output.splitlines() if line.startswith(("train", "dev", "test"))]
    assert table == [[split, "3", "20.0", "3.0", "0.150", "22.2%"] for split in ("train", "dev", "test")]


def test_only_what_changed_is_made_again(work, tags):
    tokenize(work, "--tags", tags)
    assert "0 anew" in tokenize(work, "--tags", tags)
    assert "3 anew" in tokenize(work, "--tags", tags, "--fallback-frames", 15)
    assert edges_of(work)[0] == [0, 5, 24, 30]
    assert tokens_in(work / "tokens") == wanted_tokens(work)


def test_a_table_and_elan_files_give_the_same(work, tmp_path):
    lines = [
        [f"{video.upper()}.mp4", f"{start / 25}".replace(".", ","), end / 25] for video in FIRST for start, end in SIGNS
    ]
    table = write_table(
        tmp_path / "signs.csv", [["Video", "Start", "End"], *lines[::-1], ["other", 0, 1]], delimiter=";"
    )
    assert "such as other" in tokenize(work, "--tags", table)
    assert edges_of(work) == EDGES * 3

    assert "tier SIGN" in export("elan", tmp_path / "elan", work)
    document = pympi.Elan.Eaf(tmp_path / "elan/train station.eaf")
    starts = [start // 40 for start, _, _ in document.get_annotation_data_for_tier("SIGN")]
    assert starts == [edge for edges in EDGES for edge in edges[:-1]]
    assert "built-in rule" in tokenize(work)
    assert edges_of(work) != EDGES * 3
    tokenize(work, "--tags", tmp_path / "elan")
    assert edges_of(work) == EDGES * 3
    assert "no tier 'Gloss'" in tokenize(work, "--tags", tmp_path / "elan", "--tier", "Gloss", status=1)


def test_tags_named_after_pairs_in_any_folder(work, tmp_path):
    for pair in rows(work):
        save(
            tmp_path / "tags" / pair["split"], pair["id"], TAGS[None, to_frames(pair["start"]) : to_frames(pair["end"])]
        )
    tokenize(work, "--tags", tmp_path / "tags")
    assert edges_of(work) == EDGES * 3


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (TAGS[:-1], "train station.npy has 59 tags, but there are 60 frames"),
        (TAGS + 1, "train station.npy holds 3 at frame 0"),
        (np.full(FRAMES, np.nan), "holds nan"),
        (np.eye(3)[TAGS], "shape (60, 3)"),
        (np.array(["B"] * FRAMES), "not one tag for each frame"),
        (np.array([{}]), "not a whole .npy array"),
        (None, "has no tags for it"),
    ],
)
def test_bad_tags_are_rejected_by_name(work, tags, tmp_path, array, message):
    tokenize(work)
    (tags / "train station.npy").unlink() if array is None else save(tags, "train station", array)

    assert message in tokenize(work, "--tags", tags, status=1)
    assert [row["video"] for row in rows(work, "rejected")] == ["train station"]
    assert "train station (3 sentences): it has no tokens" in export(
        "webdataset", tmp_path / "out", work, "--tokens", status=1
    )
    assert len(tokens_in(tmp_path / "out")) == 6


@pytest.mark.parametrize(("row", "message"), [((200, 800), "go on to 800 s"), ((2, 1), "line 2"), (("x", 1), "line 2")])
def test_a_run_that_gives_nothing_loses_nothing(work, tags, tmp_path, row, message):
    tokenize(work, "--tags", tags)
    table = write_table(tmp_path / "signs.tsv", [["video", "start", "end"], ["train station", *row]])

    assert message in tokenize(work, "--tags", table, status=1)
    assert edges_of(work) == EDGES * 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--fallback-frames", 0), "at least 1"),
        (("--tags", "absent"), "does not exist"),
        (("--tags", "a", "--tagger", "b"), "Give one"),
        (("--tagger", "absent"), "not an sslsdata sign tagger"),
    ],
)
def test_wrong_calls(template, options, message):
    assert message in tokenize(template, *options, status=2)


def test_a_row_without_its_video_is_not_dropped(template, tmp_path):
    table = write_table(tmp_path / "signs.tsv", [["video", "start", "end"], ["train station", 0, 1], ["", 1, 2]])
    assert "line 3 has times but no video" in tokenize(template, "--tags", table, status=2)


def test_exports_and_the_dataset_give_the_tokens(work, tags, tmp_path):
    tokenize(work, "--tags", tags)
    export("webdataset", tmp_path / "shards", work, "--tokens", "--no-clips")
    export("fairseq", tmp_path / "fairseq", work, "--tokens")

    wanted = wanted_tokens(work)
    assert tokens_in(tmp_path / "shards") == wanted
    assert [0, 7, 17, 27] in [json.loads(sample["json"])["sign_edges"] for sample in samples_in(tmp_path / "shards")]
    assert {path.stem: np.load(path)[:, 0].tolist() for path in (tmp_path / "fairseq").rglob("*.npy")} == wanted
    assert {item["id"]: item["tokens"][:, 0].tolist() for item in api.PairDataset(work, source="tokens")} == wanted


def stop_while_writing(work, monkeypatch):
    def stop(folder, samples):
        raise KeyboardInterrupt

    monkeypatch.setattr(shards, "write_shards", stop)
    tokenize(work, "--fallback-frames", 2, status=1)


@pytest.mark.parametrize(
    "change",
    [
        lambda work, _: change_pairs(work, end=[1.2, 1.32, 2.36] * 3),
        lambda work, _: sslsdata("extract-features", "--backbone", "motion", "-w", work, "--workers", 1),
        stop_while_writing,
    ],
)
def test_stale_tokens_are_never_exported(work, tags, tmp_path, monkeypatch, change):
    tokenize(work, "--tags", tags)
    change(work, monkeypatch)

    for kind in ("fairseq", "elan"):
        assert "tokenize-signs" in export(kind, tmp_path / "out", work, "--tokens", status=2)
    export("elan", tmp_path / "out", work)
    assert "SIGN" not in pympi.Elan.Eaf(tmp_path / "out/train station.eaf").tiers
    with pytest.raises(api.SslsdataError, match="tokenize-signs"):
        api.PairDataset(work, source="tokens")


def test_with_nothing_but_pairs_it_makes_features_and_names_the_rule(tmp_path):
    add_video(tmp_path / "videos", "a", frames=61)
    cut(tmp_path / "videos", work := tmp_path / "work", "--decoder", "proportional", "--no-clips")
    output = tokenize(work)

    assert "built-in rule" in output
    assert "extract-features" in output
    assert [edges[-1] for edges in edges_of(work)] == [to_frames(pair["end"]) for pair in rows(work)]


def test_tags_at_the_videos_own_rate_lose_no_sign(tmp_path):
    write_numbered_video(tmp_path / "videos/a.mp4", 100, rate=50)
    write_lines(tmp_path / "videos", "a", ["One."])
    cut(tmp_path / "videos", work := tmp_path / "work", "--decoder", "proportional", "--no-clips")
    save(tmp_path / "tags", "a", np.where(np.isin(np.arange(100), [0, 20, 41, 81]), 2, 1))
    tokenize(work, "--tags", tmp_path / "tags")

    assert edges_of(work) == [[0, 10, 21, 41, 50]]


def test_tags_of_grouped_clips_are_laid_end_to_end(tmp_path):
    names = [f"01April_2010_Thursday_heute-{number}" for number in (10, 11)]
    write_phoenix_table(tmp_path / "phoenix", "train", names)
    for name, begin in zip(names, (5, 12), strict=True):
        save(tmp_path / "features", name, np.ones((20, 2)))
        save(tmp_path / "tags", name, np.where(np.arange(20) == begin, 2, 1))
    work = tmp_path / "work"
    sslsdata(
        "build-benchmark",
        "phoenix",
        tmp_path / "phoenix",
        "--features",
        tmp_path / "features",
        "-w",
        work,
        "--workers",
        1,
    )
    cut(None, work, "--decoder", "proportional")
    tokenize(work, "--tags", tmp_path / "tags")

    assert edges_of(work) == [[0, 5, 20], [20, 32, 40]]
    (tmp_path / "tags" / f"{names[1]}.npy").unlink()
    assert "has no tags for it" in tokenize(work, "--tags", tmp_path / "tags", status=1)
    tokenize(work, "--tags", write_table(tmp_path / "signs.tsv", [["video", "start", "end"], [names[0], 0.2, 0.8]]))
    assert edges_of(work) == [[0, 5, 20], [20, 30, 40]]
