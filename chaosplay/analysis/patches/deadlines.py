"""Drafts a deadline for a site: `asyncio.timeout` in async Python, and a signal in JavaScript."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from chaosplay.analysis.patches.editing import Editor, NoSafeEdit, Options, end_of, items_of, start_of
from chaosplay.analysis.patches.files import Draft, Files, where_safe
from chaosplay.analysis.patches.spellings import set_options_of
from chaosplay.analysis.patches.timeouts import assumption
from chaosplay.core.text import exact_seconds
from chaosplay.programs.origins import YOU, Place
from chaosplay.programs.sites import Site
from chaosplay.programs.source import CALLS, FUNCTIONS, callee_of, nodes_in, spans
from chaosplay.scenario.server import Server

if TYPE_CHECKING:
    from ast_grep_py import SgNode

# By what is called: the argument that holds the options, and the path to the signal within them.
_SIGNALS = {
    "(generate|stream)(Text|Object)|embed|embedMany": (0, ("abortSignal",)),
    "generateContent(Stream)?": (0, ("config", "abortSignal")),
    "create|parse|stream|invoke|fetch": (1, ("signal",)),
}
_LOOPS = ("for_statement", "while_statement")
# Real replies often take longer than this many seconds.
_SHORTEST = 10


class OtherSite(NamedTuple):
    """Another site of the same call, whose time adds to that of a deadline which does not cover it."""

    site: Site
    worst_case: float
    """Whatever the provider does. Infinity if it has no end."""


def deadline_drafts(
    files: Files,
    site: Site,
    budget: float,
    is_one_of_many: bool,
    server: Server,
    other_sites: Callable[[], Sequence[OtherSite]] = list,
) -> Iterator[Draft]:
    """`budget` is for the whole call. If the step `is_one_of_many`, one deadline around all is best."""
    if site.is_installed or site.is_blocking or not site.stack:
        return
    others = other_sites()
    if site.language == "js":
        # Each try of the program's own loop makes a new signal.
        tries = math.prod(each.tries for each in site.retriers if each.place and each.by != site.library)
        for share in _shares_of(budget, others, inside=1):
            yield from where_safe(partial(_with_a_signal, files, site, rounded(share / tries), server))
        return
    places = _outside_the_retriers(site)
    if not is_one_of_many:
        places.reverse()
    for place in places:
        outside = [each for each in others if place not in each.site.stack]
        for share in _shares_of(budget, outside, inside=1 + len(others) - len(outside)):
            for way in (_with_a_block, _with_wait_for):
                yield from where_safe(partial(way, files, site, place, rounded(share), server))


def _shares_of(budget: float, outside: Sequence[OtherSite], inside: int) -> list[float]:
    """Lists the times to allow the sites inside a deadline, the best first.

    The best leaves the other sites their worst cases, and an even share to each that has none yet. If that
    is too little, the whole budget still ends a call that had no end.
    """
    bounded = [each.worst_case for each in outside if each.worst_case < math.inf]
    share = (budget - sum(bounded)) * inside / (inside + len(outside) - len(bounded))
    return [share, budget] if _SHORTEST <= share < budget else [budget]


def rounded(seconds: float) -> int:
    return max(1, int(seconds // 5 * 5) if seconds >= 20 else int(seconds))


def _draft(files: Files, editor: Editor, limit: int, server: Server) -> Draft:
    return Draft(
        f"Give the call a deadline of {exact_seconds(limit)}",
        files.with_edits(editor),
        assumes=assumption(limit, server, "that a whole real reply takes less than"),
        guards=("retry-after",),
    )


def _outside_the_retriers(site: Site) -> list[Place]:
    """Returns the program's lines, outermost first, at which a deadline would not itself be retried."""
    outer = next((each for each in site.retriers if each.place), None)
    lines = [str(place) for place in site.stack]
    if outer is None or str(outer.place) not in lines:
        return list(site.stack)
    at = lines.index(str(outer.place))
    # A library that the program calls retries beneath that line. A decorator retries around it.
    is_a_decorator = outer.by not in (YOU, site.library)
    return list(site.stack[: at if is_a_decorator else at + 1])


def _with_a_block(files: Files, site: Site, place: Place, limit: int, server: Server) -> Draft:
    editor = Editor(files.open(place.file))
    functions = editor.file.nodes_at(place.line, FUNCTIONS)
    body = functions[-1].field("body") if functions and functions[-1].text().startswith("async") else None
    if body is None:
        raise NoSafeEdit
    statements = _statements_to_bound(body, place, site)
    inside = [each for statement in statements for each in nodes_in(statement)]
    # A timeout must not stay open across a yield, and indenting would change a string of several lines.
    if any(each.kind() == "yield" or (each.kind() == "string" and "\n" in each.text()) for each in inside):
        raise NoSafeEdit
    start = editor.line_start(start_of(statements[0]))
    end = end_of(statements[-1])
    if editor.file.text[start : start_of(statements[0])].strip():
        raise NoSafeEdit
    indented = re.sub(r"(?m)^(?=[ \t]*\S)", editor.one_indent, editor.file.text[start:end])
    editor.import_module("asyncio")
    editor.replace_between(
        start, end, f"{editor.indent_of(statements[0])}async with asyncio.timeout({limit}):\n{indented}"
    )
    return _draft(files, editor, limit, server)


def _statements_to_bound(body: "SgNode", place: Place, site: Site) -> list["SgNode"]:
    """Returns the statement at a line, or the loop that retries it; and with a stream, those that read it."""
    blocks = [each for each in nodes_in(body, place.line) if each.kind() == "block"]
    statements = [each for block in blocks for each in block.children() if spans(each, place.line)]
    if not statements:
        raise NoSafeEdit
    is_retried_here = any(each.by == YOU and each.place == place for each in site.retriers)
    loops = [each for each in statements if each.kind() in _LOOPS]
    statement = loops[-1] if is_retried_here and loops else statements[-1]
    name = re.match(r"(\w+) *= ", statement.text())
    if not (site.stream and name):
        return [statement]
    following = statement.next_all()
    readers = [at for at, each in enumerate(following, 1) if re.search(rf"\b{name[1]}\b", each.text())]
    return [statement, *following[: readers[-1] if readers else 0]]


def _with_wait_for(files: Files, site: Site, place: Place, limit: int, server: Server) -> Draft:
    """Wraps the call in `asyncio.wait_for`, which suits `asyncio.run(...)` and Pythons before 3.11."""
    editor = Editor(files.open(place.file))
    awaited = [items_of(each)[0] for each in editor.file.nodes_at(place.line, ("await",)) if items_of(each)]
    for call in editor.file.nodes_at(place.line, CALLS):
        arguments = call.field("arguments")
        if callee_of(call) == "asyncio.run" and arguments:
            awaited += items_of(arguments)[:1]
    if not awaited:
        raise NoSafeEdit
    editor.import_module("asyncio")
    editor.wrap(awaited[0], "asyncio.wait_for(", f", timeout={limit})")
    return _draft(files, editor, limit, server)


def _with_a_signal(files: Files, site: Site, limit: int, server: Server) -> Draft:
    editor = Editor(files.open(site.stack[-1].file))
    for call in reversed(editor.file.nodes_at(site.stack[-1].line, CALLS)):
        for callee, (argument, path) in _SIGNALS.items():
            if re.search(rf"(^|\.)({callee})$", callee_of(call)):
                options: Options = {path[-1]: f"AbortSignal.timeout({limit * 1000})"}
                set_options_of(editor, call, {path[0]: options} if path[1:] else options, argument, True)
                return _draft(files, editor, limit, server)
    raise NoSafeEdit
