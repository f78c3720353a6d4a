import re
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from sslsdata.records import File
from sslsdata.store.keys import key_of, pair_id, safe_name


@given(st.text(), st.text())
def test_ids_are_safe_as_file_names_and_webdataset_keys(video, text):
    assert re.fullmatch("[A-Za-z0-9][A-Za-z0-9_-]{1,80}", pair_id(video, text, 0))


def test_names_that_look_alike_stay_apart_on_any_file_system():
    names = ["a/b", "a_b", "a.b", "a b", "A_B", "手話", "手语"]
    assert len({safe_name(name).lower() for name in names}) == len(names)


def test_ids_never_change_since_corrections_are_stored_under_them():
    assert pair_id("news/srf.2020-03-13", "Guten Tag.", 1) == "news_srf_2020_03_13-f4764bbfbf-f654f760d7e6"


def test_a_file_counts_by_its_content():
    assert key_of("stage", File(Path("here"), "1")) == key_of("stage", File(Path("there"), "1"))
    assert key_of("stage", File(Path("here"), "1")) != key_of("stage", File(Path("here"), "2"))
