"""How figures and users' text are written, the same way everywhere."""

import difflib
import math
import re
from collections.abc import Iterable

# Control characters (escapes among them), lone surrogates, and marks that reorder a line.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


# From here on, a time that is rounded to milliseconds reads as "1 s".
_NEARLY_A_SECOND = 0.9995
# Each unit's name, its length, and the time from which it is used. Seconds go on to three minutes, since
# "91.5 s" and "120 s" are how people think of timeouts. Each bound is where rounding reaches a round figure.
_LARGE_UNITS = (("days", 86400, 47.95 * 3600), ("h", 3600, 59.95 * 60), ("min", 60, 179.95))
_MOST_NAMES_IN_A_HINT = 16


def printable(text: str) -> str:
    """Returns the text as one line that a terminal or an XML file shows, and does not obey."""
    return _UNSAFE.sub(_escaped, text)


def _escaped(found: re.Match[str]) -> str:
    if found[0].isspace():
        return " "
    return ascii(found[0]).strip("'")


def quoted(value: object) -> str:
    """Writes a user's value so that it is short and safe enough to stand in a message."""
    if isinstance(value, dict):
        return "a table"
    if isinstance(value, list | tuple):
        return "a list"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int) and value.bit_length() > 128:
        return "a huge number"
    text = printable(str(value)[:200])
    if len(text) > 60:
        text = text[:59] + "…"
    return f'"{text}"' if isinstance(value, str) else text


def closest(name: str, names: Iterable[str]) -> str | None:
    """Returns the one of `names` that a mistyped name most resembles, if it resembles any."""
    matches = difflib.get_close_matches(name[:100].lower(), names, n=1, cutoff=0.5)
    return matches[0] if matches else None


def nearest(name: str, valid: Iterable[str]) -> str:
    """Returns the end of a message about an unknown name: what was perhaps meant, and what is valid."""
    names = list(valid)
    hint = ""
    if close := closest(name, names):
        hint += f' Did you mean "{close}"?'
    if 0 < len(names) <= _MOST_NAMES_IN_A_HINT:
        hint += f" Valid: {', '.join(names)}."
    return hint


def number(value: float, places: int = 2) -> str:
    """Writes a number with at most so many decimal places, and no trailing zeros."""
    # Halves round up, as readers expect, and not to the nearest even digit.
    text = f"{value * (1 + 1e-12):.{places}f}"
    return text.rstrip("0").rstrip(".") if places else text


def _in_seconds(value: float) -> str:
    if value < 1:
        return number(value, 3)
    if value < 10:
        return number(value, 2)
    return number(value, 1)


def time_unit(value: float) -> tuple[str, int]:
    """Returns the unit, from seconds up, in which a time reads best, and that unit's length in seconds."""
    for name, length, used_from in _LARGE_UNITS:
        if value >= used_from:
            return name, length
    return "s", 1


def seconds(value: float | None) -> str:
    """Writes a time as "250 ms", "91.5 s", "30 min" or "2 h". None and infinity are "unbounded"."""
    if value is None or value == math.inf:
        return "unbounded"
    if 0 < value < _NEARLY_A_SECOND:
        places = 0 if value >= 0.001 else 1
        return f"{number(value * 1000, places)} ms"
    unit, length = time_unit(value)
    if length > 1:
        return f"{number(value / length, 1)} {unit}"
    return f"{_in_seconds(value)} s"


def exact_seconds(value: float | None) -> str:
    """Writes a time that must not be rounded, such as a setting or a limit: "10 min", but "200 s"."""
    if value is None or value == math.inf or value < 1:
        return seconds(value)
    for unit, length, used_from in _LARGE_UNITS:
        if value >= used_from and value % (length / 2) == 0:
            return f"{number(value / length, 1)} {unit}"
    return f"{number(value, 3)} s"


def seconds_beside(value: float | None, limit: float) -> str:
    """Writes a time beside its limit, with more digits if rounding would hide which is longer."""
    if value is None or value == limit or seconds(value) != seconds(limit):
        return seconds(value)
    rounded = number(value, 1)
    is_on_the_same_side = (float(rounded) - limit) * (value - limit) > 0
    return f"{rounded if is_on_the_same_side else number(value, 6)} s"


def over(watched: float) -> str:
    """Writes the duration of a call that was still running when we stopped watching, as in "over 2 h"."""
    if watched < 1:
        return f"over {seconds(watched)}"
    # It is rounded down, so that "over" stays true.
    unit, length = time_unit(math.floor(watched))
    amount = math.floor(watched) if length == 1 else math.floor(watched / (length / 10)) / 10
    return f"over {number(amount, 1)} {unit}"


def seconds_range(low: float | None, high: float | None) -> str:
    """Writes a range of times, such as "1.2–1.5 s", or one time if its ends read the same."""
    if low is None or high is None or high == math.inf or seconds(low) == seconds(high):
        return seconds(high)
    if high < _NEARLY_A_SECOND:
        return f"{low * 1000:.0f}–{seconds(high)}"
    if time_unit(low) != time_unit(high):
        return f"{seconds(low)}–{seconds(high)}"
    _, length = time_unit(high)
    start = _in_seconds(low) if length == 1 else number(low / length, 1)
    return f"{start}–{seconds(high)}"


def rate(per_second: float) -> str:
    """Writes how often something happens, such as "3 a second" or "2 a minute"."""
    if per_second >= 1:
        return f"{number(per_second)} a second"
    if per_second * 60 >= 0.995:
        return f"{number(per_second * 60, 1)} a minute"
    return f"{number(per_second * 3600, 1)} an hour"


def count_range(low: float, high: float) -> str:
    """Writes a range of counts, such as "3–9", or one count if its ends are equal."""
    return f"{low:,.0f}" if low == high else f"{low:,.0f}–{high:,.0f}"


def percent(share: float) -> str:
    if 0 < share < 1:
        # Rounding must not turn "nearly all" into "all", nor "a few" into "none".
        share = min(max(share, 0.001), 0.999)
    return f"{number(share * 100, 1)}%"


def lower_first(sentence: str) -> str:
    """Returns a sentence as it reads in the middle of another."""
    return sentence[:1].lower() + sentence[1:]


def sentence_case(text: str) -> str:
    """Capitalises the first word, unless it is a name such as max_retries or p95."""
    is_a_name = re.match(r"\S*[_\d]", text)
    return text if is_a_name else text[:1].upper() + text[1:]


def plural(count: float, noun: str, several: str = "") -> str:
    """Writes a count with its noun, such as "3 calls". `several` is the noun's plural, if irregular."""
    if count != 1:
        noun = several or f"{noun}s"
    return f"{count:,.0f} {noun}"


def listed(names: Iterable[str], most: int = 5) -> str:
    """Returns "a, b and c", and of a long list only the beginning."""
    shown = [printable(name) for name in names]
    if not shown:
        return ""
    if len(shown) > most:
        shown[most - 1 :] = [f"{len(shown) - most + 1:,} more"]
    leading = ", ".join(shown[:-1])
    return " and ".join(part for part in (leading, shown[-1]) if part)


def money(amount: float) -> str:
    """Writes dollars to the cent, or to three significant digits where cents would hide the figure."""
    if amount >= 1 or not amount:
        return f"${amount:,.2f}"
    places = 2 - math.floor(math.log10(amount))
    dollars, _, decimals = f"{amount:.{places}f}".partition(".")
    return f"${dollars}.{decimals.rstrip('0').ljust(2, '0')}"
