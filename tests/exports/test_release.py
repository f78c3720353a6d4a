import csv
import io
import re
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sslsdata.corpus.captions.tables import guarded, unguarded
from tests.exports.corpus import change_pairs, export, files_in
from tests.footage import add_signer, rename
from tests.running import cut, rows, write_splits

TEXTS = ["=1+1", "Yes.", "Yes.", '\'Tis "so", [NOT SURE]; 手話', "-007", "[Music] stays\a"]
SAME = ("id", "text", "start", "end", "split", "confidence", "source_id", "url", "licence", "caption_kind", "index")


def pairs(work):
    return sorted(tuple(map(pair.get, SAME)) for pair in rows(work))


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    top = tmp_path_factory.mktemp("published")
    for seed, name in enumerate(["secret/one", "two [-bcDEF12345]", "three"]):
        info = {"id": "abcDEF00000", "webpage_url": "https://example.org/1", "license": "CC BY"} if seed == 0 else {}
        add_signer(top / "videos", name, seed, frames=250, texts=TEXTS, **(info and info | {"upload_date": "20200304"}))
    cut(top / "videos", top / "work", "--no-clips", "--splits", write_splits(top, {"one": "test", "three": "dev"}))
    # The first of two equal sentences is filtered out, so the second cannot be named by counting.
    change_pairs(top / "work", confidence=[0.1 if at % 6 == 1 else 0.75 for at in range(18)])
    export("csv", top / "release", top / "work", "--min-confidence", 0.5)
    return top


def download(published, folder):
    """Other names, and for those with an id other encodings."""
    add_signer(folder, "New title [abcDEF00000]", 0, frames=250, size=(48, 36))
    add_signer(folder, "sub/x", 1, frames=250, size=(96, 72), id="-bcDEF12345")
    shutil.copy(published / "videos/three.mp4", folder / "=renamed.mp4")
    return folder


def test_a_release_goes_the_whole_way_round(published, tmp_path):
    release = published / "release/pairs.csv"
    for content in files_in(release.parent).values():
        assert not any(word in content for word in (b"secret", b"three", str(published).encode()))
    cells = [cell for row in csv.reader(io.StringIO(release.read_text("utf-8-sig"))) for cell in row]
    assert "'=1+1" in cells
    assert not any(cell.startswith(("=", "-", "+", "@")) for cell in cells)

    cut(download(published, tmp_path / "downloads"), tmp_path / "work", "--captions", release, "--decoder", "cues")
    assert pairs(tmp_path / "work") == [pair for pair in pairs(published / "work") if pair[5] > 0.5]
    assert len(pairs(tmp_path / "work")) == 15
    export("csv", tmp_path / "again", tmp_path / "work")
    assert (tmp_path / "again/pairs.csv").read_bytes() == release.read_bytes()


@pytest.mark.parametrize("name", ["Title-abcDEF00000", "abcDEF00000.f137", "abcDEF00000/video", "[abcDEF00000] Title"])
def test_a_download_is_found_by_the_id_in_its_name(published, tmp_path, name):
    folder = download(published, tmp_path / "downloads")
    rename(folder, "New title [abcDEF00000]", name)
    cut(folder, tmp_path / "work", "--captions", published / "release", "--decoder", "cues", "--no-clips")
    assert pairs(tmp_path / "work") == [pair for pair in pairs(published / "work") if pair[5] > 0.5]


def test_a_release_is_not_cut_anew_without_a_word(published, tmp_path):
    folder = download(published, tmp_path / "downloads")
    release = shutil.copy(published / "release/pairs.csv", folder)
    assert "is a release" in cut(folder, tmp_path / "work", "--decoder", "cues", status=2)
    assert "add --decoder cues" in cut(folder, tmp_path / "work", "--captions", release, "--no-clips")


def test_a_spreadsheet_may_save_a_release_unless_it_loses_text(published, tmp_path):
    table = list(csv.reader(io.StringIO((published / "release/pairs.csv").read_text("utf-8-sig"))))
    saved = io.StringIO()
    for row in table:
        cells = (re.sub(r"^(\d+)\.(\d+)$", r"\1,\2", cell.removesuffix(".0")) for cell in row)
        csv.writer(saved, delimiter=";").writerow(cell.replace("2020-03-04", "04.03.2020") for cell in cells)
    folder, options = download(published, tmp_path / "downloads"), ("--decoder", "cues", "--no-clips")
    (tmp_path / "saved.csv").write_bytes(saved.getvalue().replace("Tis ", "Tis\xa0").encode("utf-8-sig"))
    cut(folder, tmp_path / "work", "--captions", tmp_path / "saved.csv", *options)
    export("csv", tmp_path / "again", tmp_path / "work")
    assert (tmp_path / "again/pairs.csv").read_bytes() == (published / "release/pairs.csv").read_bytes()
    (tmp_path / "saved.csv").write_bytes(saved.getvalue().encode("cp1252", errors="replace"))
    assert "; ??" in cut(None, tmp_path / "work", *options, status=2)


def test_videos_that_have_gone_or_changed_length_are_listed(published, tmp_path):
    folder = download(published, tmp_path / "downloads")
    (folder / "New title [abcDEF00000].mp4").unlink()
    add_signer(folder, "sub/x", 1, frames=250, skip=50)
    options = ("--captions", published / "release/pairs.csv", "--decoder", "cues", "--no-clips")
    said = cut(folder, tmp_path / "work", *options, status=1)
    assert "that have gone: abcDEF00000" in said
    assert "that have changed length: -bcDEF12345" in said
    assert "from 10 s to 8 s" in said
    assert (len(rows(tmp_path / "work")), len(rows(tmp_path / "work", "rejected"))) == (5, 10)


def test_a_release_serves_as_a_list_to_exclude(published, tmp_path):
    folder = download(published, tmp_path / "downloads")
    add_signer(folder, "other", 5)
    shutil.copy(folder / "other.tsv", folder / "=renamed.tsv")
    cut(folder, tmp_path / "work", "--decoder", "cues", "--no-clips", "--exclude", published / "release/pairs.csv")
    assert {pair["video"] for pair in rows(tmp_path / "work")} == {"other"}


def test_a_release_that_has_lost_a_column_is_not_read_as_plain_captions(published, tmp_path):
    (tmp_path / "pairs.csv").write_bytes((published / "release/pairs.csv").read_bytes().replace(b",split,", b",part,"))
    said = cut(published / "videos", tmp_path / "work", "--captions", tmp_path / "pairs.csv", status=2)
    assert "has no header row with these columns" in said


@pytest.mark.parametrize(("name", "cell"), [("index", "inf"), ("index", "999999999"), ("confidence", "75")])
def test_a_number_that_no_release_holds_is_refused(published, tmp_path, name, cell):
    header, first, *_ = csv.reader(io.StringIO((published / "release/pairs.csv").read_text("utf-8-sig")))
    first[header.index(name)] = cell
    with (tmp_path / "pairs.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, first])
    said = cut(published / "videos", tmp_path / "work", "--captions", tmp_path / "pairs.csv", status=2)
    assert f"line 2: the {name} is {cell}, but must be from 0 to" in said


@given(st.text("'=+-@ \t1.aE,", max_size=5) | st.text())
def test_any_text_comes_back_from_its_cell(text):
    assert unguarded(guarded(text)) == text
    assert not guarded(text).startswith(("=", "+", "-", "@", "\t", "\r"))


@pytest.mark.parametrize("text", ["007", "1/2", "2020-03-13", "12:30", "1e5", "TRUE", "March 3", "50%", "#N/A"])
def test_what_looks_like_a_number_or_a_date_is_guarded(text):
    assert guarded(text) == f"'{text}"


def rebuilt(top, folder, status=0):
    """By text, the file and start of each pair that a reader of the release gets."""
    options = ("--captions", top / "release", "--decoder", "cues", "--no-clips")
    said = cut(top / folder, top / f"work-{folder}", *options, status=status)
    return said if status else {each["text"]: (each["video"], each["start"]) for each in rows(top / f"work-{folder}")}


def test_parts_of_equal_length_are_told_apart_and_keep_their_crop(tmp_path):
    for seed, name in enumerate(["one", "two"]):
        add_signer(tmp_path / "v", f"{name} [abcDEF12345]", seed, texts=[name])
    cut(tmp_path / "v", tmp_path / "work", "--crop", "0.25,0,0.5,1", "--decoder", "cues", "--no-clips")
    export("csv", tmp_path / "release", tmp_path / "work")
    for old, new in (("one", "z"), ("two", "a")):
        rename(tmp_path / "v", f"{old} [abcDEF12345]", new)
    assert rebuilt(tmp_path, "v") == {"one": ("z", 0.12), "two": ("a", 0.12)}
    boxes = [piece["clips"][0]["box"] for piece in rows(tmp_path / "work-v", "pieces")]
    assert boxes == [{"x": 0.25, "y": 0, "width": 0.5, "height": 1}] * 2
    add_signer(tmp_path / "again", "x [abcDEF12345]", 1, size=(48, 36))
    assert "cannot be told apart" in rebuilt(tmp_path, "again", status=1)


def test_sections_are_found_as_sections_or_in_the_whole_video(tmp_path):
    for start in (0, 8):
        for folder, size in (("v", (64, 48)), ("again", (48, 36))):
            info = {"id": "abcDEF12345", "section_start": start, "section_end": start + 4}
            add_signer(tmp_path / folder, f"{folder}{start}", start, size=size, **info)
        (tmp_path / f"v/v{start}.tsv").write_text(f"start\tend\ttext\n1\t3\tFrom {start}.\n")
    cut(tmp_path / "v", tmp_path / "work", "--decoder", "cues", "--no-clips")
    export("csv", tmp_path / "release", tmp_path / "work")
    assert rebuilt(tmp_path, "again") == {"From 0.": ("again0", 1), "From 8.": ("again8", 1)}
    name = add_signer(tmp_path / "whole", "All [abcDEF12345]", 0, frames=350).stem
    assert rebuilt(tmp_path, "whole") == {"From 0.": (name, 1), "From 8.": (name, 9)}
    export("csv", tmp_path / "second", tmp_path / "work-whole")
    assert "12345~2,abcDEF12345,,,,,,4.0,0,1.0,3.0,From 8." in (tmp_path / "second/pairs.csv").read_text()
