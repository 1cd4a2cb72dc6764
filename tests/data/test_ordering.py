"""The order of sorted labels, and whether it means anything."""

import pytest

from tests.data.reading import read


def dimension(labels):
    return read("g: G[N]", g=labels).dimensions["G"]


@pytest.mark.parametrize(
    "labels",
    [
        (-3, 2.5, 10),
        ("-5", "007", "10"),
        ("w1", "w2", "w10", "w11"),
        ("Week 9", "Week 10"),
        ("0-4", "5-9", "10-14"),
        ("2019-Q4", "2020-Q1"),
        ("2020 week 9", "2020 week 10", "2021 week 1"),
        ("2023-12-31", "2024-01-01", "2024-01-01T09:00:00", "2024-01-01T10:00:00"),
        ("Jan-20", "Feb-20", "May-20"),
        ("Nov-19", "Dec-19", "Jan-20"),
        ("Oct 19", "Jan 20", "Apr 20"),
        ("Sep-99", "Dec-99", "Jan-00"),
        ("only",),
    ],
)
def test_sequences_come_in_their_order(labels):
    found = dimension(labels[::-1])
    assert (found.labels, found.is_alphabetical) == (labels, False)


def test_months_with_a_century_are_dates():
    found = dimension(["Feb 2020", "December 2019", "Jan-2020"])
    assert (found.labels, found.is_alphabetical) == (("2019-12", "2020-01", "2020-02"), False)


@pytest.mark.parametrize(
    "labels",
    [
        ("adult", "child", "old"),
        ("Dec", "Feb", "Jan"),
        ("Feb-01", "Jan-30", "Jan-31"),
        ("Q1 2021", "Q4 2020"),
        ("v1.10", "v1.9"),
        ("2 years", "6 months"),
        ("1", "2", "baseline"),
        ("w1", "w2", "w10", "week 3"),
    ],
)
def test_other_text_is_known_to_be_merely_alphabetical(labels):
    found = dimension(labels[::-1])
    assert (found.labels, found.is_alphabetical) == (labels, True)


def test_declared_labels_are_never_alphabetical():
    assert not read('dim G = ["a", "b"]; g: G[N]', g=["b"]).dimensions["G"].is_alphabetical
