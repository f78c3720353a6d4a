import pytest

from sslsdata.corpus.benchmarks.manifests import describe, differences
from tests.corpus.miniatures import how2sign_rows, write_how2sign_table, write_phoenix_table


def published():
    return [row for source in ("one", "two") for row in how2sign_rows(source, {0: (1, 2), 1: (3, 4)})]


def changed(column, value):
    rows = published()
    rows[3][column] = value
    return rows


@pytest.mark.parametrize(
    ("rows", "findings"),
    [
        (published()[::-1], []),
        (changed(6, "Other words."), ["has other texts in 1 video: two-5-rgb_front"]),
        (changed(5, 4.5), ["has other times in 1 video: two-5-rgb_front"]),
        (changed(3, "two_7-5-rgb_front"), ["has other sentence names in 1 video: two-5-rgb_front"]),
        (
            published()[:1],
            [
                "has 1 row, where the published one has 4",
                "lacks 1 video",
                "has another number of rows in 1 video: one-5-rgb_front",
            ],
        ),
        (
            published() + how2sign_rows("new", {0: (1, 2)}),
            ["has 5 rows, where the published one has 4", "has rows of unknown origin in 1 video: new-5-rgb_front"],
        ),
    ],
)
def test_a_user_is_told_how_a_copy_differs(tmp_path, rows, findings):
    write_how2sign_table(tmp_path / "ours", "val", published())
    write_how2sign_table(tmp_path / "theirs", "val", rows, delimiter=",", line_end="\r\n")
    messages = differences("how2sign", tmp_path / "theirs", describe("how2sign", tmp_path / "ours"))
    assert messages == [f"The dev table {finding}." for finding in findings]


def test_the_packaged_manifest_has_the_published_counts(tmp_path):
    write_phoenix_table(tmp_path, "dev", ["03March_2031_Monday_heute-1"])
    messages = differences("phoenix", tmp_path)
    assert messages[0] == "The train table (7,096 rows) was not found."
    assert messages[1] == "The dev table has 1 row, where the published one has 519."


def test_a_corpus_without_a_manifest_has_no_differences(tmp_path):
    assert differences("openasl", tmp_path) == []


@pytest.mark.parametrize("corpus", ["phoenix", "how2sign"])
def test_the_real_tables_match_their_manifests(shared, corpus):
    assert differences(corpus, shared / "data") == []
