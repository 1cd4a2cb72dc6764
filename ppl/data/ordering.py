"""The order of labels that nobody declared, and whether that order means anything."""

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import pairwise

from ppl.data.dates import months_in_order

NUMERAL = re.compile(r"-?[0-9]+(\.[0-9]+)?")
NUMBER = re.compile(r"([0-9]+(?:\.[0-9]+)?)")
DIGITS = re.compile(r"[0-9]+")
DATE = re.compile(r"\d{4}-\d\d-\d\d(T[\d:.]+)?")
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
    if len({DIGITS.sub("0", label) for label in labels}) > 1:
        return False
    numbers = [[Decimal(digits) for digits in DIGITS.findall(label)] for label in labels]
    if all(map(YEAR_FIRST.fullmatch, labels)):
        return all(earlier < later for earlier, later in pairwise(numbers))
    # In `Q1 2021, Q4 2020` one number falls, and nothing says which of the two counts for more.
    return all(a <= b for earlier, later in pairwise(numbers) for a, b in zip(earlier, later, strict=True))
