import os

import pympi
import pytest

from tests.exports.corpus import change_pairs
from tests.review.decisions import TALK, cut_talk, decision, fixed, review_file, take_in
from tests.running import cut, rows, sslsdata, write_lines


@pytest.fixture
def work(tmp_path):
    work = cut_talk(tmp_path, "--no-clips", "--decoder", "proportional")
    sslsdata("export", "elan", tmp_path / "elan", "-w", work)
    return work


def edit(work, changes, *, properties=True):
    """Saves the export again. `changes` gives, by index, the annotations that take one's place."""
    path = work.parent / "elan/talk.eaf"
    document = pympi.Elan.Eaf(str(path))
    annotations = sorted(document.get_annotation_data_for_tier("SENTENCE"))
    document.remove_all_annotations_from_tier("SENTENCE")
    for index, annotation in enumerate(annotations):
        for new in changes.get(index, [{}]):
            fields = dict(zip(("start", "end", "value"), annotation, strict=True))
            document.add_annotation("SENTENCE", **fields | new)
    if not properties:
        document.properties.clear()
    path.unlink()
    document.to_file(path)
    return path


def rejected(work):
    return [row["text"] for row in rows(work, "rejected")]


def test_only_what_was_moved_is_fixed_even_after_another_cut(work):
    before = rows(work)
    change_pairs(work, end=[pair["end"] - 0.2 for pair in before])
    output = take_in(work, edit(work, {2: [{"start": 4000, "end": 5000}]}).parent)
    assert fixed(work) == {2: (4.0, 5.0)}
    assert "not fixed: 5 annotations" in output
    take_in(work, work.parent / "elan", "--accept-unchanged")
    assert fixed(work) == {pair["index"]: (pair["start"], pair["end"]) for pair in before} | {2: (4.0, 5.0)}


def test_without_properties_a_second_import_does_not_freeze_the_old_neighbours(work):
    path = edit(work, {2: [{"start": 4000, "end": 5000}]}, properties=False)
    take_in(work, path)
    cut(None, work, "--no-clips")
    log = (work / "corrections.parquet").read_bytes()
    take_in(work, path)
    assert fixed(work) == {2: (4.0, 5.0)}
    assert (work / "corrections.parquet").read_bytes() == log


@pytest.mark.parametrize("properties", [True, False])
def test_a_deleted_annotation_rejects_its_pair_if_it_is_known_to_have_been_exported(work, properties):
    take_in(work, edit(work, {1: [], 4: [{"start": 9000, "end": 9400}]}, properties=properties))
    assert fixed(work) == {4: (9.0, 9.4)}
    assert rejected(work) == ["Yes."] * properties


def test_a_repeat_added_since_the_export_confuses_nothing(work):
    write_lines(work.parent / "videos", "talk", ["Yes.", *TALK])
    cut(None, work, "--no-clips", "--decoder", "proportional")
    take_in(work, edit(work, {1: [], 4: [{"start": 9000, "end": 9400}]}))
    assert fixed(work) == {5: (9.0, 9.4)}
    assert [pair["index"] for pair in rows(work)] == [0, 1, 3, 4, 5, 6]


def test_a_retyped_annotation_is_an_edit_and_split_or_merged_ones_are_reported(work):
    changes = {
        0: [{"end": 800}, {"start": 800}],
        2: [{"end": 8000, "value": "It rains today. Take a coat."}],
        3: [],
        5: [{"value": "Good-bye now."}],
    }
    output = take_in(work, edit(work, changes), status=1)
    assert "2 annotations hold this sentence" in output and rows(work)[5]["text"] == "Good-bye now."
    assert "'It rains today. Take a coat.': the captions no longer hold this sentence" in output
    assert not fixed(work) and not rejected(work)
    write_lines(work.parent / "videos", "talk", [*TALK[:2], "It rains today. Take a coat.", *TALK[4:]])
    cut(None, work, "--no-clips")
    assert fixed(work)[2][1] == 8.0


def test_an_annotation_that_was_mended_and_moved_gives_both_however_often_it_is_imported(work):
    path = edit(work, {2: [{"start": 4000, "end": 5000, "value": "It rains to-day!"}]})
    take_in(work, path)
    assert "0 new" in take_in(work, path)
    assert fixed(work) == {2: (4.0, 5.0)} and rows(work)[2]["text"] == "It rains to-day!" and not rejected(work)


def test_a_second_retyping_in_one_file_is_not_taken_for_unchanged(work):
    take_in(work, edit(work, {2: [{"value": "It rained."}]}))
    output = take_in(work, edit(work, {2: [{"value": "It poured."}]}), status=1)
    assert "'It poured.': its sentence has changed since the export" in output


def test_saving_a_file_again_does_not_override_a_later_decision(work):
    path = edit(work, {2: [{"start": 4000, "end": 5000}]})
    os.utime(path, (1e9, 1e9))
    take_in(work, path)
    take_in(work, review_file(work.parent / "review.json", decision(rows(work)[2], start=4.4, end=5.2)))
    take_in(work, edit(work, {0: [{"start": 200, "end": 1000}]}))
    assert fixed(work) == {0: (0.2, 1.0), 2: (4.4, 5.2)}


def test_a_file_of_an_unknown_video_is_reported_and_kept(work):
    path = edit(work, {}, properties=False)
    assert "no such video" in take_in(work, path.rename(path.with_name("other.eaf")), status=1)
    assert len(rows(work, "corrections")) == len(TALK)


def test_a_deleted_annotation_rejects_its_pair_though_a_typo_was_mended_meanwhile(work):
    write_lines(work.parent / "videos", "talk", [text.replace("rains", "rained") for text in TALK])
    cut(None, work, "--no-clips", "--decoder", "proportional")
    take_in(work, edit(work, {2: []}))
    assert rejected(work) == ["It rained today."]
