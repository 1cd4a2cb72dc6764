"""The spellings of dates become ISO text, which sorts as they do."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time
from itertools import groupby, islice, pairwise

from ppl.arrays import AnyArray

MONTHS = "january february march april may june july august september october november december"
MONTH_NUMBERS = {name[:length]: number for number, name in enumerate(MONTHS.split(), 1) for length in (3, 4, 9)}
CLOCK = r"(?:(?:t|,? )(?P<hour>\d\d?)(?P<rest>:\d\d[\d:.]*) ?(?P<half>[ap]m)?(?P<zone>z|[-+]\d\d:?\d\d)?)?"
DAY, MONTH_NAME, YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?", r"(?P<month>[a-z]{3,9})\.?", r"(?P<year>\d{4}|\d\d)"
ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d:\d\d)?")
SHORT_MONTH = re.compile(rf"{MONTH_NAME}[- /']'?(?P<year>\d\d)")
SPELLINGS = (
    r"(?P<year>\d{4})(?:[-/年]|[.년] ?)(?P<month>\d\d?)(?:[-/月]|[.월] ?)(?P<day>\d\d?)[.日일]?",
    r"(?P<first>\d\d?)(?P<dots>\.) ?(?P<second>\d\d?)\. ?(?P<year>\d{4})\.?",
    r"(?P<first>\d\d)(?P<dots>\.)(?P<second>\d\d)\.(?P<year>\d\d)",
    rf"(?P<first>\d\d?)[-/](?P<second>\d\d?)[-/]{YEAR}",
    rf"(?:[a-z]{{3,9}},? )?{DAY}[- /]?{MONTH_NAME},?[- /]?{YEAR}",
    rf"(?:[a-z]{{3,9}},? )?{MONTH_NAME} {DAY},? {YEAR}",
    rf"{MONTH_NAME}[- ](?P<year>\d{{4}})",
    r"(?P<month>\d\d?)/(?P<year>\d{4})",
)

LAST_SHORT_YEAR = 2068  # as POSIX has it
FEWEST_IN_ORDER, SAMPLED = 8, 200  # rows: fewer may fall by chance, and more would add nothing
BEYOND_CHANCE = 2.5  # in n shuffled rows, the rises less the falls have an sd of about 0.6 √n

Parts = dict[str, str]


class UnclearDate(Exception):
    """Its arguments are the text, what is wrong with it, and whether stating the order of day and month would help."""


def iso(moment: date) -> str:
    """A date, with its time unless that is midnight. A time in a known zone is given in UTC."""
    if not isinstance(moment, datetime):
        return moment.isoformat()
    if moment.tzinfo is not None:
        moment = moment.astimezone(UTC).replace(tzinfo=None)
    return moment.isoformat().removesuffix("T00:00:00")


def read_dates(texts: Sequence[str], stated: bool | None = None) -> list[str] | None:
    """The dates of a column, or None unless every text is shaped like one.

    The whole column settles whether the day comes first, unless that is `stated`. Years may then have two digits.
    """
    if all(map(ISO.fullmatch, texts)):
        with suppress(ValueError):
            return [iso(datetime.fromisoformat(text)) for text in texts]
    dates = []
    for text in texts:
        if (parts := _parts(text)) is None:
            return None
        dates.append(parts)
    day_first, month_first = (
        [_join(parts, (order or "dots" in parts) if stated is None else stated) for parts in dates]
        for order in (True, False)
    )
    for text, parts, one, other in zip(texts, dates, day_first, month_first, strict=True):
        if len(parts["year"]) == 2 and stated is None:
            span = f"{LAST_SHORT_YEAR - 99} to {LAST_SHORT_YEAR}"
            raise UnclearDate(text, f"does not give its century, which a stated order takes to be {span}", True)
        if one is None and other is None:
            raise UnclearDate(text, "looks like a date, but there is no such day or time", False)
    complete = [[day for day in days if day] for days in (day_first, month_first) if None not in days]
    if complete and complete[0] == complete[-1]:
        return complete[0]
    unclear = next(text for text, one, other in zip(texts, day_first, month_first, strict=True) if one != other)
    problem = "is in a column of dates that does not settle whether the day or the month comes first"
    raise UnclearDate(unclear, problem, bool(complete))


def direction(cells: AnyArray) -> int:
    """1 for dates that mostly rise from row to row, -1 for those that mostly fall, and 0 for anything else.

    In a long panel they go back at each new subject, or repeat for each. Day first and month first must agree.
    """
    spelt = (iso(each) if isinstance(each, date) else str(each).strip() for each, _ in groupby(cells.tolist()))
    texts, found = list(islice(spelt, SAMPLED)), set()
    for day_first in True, False:
        with suppress(UnclearDate):
            days = read_dates(texts, day_first) or []
            net = sum((b > a) - (b < a) for a, b in pairwise(days))
            is_clear = abs(net) >= max(FEWEST_IN_ORDER - 1, BEYOND_CHANCE * math.sqrt(max(len(days) - 1, 0)))
            found.add(is_clear * (1 if net > 0 else -1))
    return found.pop() if len(found) == 1 else 0


def months_in_order(texts: Sequence[str]) -> list[str] | None:
    """Texts such as `Jan-20` by the calendar. None if they are not all so, or may as well be days in another order."""
    months: dict[str, tuple[int, int]] = {}
    for text in texts:
        if not (match := SHORT_MONTH.fullmatch(text.lower())) or match["month"] not in MONTH_NUMBERS:
            return None
        months[text] = MONTH_NUMBERS[match["month"]], int(match["year"])
    count = {text: 12 * year + month for text, (month, year) in months.items()}
    ordered = sorted(texts, key=count.__getitem__)
    # Years of two digits lie on a circle, which is cut at its widest gap: `Dec-99` comes before `Jan-00`.
    gaps = [(count[text] - count[ordered[at - 1]]) % 1200 for at, text in enumerate(ordered)]
    start = max(range(len(gaps)), key=gaps.__getitem__, default=0)
    ordered = ordered[start:] + ordered[:start]
    steps = {(count[later] - count[earlier]) % 1200 for earlier, later in pairwise(ordered)}
    may_be_days = all(1 <= number <= 31 for _, number in months.values()) and steps not in ({1}, {3})
    return None if may_be_days and ordered != sorted(texts, key=months.__getitem__) else ordered


def _parts(text: str) -> Parts | None:
    for spelling in SPELLINGS:
        if match := re.fullmatch(spelling + CLOCK, text.lower()):
            parts = {name: part for name, part in match.groupdict().items() if part}
            if not parts.get("month", "").isalpha() or parts["month"] in MONTH_NUMBERS:
                return parts
    return None


def _join(parts: Parts, day_first: bool) -> str | None:
    day = parts.get("day") or parts.get("first" if day_first else "second")
    month = parts.get("month") or parts["second" if day_first else "first"]
    year, hour = int(parts["year"]), int(parts.get("hour", 0))
    if len(parts["year"]) == 2:
        year = LAST_SHORT_YEAR - (LAST_SHORT_YEAR - year) % 100
    if "half" in parts:
        hour = hour % 12 + 12 * (parts["half"] == "pm")
    with suppress(ValueError, OverflowError):
        clock = time.fromisoformat(f"{hour:02}{parts.get('rest', '')}{parts.get('zone', '').upper()}")
        calendar_day = date(year, MONTH_NUMBERS.get(month) or int(month), int(day or 1))
        return iso(datetime.combine(calendar_day, clock)) if day else calendar_day.isoformat()[:7]
    return None
