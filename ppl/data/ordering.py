"""The order of labels that nobody declared, whether that order means anything, and whether it has gaps."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from datetime import date
from decimal import Decimal
from itertools import pairwise

from ppl.data.dates import months_in_order

NUMERAL = re.compile(r"-?[0-9]+(\.[0-9]+)?")
NUMBER = re.compile(r"([0-9]+(?:\.[0-9]+)?)")
DIGITS = re.compile(r"[0-9]+")
DATE = re.compile(r"\d{4}-\d\d-\d\d(T[\d:.]+)?")
OPEN_BAND = re.compile(r"([0-9]+) ?\+\D*")
YEAR_AND_PART = re.compile(r"(1[6-9]|20)\d\d(\d\d?|\d{4})")
PARTS_OF_A_YEAR, LONGEST_YEAR = (2, 4, 12, 52), 53
LONGEST_BEAT = 20  # characters
YEAR_FIRST = re.compile(r"\D*(1[6-9]|2[01])\d\d(\D+\d\d?)+\D*")


def sort_text(labels: Iterable[str]) -> list[str]:
    """Numerals, then text with its numbers read as numbers. Months such as `Jan-20` go by the calendar."""

    def rank(label: str) -> tuple[list[str | Decimal], str]:
        if NUMERAL.fullmatch(label):
            return ["", Decimal("-Infinity"), "", Decimal(label)], label
        return [Decimal(part) if at % 2 else part for at, part in enumerate(NUMBER.split(label))], label

    ordered = sorted(labels, key=rank)
    return months_in_order(ordered) or ordered


def is_sequence(labels: Sequence[str]) -> bool:
    """Whether sorted text is in the one order that it could have: dates, or one wording round numbers that rise."""
    if all(map(NUMERAL.fullmatch, labels)) or all(map(DATE.fullmatch, labels)) or months_in_order(labels):
        return True
    if len(labels) > 1 and (band := OPEN_BAND.fullmatch(labels[-1])):  # as in `0-17, 18-64, 65+`
        ends = DIGITS.findall(labels[-2])
        if ends and Decimal(ends[-1]) <= Decimal(band[1]):
            labels = labels[:-1]
    if len({DIGITS.sub("0", label) for label in labels}) > 1:
        return False
    numbers = [[Decimal(digits) for digits in DIGITS.findall(label)] for label in labels]
    if all(map(YEAR_FIRST.fullmatch, labels)):
        return all(earlier < later for earlier, later in pairwise(numbers))
    # In `Q1 2021, Q4 2020` one number falls, and nothing says which of the two counts for more.
    return all(a <= b for earlier, later in pairwise(numbers) for a, b in zip(earlier, later, strict=True))


def first_gap(labels: Sequence[str | float]) -> int | None:
    """The position after which sorted labels skip a beat, if most go at an even pace: 1 for the weeks 1, 2, 5, 6."""
    steps = [later - earlier for earlier, later in pairwise(_beats([str(label) for label in labels]))]
    beat = min(steps, default=0)
    if beat <= 0 or 2 * steps.count(beat) < len(steps) or any(step % beat for step in steps):
        return None
    return next((at for at, step in enumerate(steps) if step > beat), None)


def _beats(labels: Sequence[str]) -> list[int]:
    """Where each label lies in time, or nothing if they do not say."""
    if all(map(NUMERAL.fullmatch, labels)):
        numbers_as_such = (int(Decimal(label[:LONGEST_BEAT]).scaleb(LONGEST_BEAT)) for label in labels)
        return calendar_beats(labels) or list(numbers_as_such)
    if all(DATE.fullmatch(label) and "T" not in label for label in labels):
        return _days(labels)
    numbers = [DIGITS.findall(label) for label in labels]
    is_counted = len({DIGITS.sub("0", label) for label in labels}) == 1 and len(numbers[0]) == 1
    return _beats([number for [number] in numbers]) if is_counted else []


def calendar_beats(labels: Sequence[str]) -> list[int]:
    """Of days, months, weeks or quarters that are spelt as one number, as 20240131, 202401 and 20241 are."""
    if len({*map(len, labels)}) != 1 or not all(map(YEAR_AND_PART.fullmatch, labels)):
        return []
    if len(labels[0]) == len("20240131"):
        return _days(labels)
    years, parts = [int(label[:4]) for label in labels], [int(label[4:]) for label in labels]
    if years[0] == years[-1] or min(parts) < 1 or max(parts) > LONGEST_YEAR:
        return []
    usual = next(count for count in PARTS_OF_A_YEAR if max(parts) <= count or count == PARTS_OF_A_YEAR[-1])
    long_years = [year for year, part in zip(years, parts, strict=True) if part > usual]
    return [usual * year + part + bisect_left(long_years, year) for year, part in zip(years, parts, strict=True)]


def _days(labels: Sequence[str]) -> list[int]:
    """Working days are not expected to be even, so they count as they come."""
    try:
        days = [date.fromisoformat(label) for label in labels]
    except ValueError:
        return []
    steps = {(later - earlier).days for earlier, later in pairwise(days)}
    rest = set(range(1, 8)) - {day.isoweekday() for day in days}
    if 1 in steps and ((len(days) >= 5 and rest >= {6, 7}) or (rest and (days[-1] - days[0]).days >= 3 * 7)):
        return list(range(len(days)))
    is_monthly = min(steps, default=0) >= 28 and any(step % 7 for step in steps)
    return [12 * day.year + day.month if is_monthly else day.toordinal() for day in days]
