"""The order of labels that nobody declared, whether that order means anything, and whether it has gaps."""

import re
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
    """Where each label lies in time, or nothing if they do not say. Working days are not expected to be even."""
    if all(map(NUMERAL.fullmatch, labels)):
        return [int(Decimal(label[:LONGEST_BEAT]).scaleb(LONGEST_BEAT)) for label in labels]
    if all(DATE.fullmatch(label) and "T" not in label for label in labels):
        try:
            days = [date.fromisoformat(label) for label in labels]
        except ValueError:
            return []
        steps = {(later - earlier).days for earlier, later in pairwise(days)}
        if 1 in steps and len(days) > 5 and all(day.isoweekday() <= 5 for day in days):
            return []
        is_monthly = min(steps, default=0) >= 28 and any(step % 7 for step in steps)
        return [12 * day.year + day.month if is_monthly else day.toordinal() for day in days]
    numbers = [DIGITS.findall(label) for label in labels]
    is_counted = len({DIGITS.sub("0", label) for label in labels}) == 1 and len(numbers[0]) == 1
    return _beats([number for [number] in numbers]) if is_counted else []
