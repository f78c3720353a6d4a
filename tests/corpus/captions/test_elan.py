import pympi
import pytest

from sslsdata.corpus.captions.elan import read_tier
from sslsdata.corpus.captions.read import read_captions
from sslsdata.errors import BadFileError


def document(**tiers):
    eaf = pympi.Elan.Eaf()
    for name, annotations in tiers.items():
        eaf.add_tier(name)
        for annotation in annotations:
            eaf.add_annotation(name, *annotation)
    return eaf


def saved(eaf, tmp_path):
    eaf.to_file(str(tmp_path / "a.eaf"))
    return tmp_path / "a.eaf"


def test_the_sentence_tier_is_read_in_time_order_and_not_regrouped(tmp_path):
    sentences = [(3000, 4000, "and more"), (500, 2500, "One. Two"), (5000, 6000, "")]
    path = saved(document(SIGN=[(600, 900, ""), (900, 1200, "ONE")], Sentence=sentences), tmp_path)
    assert [(cue.text, cue.seconds) for cue in read_captions(path)] == [("One. Two", (0.5, 2.5)), ("and more", (3, 4))]
    assert read_tier(path, "SIGN") == [(0.6, 0.9, ""), (0.9, 1.2, "ONE")]


def test_the_only_tier_with_text_is_read_unless_it_holds_signs(tmp_path):
    assert read_captions(saved(document(English=[(0, 9, "Hi")], German=[]), tmp_path))[0].text == "Hi"
    with pytest.raises(BadFileError, match="'SIGN'"):
        read_captions(saved(document(SIGN=[(0, 9, "HI")]), tmp_path))


def test_several_tiers_need_a_choice(tmp_path):
    path = saved(document(English=[(0, 9, "Hi")], German=[(0, 9, "Hallo")]), tmp_path)
    with pytest.raises(BadFileError, match=r"'English', 'German'.*--tier"):
        read_captions(path)
    assert read_captions(path, tier="g*")[0].text == "Hallo"


def test_a_translation_takes_the_times_of_its_parent_and_the_origin_of_the_video(tmp_path):
    eaf = document(turn=[(0, 5000, "")])
    eaf.add_linked_file("a.mp4", mimetype="video/mp4", time_origin=500)
    eaf.add_linguistic_type("inside", constraints="Included_In")
    eaf.add_linguistic_type("same", constraints="Symbolic_Association", timealignable=False)
    eaf.add_tier("clause", ling="inside", parent="turn")
    eaf.add_annotation("clause", 1000, 2000, "")
    eaf.add_tier("SENTENCE", ling="same", parent="clause")
    eaf.add_ref_annotation("SENTENCE", "clause", 1500, "Hi")
    assert read_tier(saved(eaf, tmp_path), "SENTENCE") == [(1.5, 2.5, "Hi")]


def test_the_origin_is_that_of_the_video_that_is_cut(tmp_path):
    eaf = document(SENTENCE=[(1000, 2000, "Hi")])
    eaf.add_linked_file("file:///C:\\films\\Side%20view.MP4", mimetype="video/mp4", time_origin=500)
    eaf.add_linked_file("front.mp4", mimetype="video/mp4", time_origin=4000)
    path = saved(eaf, tmp_path)
    assert [read_captions(path, video=name)[0].seconds for name in ("side view", "front")] == [(1.5, 2.5), (5, 6)]
    with pytest.raises(BadFileError, match="different offsets"):
        read_captions(path, video="back")


def test_subdivisions_follow_their_chain_and_are_no_labels(tmp_path):
    eaf = document(turn=[(0, 4000, "")])
    eaf.add_linguistic_type("parts", constraints="Symbolic_Subdivision", timealignable=False)
    eaf.add_tier("SENTENCE", ling="parts", parent="turn")
    (parent,) = eaf.tiers["turn"][0]
    eaf.tiers["SENTENCE"][1].update(a8=(parent, "Two", "a9", None), a9=(parent, "One", None, None))
    path = saved(eaf, tmp_path)
    assert [(cue.text, cue.seconds) for cue in read_captions(path)] == [("One", (0, 2)), ("Two", (2, 4))]
    assert all("no times of its own" in cue.problem for cue in read_captions(path, labelled=True))


@pytest.mark.parametrize("text", ["", "<ANNOTATION_DOCUMENT", "<html/>"])
def test_a_broken_file_is_named(tmp_path, text):
    (tmp_path / "a.eaf").write_text(text)
    with pytest.raises(BadFileError, match=r"a\.eaf is not a whole ELAN file"):
        read_captions(tmp_path / "a.eaf")


def test_a_pattern_gathers_the_tiers_of_how2sign(shared):
    cues = read_captions(shared / "data/captions/how2sign.eaf", tier="*rgb_front")
    assert len(cues) == 10
    assert cues[0].seconds == (2.21, 11.86)
