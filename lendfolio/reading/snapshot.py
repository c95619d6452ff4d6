"""When a file was taken, judged by the dates in it, of which a few may be slips."""

from collections import Counter
from collections.abc import Callable
from datetime import date, timedelta
from itertools import accumulate, pairwise

from lendfolio.loans.timeline import month_of

BUSY_MONTH = 10  # rows
STRAY_SHARE = 0.01  # of a busy month's rows: so few after it do not make a later month
MOST_SLIPS = 0.02  # of all rows, after a long silence
# Open loans show activity every month. The last loans of a closed book may end many months apart.
OPEN_SILENCE, CLOSED_SILENCE = timedelta(days=100), timedelta(days=550)


def before_silence(days: Counter[date], usual: date, silence: timedelta) -> date:
    """The last day, or the last before a long silence that begins after `usual` and that only a few rows follow."""
    later = days.total()
    for day, following in pairwise(sorted(days)):
        later -= days[day]
        if day >= usual and following - day > silence and later <= max(1, MOST_SLIPS * days.total()):
            return day
    return max(days)


def before_strays(days: Counter[date], period_of: Callable[[date], int] = month_of) -> date:
    """The last day, or the last of a busy period that hardly any rows follow."""
    periods, later = Counter[int](), days.total()
    for day, rows in days.items():
        periods[period_of(day)] += rows
    for period, rows in sorted(periods.items()):
        later -= rows
        if rows >= BUSY_MONTH and later <= max(1, STRAY_SHARE * rows):
            return max(day for day in days if period_of(day) == period)
    return max(days)


def median_day(days: Counter[date]) -> date:
    ordered, half = sorted(days), days.total() / 2
    so_far = accumulate(days[day] for day in ordered)
    return next(day for day, rows in zip(ordered, so_far, strict=True) if rows >= half)
