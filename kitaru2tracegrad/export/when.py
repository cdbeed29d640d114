"""The times that `--since` and `--until` take."""

import re
from datetime import UTC, datetime, timedelta

from kitaru2tracegrad.errors import CommandFailed, UserError
from kitaru2tracegrad.records import Window

# A capital M is refused, since it may well mean months.
AGE = re.compile(r"(\d+) ?([mhdwHDW])")
UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
# Python takes any character for the T, and would read 2026-01-05+02:00 as two in the morning.
DATE = re.compile(r"\d{4}-?\d\d-?\d\d([T ].+)?")


def window_of(
    since: str | None, until: str | None, tag: str | None, *, late_arrivals: bool = False
) -> Window | None:
    """The flags as times, both counted from one reading of the clock. None without any flag."""
    if since is None and until is None and tag is None:
        return None
    now = datetime.now(UTC).replace(microsecond=0)
    start, end = _moment("--since", since, now), _moment("--until", until, now)
    if start and end and start >= end:
        message = f"--since {since} is not earlier than --until {until}"
        remedy = "A window runs from `--since` up to `--until`, as in `--since 7d --until 24h`."
        raise CommandFailed(UserError.USAGE, message, remedy=remedy)
    return Window(start, end, tag, late_arrivals)


def _moment(flag: str, text: str | None, now: datetime) -> datetime | None:
    """An age or a date as a time in UTC. A date without a zone is in UTC already."""
    if text is None:
        return None
    try:
        if age := AGE.fullmatch(text):
            return now - timedelta(**{UNITS[age[2].lower()]: int(age[1])})
        if DATE.fullmatch(text.upper()):
            moment = datetime.fromisoformat(text.upper())
            return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        pass
    remedy = "Give an age (`30m`, `24h`, `7d`, `2w`), or `2026-03-01` or `2026-03-01T08:00+01:00`."
    raise CommandFailed(UserError.USAGE, f"{flag} {text} is not a time", remedy=remedy)
