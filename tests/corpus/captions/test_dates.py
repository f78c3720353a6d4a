import pytest

from sslsdata.corpus.captions.text import taking_notes
from sslsdata.corpus.captions.times import iso_dates


@pytest.mark.parametrize(
    "column",
    [
        ["20200304"],
        ["2020-03-04 00:00:00"],
        ["2020/3/4"],
        ["04.03.2020"],
        ["4-Mar-20"],
        ["March 4, 2020"],
        ["43894"],
        ["3/4/2020", "3/25/2021"],
        ["04/03/20", "25/03/21"],
    ],
)
def test_dates_as_spreadsheets_save_them(column):
    assert iso_dates(column, "t.csv")[column[0]] == "2020-03-04"


def test_a_date_that_cannot_be_told_stays_as_written():
    column = ["3/4/2020", "2020", "spring"]
    with taking_notes() as notes:
        assert iso_dates(column, "t.csv") == {each: each for each in column}
    assert "day and month cannot be told apart" in notes.lines()[0]
