"""Decisions, labels, splits and exclusions follow the footage, whatever happens to its files."""

import csv
import json
import os
import random
import shutil
from dataclasses import dataclass, replace

import numpy as np
import pytest

from sslsdata import cut_video, load_pairs
from sslsdata.alignment.verdicts import Verdict
from sslsdata.corpus import ingest
from sslsdata.corpus.footage.fingerprints import footage_key
from sslsdata.corpus.footage.leaks import SetAside, compare, leaking, pieces_to_train_on
from sslsdata.errors import UsageError
from sslsdata.runner.workers import Workers
from sslsdata.store.pairs import write_verdicts
from sslsdata.store.pieces import read_pieces
from sslsdata.store.workspace import Workspace
from sslsdata.video.timeline import load_timeline
from sslsdata.video.write import write_video
from tests.corpus.miniatures import how2sign_rows, write_how2sign_table
from tests.exports.corpus import change_pairs, export, files_in
from tests.footage import TEXTS, add_signer, pictures, rename
from tests.review.decisions import take_in
from tests.running import cut, rows, sslsdata, write_splits

QUICK = ("--decoder", "cues", "--no-clips")
STORY = [f"On day {day} the river rose above the old stone bridge." for day in ["one", "two", "three", "four", "five"]]


@pytest.fixture
def work(tmp_path):
    return tmp_path / "work"


def released(work, *options):
    """The rows of a release, and what the command said."""
    said = export("csv", work.parent / "out", work, "--overwrite", *options)
    with (work.parent / "out/pairs.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file)), said


def texts(work, *options):
    return sorted((row["split"], row["text"]) for row in released(work, *options)[0])


def decide(work, video, text, verdict, **times):
    decision = {"video": video, "text": text, "verdict": verdict, **times}
    (work / "r.json").write_text(json.dumps({"sslsdata": "review", "format_version": 1, "decisions": [decision]}))
    take_in(work, work / "r.json")


@dataclass
class Video:
    seed: int
    size: tuple[int, int] = (64, 48)
    last: str = "Bye."

    def write(self, folder, name):
        add_signer(folder, name, self.seed, size=self.size, texts=["Hello.", f"Seed {self.seed}.", self.last])


@pytest.mark.parametrize("seed", range(3))
def test_whatever_happens_to_the_files(tmp_path, work, seed):
    """Footage 0 is corrected and in test, 1 is excluded, and 2 is in train. A copy of 0 or 1 may turn up."""
    chance, folder = random.Random(seed), tmp_path / "v"
    present, away = {f"v{at}": Video(at) for at in range(3)} | {"again": Video(1, (48, 36))}, []
    for name, video in present.items():
        video.write(folder, name)
    add_signer(folder, "steady", 99, texts=["Seed 99."])
    (tmp_path / "withdrawn.txt").write_text("v1.mp4\n")
    table = write_splits(tmp_path, {"v0": "test", "v2": "train"})
    cut(folder, work, *QUICK, "--exclude", tmp_path / "withdrawn.txt", "--splits", table)
    cut(None, work, *QUICK, "--splits", "none")
    decide(work, "v0", "Hello.", "moved", start=0.2, end=1.0)
    named_v1 = {1}
    for step in range(10):
        name, new = chance.choice(sorted(present)), f"n{step}"
        action = chance.choice(["rename", "encode", "replace", "delete", "restore", "copy", "edit", "rerun"])
        if action in ("rename", "encode", "delete") and len(present) > 1:
            video = present.pop(name)
            rename(folder, name, ".away/" + new if action != "rename" else new)
            if action == "encode":
                video.size = chance.choice([(48, 36), (80, 60), (96, 72)])
                video.write(folder, new := chance.choice([name, new]))
            away.append((new, video)) if action == "delete" else present.update({new: video})
        elif action == "restore" and away:
            name, present[new] = away.pop()
            for path in folder.glob(f".away/{name}.*"):
                path.rename(folder / (new + path.suffix))
        elif action in ("replace", "copy"):
            name, video = (name, Video(10 + step)) if action == "replace" else (new, Video(step % 2, (56, 42)))
            named_v1 |= {video.seed} if name == "v1" else set()
            present[name] = video
            video.write(folder, name)
        elif action == "edit":
            (path := folder / f"{name}.tsv").write_text(path.read_text().replace("Bye", "Bye now"))
        elif action == "rerun":
            shutil.rmtree(work / "cache")
        cut(None, work, *QUICK)

        wanted = {name: video.seed for name, video in present.items() if video.seed not in named_v1} | {"steady": 99}
        pairs, exported = rows(work), released(work)[0]
        assert {pair["video"] for pair in pairs} == wanted.keys(), action
        assert {wanted[pair["video"]] for pair in pairs if pair["corrected"]} == {0} & {*wanted.values()}, action
        for footage, split in ((0, "test"), (2, "train")):
            assert {pair["split"] for pair in pairs if wanted[pair["video"]] == footage} <= {split}, action
        seeds = sorted(row["text"] for row in exported if row["text"].startswith("Seed"))
        assert seeds == sorted(f"Seed {each}." for each in set(wanted.values())), action


def test_labels_wait_on_other_frames(tmp_path, work):
    def labels(*options):
        sslsdata("build-benchmark", "folder", tmp_path / "v", "--labelled", *options, "-w", work, "--workers", 1)
        return [piece.is_labelled for piece in read_pieces(Workspace.at(work))]

    for seed, size, hold in ((0, (64, 48), True), (0, (48, 36), True), (1, (48, 36), False)):
        add_signer(tmp_path / "v", "a", seed, size=size)
        assert labels() == [hold]
    assert labels("--same-times") == labels() == [True]
    add_signer(tmp_path / "v", "camera 2", 2)
    assert labels() == [True, True]
    rename(tmp_path / "v", "a", ".away/a")
    add_signer(tmp_path / "v", "trimmed", 3)
    assert labels() == labels() == [True, False]


def test_a_stretch_or_a_run_of_captions_of_test_reaches_no_training(tmp_path, work):
    folder = tmp_path / "v"
    add_signer(folder, "test", 0, frames=300, texts=STORY)
    long = add_signer(folder, "long", 1, frames=450, texts=["Before.", "Shared.", "After."])
    framed = np.pad(pictures(0, 300, (48, 36))[100:250, :, ::-1], ((0, 0), (6, 6), (8, 8)))
    write_video(long, np.concatenate([pictures(1, 150), framed, pictures(2, 150)]))
    add_signer(folder, "retold", 3, frames=300, texts=["New.", *STORY])
    add_signer(folder, "own", 4, texts=STORY[:2])
    cut(
        folder,
        work,
        *QUICK,
        "--splits",
        write_splits(tmp_path, dict.fromkeys(("long", "retold", "own"), "train") | {"test": "test"}),
    )

    table, said = released(work, "--keep-duplicates")
    train = sorted(["Before.", "After.", "New.", *STORY[:2]])
    assert sorted(row["text"] for row in table if row["split"] == "train") == train
    assert sorted(load_pairs(work, split="train")["text"]) == train
    for told in (said, (tmp_path / "out/README.md").read_text()):
        assert "5 that repeat a long run of the captions of dev or test, 1 that repeat footage of dev or test" in told
    pieces, (line,) = pieces_to_train_on(workspace := Workspace.at(work))
    assert [piece.video for piece in pieces] == ["own", "test"] and "2 pieces" in line
    assert leaking(workspace, pieces, of=[each for each in read_pieces(workspace) if each.video == "long"]) == {"test"}


def test_another_crop_hides_no_copy(tmp_path, work):
    """The signer is in a corner, and something else moves beside them."""
    frames = np.concatenate([pictures(5, 200), pictures(0, 200)], axis=2)
    write_video(add_signer(tmp_path / "base", "a", 0, frames=200), frames)
    write_video(add_signer(tmp_path / "more", "b", 0, frames=200), frames[:, ::2, ::2])
    cut(tmp_path / "base", work, *QUICK, "--crop", "0.5,0,0.5,1", "--splits", write_splits(tmp_path, {"a": "test"}))
    cut(tmp_path / "more", tmp_path / "added", *QUICK)
    assert "source 2: 3 that repeat footage of dev or test" in released(work, "--add", tmp_path / "added")[1]
    cut(tmp_path / "base/a.mp4", work := tmp_path / "singly", *QUICK, "--crop", "0.5,0,0.5,1")
    table = write_splits(tmp_path, {"a": "test", "b": "train"})
    cut(tmp_path / "more/b.mp4", work, *QUICK, "--crop", "0,0,0.5,1", "--splits", table)
    assert texts(work) == sorted(("test", text) for text in TEXTS)


def test_an_id_alone_makes_no_copy(tmp_path, work):
    for seed, (folder, name) in enumerate([("base", "a"), ("base", "b"), ("more", "c")]):
        add_signer(tmp_path / folder, name, seed, id="shared", webpage_url="https://example.org")
    add_signer(tmp_path / "more", "Monday [interpreted]", 3, id="index-1", extractor="html5")
    add_signer(tmp_path / "more", "Tuesday [1080p_60fps]", 4)
    (tmp_path / "p.csv").write_text("id,video,licence\n1,Tuesday [1080p_60fps],CC0\n")
    cut(tmp_path / "base", work, *QUICK, "--splits", write_splits(tmp_path, {"a": "test"}))
    cut(tmp_path / "more", tmp_path / "added", *QUICK, "--provenance", tmp_path / "p.csv")
    table, _ = released(work, "--add", tmp_path / "added")
    assert len({row["id"] for row in table}) == 15
    assert {(row["source_id"], row["url"]) for row in table} == {("shared", "https://example.org"), ("", "")}


def test_an_exclusion_holds_until_it_is_withdrawn(tmp_path, monkeypatch):
    for name, seed in (("a", 0), ("b", 1), ("c", 2), ("uncaptioned", 3)):
        add_signer(tmp_path / "p/v", name, seed, texts=[name])
    (tmp_path / "p/v/uncaptioned.tsv").unlink()
    add_signer(tmp_path / "p/v", "again", 3, size=(48, 36))
    (tmp_path / "p/out.txt").write_text("a.mp4 - asked us to\nuncaptioned #so did she\ntpyo.mp4\n")
    monkeypatch.chdir(tmp_path / "p")
    assert "1 name in out.txt: 'tpyo.mp4'" in cut("v", "work", *QUICK, "--exclude", "out.txt")

    monkeypatch.chdir(top := (tmp_path / "p").rename(tmp_path / "q"))
    work = top / "work"
    (top / "out.txt").write_text("a\nuncaptioned\nb\n")
    assert [text for _, text in texts(work)] == ["c"]
    assert [piece.video for piece in pieces_to_train_on(Workspace.at(work))[0]] == ["c"]
    for path in (work / "workspace.json", top / "v/uncaptioned.mp4"):
        path.unlink()
    shutil.rmtree(work / "cache")
    cut("v", work, *QUICK)
    assert [text for _, text in texts(work)] == ["c"]

    (top / "out.txt").rename(top / "v/out.txt")
    cut(None, work, *QUICK, status=1)
    assert "does not exist" in export("srt", top / "srt", work, status=2)
    cut(None, work, *QUICK, "--exclude", "v/out.txt")
    assert len(texts(work)) == 1
    (top / "v/out.txt").unlink()
    cut(None, work, *QUICK, "--exclude", "none")
    assert len(texts(work)) == 6


def test_a_workspace_excludes_the_videos_that_it_has_lost(tmp_path, work):
    for folder, name, seed in (("base", "a", 0), ("base", "b", 1), ("v", "again", 0), ("v", "own", 2)):
        add_signer(tmp_path / folder, name, seed, size=(48, 36) if folder == "v" else (64, 48))
    cut(tmp_path / "base", tmp_path / "bench", *QUICK)
    rename(tmp_path / "base", "a", ".away/a")
    cut(None, tmp_path / "bench", *QUICK)
    cut(tmp_path / "v", work, *QUICK, "--exclude", tmp_path / "bench")
    assert {pair["video"] for pair in rows(work)} == {"own"}


def test_copies_are_merged_by_sentence(tmp_path, work):
    add_signer(tmp_path / "v", "large", 0, size=(96, 72), texts=TEXTS[:1])
    add_signer(tmp_path / "v", "small", 0, texts=[TEXTS[0].upper(), *TEXTS[1:]], license="by-sa")
    add_signer(tmp_path / "v", "tiny", 0, size=(48, 36), texts=["good mourning", TEXTS[1], "take hair"])
    cut(tmp_path / "v", work, *QUICK)
    assert {row["text"]: row["licence"] for row in released(work)[0]} == dict.fromkeys(TEXTS, "CC BY-SA")
    assert len(texts(work, "--licence", "CC*")) == 3
    decide(work, "tiny", "take hair", "rejected")
    decide(work, "tiny", TEXTS[1], "rejected")
    assert sorted(text for _, text in texts(work)) == [TEXTS[0], TEXTS[2]]


def test_provenance_is_what_the_inputs_say_now(tmp_path, work):
    add_signer(tmp_path / "v", "a", 0)
    (tmp_path / "p.csv").write_text(
        "video,source_id,url,licence,sign_language\na,private1,https://x.org/private,CC0,BFI\n"
    )
    cut(tmp_path / "v", work, *QUICK, "--provenance", tmp_path / "p.csv", "--sign-language", "ase")
    assert {(row["licence"], row["sign_language"]) for row in released(work)[0]} == {("CC0", "bfi")}
    (tmp_path / "p.csv").write_text("video,source_id,url,licence\n")
    cut(None, work, *QUICK)
    assert {(row["licence"], row["sign_language"]) for row in released(work)[0]} == {("", "ase")}
    assert "private" not in (tmp_path / "out/pairs.csv").read_text()


def test_what_a_pipeline_says_of_the_corpus_holds_for_its_first_stage(tmp_path, work):
    for seed, name in enumerate("abc"):
        add_signer(tmp_path / "v", name, seed)
    for at, (name, first) in enumerate([("a", "[build-benchmark]\ncorpus = 'folder'\n"), ("b", "")]):
        (tmp_path / f"{name}.txt").write_text(name)
        last = f"[segment-corpus]\nexclude = ['{tmp_path / name}.txt']\ndecoder = 'cues'\nclips = false\n"
        (tmp_path / "p.toml").write_text(f"{first}[extract-features]\nbackbone = 'motion'\n{last}")
        said = sslsdata("run", tmp_path / "p.toml", *[tmp_path / "v"] * bool(first), "-w", work, "--workers", 1)
        assert ("2 pieces computed", "0 pieces computed, 1 reused")[at] in said


def test_a_merged_export_keeps_an_excluded_workspace_and_no_withdrawn_video(tmp_path, work):
    for folder, name, seed in (("base", "a", 0), ("base", "again", 1), ("more", "b", 1), ("more", "c", 2)):
        add_signer(tmp_path / folder, name, seed, texts=[name], size=(48, 36) if folder == "base" else (64, 48))
    (tmp_path / "withdrawn.txt").write_text("b")
    cut(tmp_path / "base", work, *QUICK)
    cut(tmp_path / "more", tmp_path / "added", *QUICK, "--exclude", work, "--exclude", tmp_path / "withdrawn.txt")
    assert sorted(text for _, text in texts(work, "--add", tmp_path / "added")) == ["a", "c"]


def test_copies_that_an_earlier_release_found_count_while_the_videos_are_away(tmp_path, work):
    add_signer(tmp_path / "v", "a", 0)
    add_signer(tmp_path / "v", "again", 0, size=(48, 36))
    cut(tmp_path / "v", work, *QUICK, "--splits", write_splits(tmp_path, {"a": "train", "again": "test"}))
    for folder in (tmp_path / "v", work / "fingerprints"):
        shutil.rmtree(folder)
    assert texts(work) == sorted(("test", text) for text in TEXTS)


def test_a_workspace_that_moves_alone_keeps_its_corpus(tmp_path):
    add_signer(tmp_path / "v", "a", 0)
    cut(tmp_path / "v", tmp_path / "v/work", *QUICK)
    add_signer(tmp_path / "elsewhere", "b", 1)
    cut(None, work := (tmp_path / "v/work").rename(tmp_path / "elsewhere/work"), *QUICK)
    assert {pair["video"] for pair in rows(work)} == {"a"}


def test_official_splits_by_video_are_the_default_but_an_earlier_workspace_keeps_its_own(tmp_path, work):
    def splits(*options):
        sslsdata("build-benchmark", "how2sign", root, "--features", root, *options, "-w", work, "--workers", 1)
        return {piece["split"] for piece in rows(work, "pieces")}

    root = tmp_path / "how2sign"
    for number in range(6):
        root.mkdir(exist_ok=True)
        np.save(root / f"abcDEF1234{number}-5-rgb_front.npy", np.full((100, 4), number))
    write_how2sign_table(root, "test", [row for n in range(6) for row in how2sign_rows(f"abcDEF1234{n}", {0: (1, 3)})])
    assert splits() == {"test"}
    hashed, record = splits("--splits", "hash"), json.loads((work / "workspace.json").read_text())
    record |= {"format_version": 2, "corpus": record["corpus"] | {"splits": None}}
    (work / "workspace.json").write_text(json.dumps(record))
    assert splits() == hashed != {"test"}


def test_a_card_keeps_names_as_text_and_tells_of_waiting_decisions(tmp_path, work):
    for seed, name in enumerate(("work", "<b>_new_")):
        add_signer(tmp_path / str(seed), "a", seed)
        cut(tmp_path / str(seed), tmp_path / name, *QUICK)
    decide(work, "a", TEXTS[0], "rejected")
    add_signer(tmp_path / "0", "a", 2)
    cut(None, work, *QUICK)
    said = export("videofolder", tmp_path / "out", work, "--add", tmp_path / name)
    card = (tmp_path / "out/README.md").read_text()
    assert name in said and name not in card and r"\<b\>\_new\_" in card
    assert "1 correction" in said and "1 correction" in card


def test_a_merged_release_names_no_workspace(tmp_path):
    for seed, name in enumerate(("patients", "pupils")):
        add_signer(tmp_path / str(seed), "a", seed)
        cut(tmp_path / str(seed), tmp_path / name, *QUICK)
    table, said = released(tmp_path / "patients", "--add", tmp_path / "pupils")
    assert sorted(row["source"] for row in table) == ["source 1"] * 3 + ["source 2"] * 3
    assert "pupils is called source 2" in said
    assert not any(b"patients" in data or b"pupils" in data for data in files_in(tmp_path / "out").values())


def test_a_corpus_that_is_encoded_again_into_another_folder_keeps_its_decisions(tmp_path, work):
    for folder, name, seed, size in (("v", "a", 0, (64, 48)), ("small", "b", 0, (48, 36)), ("other", "a", 1, (64, 48))):
        add_signer(tmp_path / folder, name, seed, size=size)
    cut(tmp_path / "v", work, *QUICK)
    decide(work, "a", TEXTS[0], "rejected")
    assert "holds another corpus" in cut(tmp_path / "other", work, *QUICK, status=2)
    cut(tmp_path / "small", work, *QUICK)
    assert [(pair["video"], pair["text"]) for pair in rows(work)] == [("b", text) for text in TEXTS[1:]]


def test_a_video_that_was_named_alone_may_be_away_while_others_are_added(tmp_path, work):
    paths = [add_signer(tmp_path / "v", name, seed) for seed, name in enumerate("ab")]
    cut_video(paths[0], work, decoder="cues", clips=False, workers=1)
    rename(tmp_path / "v", "a", ".away/a")
    with pytest.warns(UserWarning, match="has gone, with its pairs: a. Put it back"):
        assert set(cut_video(paths[1], work, decoder="cues", clips=False, workers=1).video) == {"b"}
    for path in tmp_path.glob("v/.away/*"):
        path.rename(tmp_path / "v" / path.name)
    assert set(cut_video(None, work, decoder="cues", clips=False, workers=1).video) == {"a", "b"}


def test_an_edited_table_stops_training_and_an_export_that_cannot_read_the_videos(tmp_path, work):
    for seed, name in enumerate("ab"):
        add_signer(tmp_path / "v", name, seed)
    (tmp_path / "p.csv").write_text("video,licence\na,CC0\nb,CC0\n")
    table = write_splits(tmp_path, {"a": "train"})
    cut(tmp_path / "v", work, *QUICK, "--provenance", tmp_path / "p.csv", "--splits", table)
    shutil.rmtree(tmp_path / "v")
    assert len(texts(work)) == 6
    (tmp_path / "p.csv").write_text("video,licence\na,CC0\n")
    assert "--provenance has changed" in export("csv", tmp_path / "out", work, status=2)
    write_splits(tmp_path, {"a": "test"})
    with pytest.raises(UsageError, match="--splits has changed"):
        pieces_to_train_on(Workspace.at(work))


def test_the_only_video_that_a_table_lists_may_be_away(tmp_path, work):
    for seed, name in enumerate("ab"):
        add_signer(tmp_path / "v", name, seed)
    cut(tmp_path / "v", work, *QUICK, "--splits", write_splits(tmp_path, {"a": "test"}))
    rename(tmp_path / "v", "a", ".away/a")
    assert "1 name in splits.csv" in cut(None, work, *QUICK)


def test_none_clears_a_remembered_number(tmp_path, work):
    add_signer(tmp_path / "v", "a", 0)
    assert "--feature-stride 4" in cut(tmp_path / "v", work, *QUICK, "--feature-stride", 4)
    assert "--feature-stride" not in cut(None, work, *QUICK, "--feature-stride", "none")
    assert "--feature-stride" in cut(None, work, *QUICK, "--feature-stride", "few", status=2)


@pytest.mark.parametrize("name", ["words.parquet", "spottings.parquet"])
def test_a_folder_with_a_file_that_a_run_would_replace_is_refused(tmp_path, name):
    (tmp_path / name).touch()
    assert name in cut(add_signer(tmp_path / "v", "a", 0), tmp_path, *QUICK, status=2)


def test_a_list_that_is_away_is_not_replaced_by_its_namesake(tmp_path, work):
    for seed, name in enumerate("abc"):
        add_signer(tmp_path / "v", name, seed)
    lists = [tmp_path / name / "out.txt" for name in "ab"]
    for path in lists:
        path.parent.mkdir()
        path.write_text(path.parent.name)
    cut(tmp_path / "v", work, *QUICK, "--exclude", lists[0], "--exclude", lists[1])
    lists[0].unlink()
    cut(None, work, *QUICK)
    assert {pair["video"] for pair in rows(work)} == {"c"}
    assert "does not exist" in export("csv", tmp_path / "out", work, status=2)


def test_each_row_of_a_table_of_exclusions_counts_and_its_number_does_not(tmp_path, work):
    for seed, name in enumerate(["1", "x [abcDEF12x45]", "abcDEF12x45.part2", "y [ghiJKL67x90]"]):
        add_signer(tmp_path / "v", name, seed)
    urls = [f"https://youtu.be/{name}" for name in ("abcDEF12x45", "ghiJKL67x90")]
    (table := tmp_path / "out.csv").write_text(f"id,name,url\n1,Anna,{urls[0]}\n2,Anna,{urls[1]}\n")
    cut(tmp_path / "v", work, *QUICK, "--exclude", table)
    assert {pair["video"] for pair in rows(work)} == {"1"}
    table.write_text(table.read_text() + "3,Ben,tpyo\n")
    assert "No video was found for 1 line of --exclude" in released(work)[1]


@pytest.mark.parametrize("is_from_earlier_release", [False, True])
def test_a_copy_stays_excluded_when_its_original_can_no_longer_be_compared(tmp_path, work, is_from_earlier_release):
    for name, seed, skip in (("a", 0, 0), ("again", 0, 20), ("b", 1, 0)):
        add_signer(tmp_path / "v", name, seed, skip=skip)
    (tmp_path / "out.txt").write_text("a\n")
    cut(tmp_path / "v", work, *QUICK, "--exclude", tmp_path / "out.txt")
    rename(tmp_path / "v", "a", ".away/a")
    shutil.rmtree(work / "fingerprints")
    if is_from_earlier_release:
        (work / "exclusions.json").unlink()
    for line, kept in (("a", {"b"}), ("a\nother", {"b"}), ("other", {"again", "b"})):
        (tmp_path / "out.txt").write_text(line)
        cut(None, work, *QUICK)
        assert {pair["video"] for pair in rows(work)} == kept


def test_an_exclusion_reaches_an_added_copy_with_labels_but_no_namesake(tmp_path, work):
    for folder, name, seed in (("base", "a", 0), ("base", "b", 1), ("more", "a", 2), ("more", "again", 0)):
        add_signer(tmp_path / folder, name, seed, texts=[f"{folder} {name}"], skip=20 * (name == "again"))
    (tmp_path / "out.txt").write_text("a")
    cut(tmp_path / "base", work, *QUICK, "--exclude", tmp_path / "out.txt")
    for options in ((), ("--labelled",)):
        sslsdata("build-benchmark", "folder", tmp_path / "more", *options, "-w", tmp_path / "added", "--workers", 1)
        cut(None, tmp_path / "added", "--decoder", "proportional", "--no-clips")
        assert sorted(text for _, text in texts(work, "--add", tmp_path / "added")) == ["base b", "more a"]


def test_splits_stay_with_the_footage_when_files_are_numbered_anew(tmp_path, work):
    def splits(*options):
        cut(tmp_path / "v", work, *QUICK, *options)
        return {pair["text"]: pair["split"] for pair in rows(work)}

    for seed, name in enumerate("ab"):
        add_signer(tmp_path / "v", name, seed, texts=[name], id=name * 6)
    (tmp_path / "s.csv").write_text("video,video_id,split\na,,train\n,bbbbbb,dev\n")
    assert splits("--splits", tmp_path / "s.csv") == {"a": "train", "b": "dev"}
    assert splits("--splits", write_splits(tmp_path, {"a": "test", "b": "train"})) == {"a": "test", "b": "train"}
    for old, new in ("ac", "ba", "cb"):
        rename(tmp_path / "v", old, new)
    assert splits() == splits() == {"a": "test", "b": "train"}
    assert splits("--same-times") == {"a": "train", "b": "test"}


def test_a_column_of_file_names_gives_no_id_to_a_release(tmp_path, work):
    for seed, name in enumerate(("patient_smith", "abcDEF12x45")):
        add_signer(tmp_path / "v", name, seed)
    (tmp_path / "p.csv").write_text("video_id,licence\npatient_smith,CC0\nabcDEF12x45,CC0\n")
    cut(tmp_path / "v", work, *QUICK, "--provenance", tmp_path / "p.csv")
    assert {(row["source_id"], row["licence"]) for row in released(work)[0]} == {("", "CC0"), ("abcDEF12x45", "CC0")}
    assert not any(b"smith" in data for data in files_in(tmp_path / "out").values())


def test_training_keeps_a_long_video_for_its_titles_but_not_for_a_stretch_of_test(tmp_path, work):
    for seed, (name, shared) in enumerate({"test": (8, 9), "titled": (8,), "dev": (8,), "quoting": (9,)}.items()):
        parts = [pictures(each, 70, (32, 24)) for each in shared]
        own = pictures(seed, 1500 if name in ("titled", "quoting") else 300, (32, 24))
        write_video(add_signer(tmp_path / "v", name, seed, texts=[name]), np.concatenate([parts[0], own, *parts[1:]]))
    table = write_splits(tmp_path, {"test": "test", "dev": "test", "titled": "train", "quoting": "train"})
    cut(tmp_path / "v", work, *QUICK, "--splits", table)
    assert [piece.video for piece in pieces_to_train_on(Workspace.at(work))[0]] == ["dev", "test", "titled"]


@pytest.mark.parametrize(("verdict", "confidences"), [("contradicted", (0.3, 0.4)), ("unconfirmed", (0.3, 0.8))])
def test_the_best_copy_gives_way_if_its_captions_are_doubted(tmp_path, work, verdict, confidences):
    add_signer(tmp_path / "v", "large", 0, size=(96, 72), texts=STORY[:3])
    add_signer(tmp_path / "v", "small", 0)
    cut(tmp_path / "v", work, *QUICK)
    assert {text for _, text in texts(work)} == set(STORY[:3])
    change_pairs(work, confidence=np.repeat(confidences, 3).tolist())
    write_verdicts(workspace := Workspace.at(work), [(read_pieces(workspace)[0], Verdict(verdict))])
    assert {text for _, text in texts(work)} == set(TEXTS)


def test_a_folder_is_read_again_only_if_something_has_changed(tmp_path, work, monkeypatch):
    def reads(*options):
        calls.clear()
        said = cut(None, work, *QUICK, *options)
        assert "typo" in said and len(load_pairs(work)) == len(rows(work))
        return len(calls)

    video = add_signer(tmp_path / "v", "a", 0)
    (tmp_path / "out.txt").write_text("typo")
    cut(tmp_path / "v", work, *QUICK, "--exclude", tmp_path / "out.txt")
    calls, read = [], ingest._read
    monkeypatch.setattr(ingest, "_read", lambda *given, **named: calls.append(1) or read(*given, **named))
    assert reads() == 0
    for path in (video, video.with_suffix(".tsv"), tmp_path / "out.txt", work / "pieces.parquet"):
        before = path.stat()
        path.write_bytes(path.read_bytes())
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert (reads(), reads()) == (1, 0), path
    assert reads("--sign-language", "ase") == 1


def test_a_crop_that_is_given_after_a_file_has_gone_hides_no_copy(tmp_path, work):
    def write(name, seed, every=1):
        frames = np.concatenate([pictures(seed, 200), pictures(seed + 5, 200)], axis=2)
        write_video(add_signer(tmp_path / "v", name, 0, frames=200, texts=[name, "Bye."]), frames[:, ::every, ::every])

    write("withdrawn", 0)
    write("a", 1)
    (tmp_path / "out.txt").write_text("withdrawn")
    cut(tmp_path / "v", work, *QUICK, "--exclude", tmp_path / "out.txt")
    decide(work, "a", "Bye.", "rejected")
    rename(tmp_path / "v", "withdrawn", ".away/withdrawn")
    write("again", 0, every=2)
    write("a", 1, every=2)
    cut(None, work, *QUICK, "--crop", "0.5,0,0.5,1")
    assert [text for _, text in texts(work)] == ["a"]


def test_a_new_list_replaces_a_namesake_that_is_away_only_if_it_has_its_lines(tmp_path, work):
    for seed, name in enumerate("abc"):
        add_signer(tmp_path / "v", name, seed)
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "out.txt").write_text(name)
    cut(tmp_path / "v", work, *QUICK, "--exclude", tmp_path / "a/out.txt")
    shutil.rmtree(tmp_path / "a")
    cut(None, work, *QUICK, "--exclude", tmp_path / "b/out.txt")
    assert {pair["video"] for pair in rows(work)} == {"c"}


def test_namesakes_that_are_added_one_by_one_go_by_their_folders(tmp_path, work):
    paths = [add_signer(tmp_path / name, "talk", seed) for seed, name in enumerate("ab")]
    (table := tmp_path / "p.csv").write_text("video,licence\nlater,CC0\n")
    for path in paths:
        cut_video(path, work, provenance=table, decoder="cues", clips=False, workers=1)
    (tmp_path / "out.txt").write_text("b/talk.mp4")
    cut(None, work, *QUICK, "--exclude", tmp_path / "out.txt")
    assert {pair["video"] for pair in rows(work)} == {"a/talk"}


def test_a_later_option_reaches_every_video_that_was_added_one_by_one(tmp_path, work):
    for seed, name in enumerate("ab"):
        cut_video(add_signer(tmp_path / name, name, seed), work, decoder="cues", clips=False, workers=1)
    cut(None, work, *QUICK, "--sign-language", "gsg")
    assert {(pair["video"], pair["sign_language"]) for pair in rows(work)} == {("a", "gsg"), ("b", "gsg")}


def test_an_exclusion_reaches_an_added_release(tmp_path, work):
    for folder, name, seed in (("theirs", "a", 0), ("theirs", "b", 1), ("v", "a", 0), ("v", "c", 2)):
        add_signer(tmp_path / folder, name, seed, texts=[name])
    cut(tmp_path / "theirs", tmp_path / "w", *QUICK, "--splits", write_splits(tmp_path, dict.fromkeys("ab", "train")))
    export("csv", tmp_path / "release", tmp_path / "w")
    cut(tmp_path / "theirs", tmp_path / "added", *QUICK, "--captions", tmp_path / "release")
    (tmp_path / "out.txt").write_text("a")
    cut(tmp_path / "v", work, *QUICK, "--exclude", tmp_path / "out.txt")
    assert sorted(text for _, text in texts(work, "--add", tmp_path / "added")) == ["b", "c"]


def test_clips_stand_in_for_videos_that_went_away_without_a_fingerprint(tmp_path, work):
    add_signer(tmp_path / "v", "a", 0, frames=300)
    long = add_signer(tmp_path / "v", "long", 1, frames=900, texts=STORY[:3])
    write_video(long, np.concatenate([pictures(1, 300), pictures(0, 300), pictures(2, 300)]))
    cut(tmp_path / "v", work, "--decoder", "cues", "--splits", write_splits(tmp_path, {"a": "test", "long": "train"}))
    for folder in (tmp_path / "v", work / "fingerprints", work / "cache"):
        shutil.rmtree(folder)
    workspace = Workspace.at(work)
    pieces = [replace(piece, duplicate_of=None) for piece in read_pieces(workspace)]
    theirs = SetAside(compare([(workspace, pieces)], Workers(1))[0])
    theirs.add(pieces[0])
    assert [theirs.shows(footage_key(pieces[1]), cue) for cue in pieces[1].cues] == [False, True, False]


def test_a_rejection_holds_for_a_copy_after_a_typo_is_mended_in_one(tmp_path, work):
    for name, size in (("a", (64, 48)), ("b", (48, 36))):
        add_signer(tmp_path / "v", name, 0, size=size, texts=[TEXTS[0], "It will rian today.", TEXTS[2]])
    cut(tmp_path / "v", work, *QUICK, "--splits", write_splits(tmp_path, {"a": "train"}))
    decide(work, "a", "It will rian today.", "rejected")
    add_signer(tmp_path / "v", "a", 0)
    cut(None, work, *QUICK)
    assert {text for _, text in texts(work)} == set(load_pairs(work, split="train").text) == {TEXTS[0], TEXTS[2]}


def test_a_rejection_outlasts_a_search_and_replace(tmp_path, work):
    add_signer(tmp_path / "v", "a", 0, texts=[f"{text} Febuary" for text in TEXTS])
    cut(tmp_path / "v", work, *QUICK, "--keep-cues")
    decide(work, "a", f"{TEXTS[1]} Febuary", "rejected")
    add_signer(tmp_path / "v", "a", 0, texts=[f"{text} February" for text in TEXTS])
    cut(None, work, *QUICK)
    assert [pair["text"] for pair in rows(work)] == [f"{text} February" for text in TEXTS[::2]]


def test_a_line_that_may_name_a_video_without_pairs_stops_an_export_until_it_is_read(tmp_path, work):
    for name, seed, size in (("anna", 0, (64, 48)), ("again", 0, (48, 36)), ("b", 1, (64, 48))):
        add_signer(tmp_path / "v", name, seed, size=size, texts=[name])
    (tmp_path / "v/anna.tsv").unlink()
    (tmp_path / "out.txt").write_text("other\n")
    cut(tmp_path / "v", work, *QUICK, "--exclude", tmp_path / "out.txt", status=1)
    (tmp_path / "out.txt").write_text("other\nanna\n")
    assert "has new lines" in export("csv", tmp_path / "out", work, status=2)
    cut(None, work, *QUICK)
    assert [text for _, text in texts(work)] == ["b"]


def test_an_exclusion_does_not_pass_through_a_compilation(tmp_path, work):
    for seed, name in enumerate("ab"):
        add_signer(tmp_path / "v", name, seed, frames=200, texts=[name])
    write_video(add_signer(tmp_path / "v", "both", 0, frames=400), np.concatenate([pictures(0, 200), pictures(1, 200)]))
    (tmp_path / "out.txt").write_text("a")
    for _ in range(2):
        cut(tmp_path / "v", work, *QUICK, "--exclude", tmp_path / "out.txt")
        assert [text for _, text in texts(work)] == ["b"]
        shutil.rmtree(work / "cache")


def test_a_sample_holds_no_pair_that_shows_excluded_footage(tmp_path, work):
    add_signer(tmp_path / "v", "withdrawn", 0, frames=400)
    write_video(
        add_signer(tmp_path / "v", "a", 1, frames=300), np.concatenate([pictures(1, 200), pictures(0, 400)[:100]])
    )
    (tmp_path / "out.txt").write_text("withdrawn")
    cut(tmp_path / "v", work, *QUICK, "--exclude", tmp_path / "out.txt")
    assert len(rows(work)) == 3 and "Drew 2 of 2" in sslsdata("sample", 3, "-w", work, "--workers", 1)
    (footage,) = work.glob("samples/*/*/footage/*.mp4")
    assert load_timeline(footage).frames == pytest.approx(200, abs=12)


def test_a_review_leaves_a_published_test_set_whole_and_an_accepted_cut_replaces_no_label(tmp_path, work):
    (root := tmp_path / "how2sign").mkdir()
    for number, split in enumerate(("train", "test")):
        np.save(root / f"abcDEF1234{number}-5-rgb_front.npy", np.full((200, 4), number))
        write_how2sign_table(root, split, how2sign_rows(f"abcDEF1234{number}", {0: (1, 3), 1: (3, 5), 2: (5, 7)}))
    sslsdata("build-benchmark", "how2sign", root, "--features", root, "-w", work, "--workers", 1)
    cut(None, work, "--decoder", "proportional", "--no-clips")
    before, pairs = released(work, "--true-times")[0], rows(work)
    for pair in pairs:
        if pair["index"] == 0:
            decide(work, pair["video"], pair["text"], "accepted", start=pair["start"], end=pair["end"])
        elif pair["index"] == 2:
            decide(work, pair["video"], pair["text"], "rejected")
    kept = [row for row in before if (row["split"], row["index"]) != ("train", "2")]
    assert released(work, "--true-times")[0] == kept and len(kept) == 5


def test_merged_copies_keep_a_correction_and_each_language(tmp_path, work):
    add_signer(tmp_path / "v", "a", 0)
    add_signer(tmp_path / "more", "b", 0, size=(48, 36))
    add_signer(tmp_path / "german", "c", 0, size=(48, 36), texts=["Guten Morgen.", "Heute regnet es.", "Bis bald."])
    cut(tmp_path / "v", work, *QUICK, "--language", "en", "--splits", write_splits(tmp_path, {"a": "train"}))
    cut(tmp_path / "more", tmp_path / "one", *QUICK, "--language", "en")
    cut(tmp_path / "german", tmp_path / "two", *QUICK, "--language", "de")
    decide(tmp_path / "one", "b", TEXTS[1], "moved", start=1.6, end=2.4)
    starts = {
        row["text"]: row["start"] for row in released(work, "--add", tmp_path / "one", "--add", tmp_path / "two")[0]
    }
    assert len(starts) == 6 and starts[TEXTS[1]] == "1.6"
