"""Drafts a check of a reply's end and content: one small function, through which the reply then passes.

`check_code.py` has those functions. This file finds the place where a reply, or a stream, can go through one.
"""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from chaosplay.analysis.patches import check_code
from chaosplay.analysis.patches.editing import Editor, NoSafeEdit, end_of
from chaosplay.analysis.patches.files import Draft, Files, where_safe
from chaosplay.programs.sites import Site
from chaosplay.programs.source import CALLS, FUNCTIONS, SourceFile, callee_of, nodes_in

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_METHODS = (
    "create|parse|stream|a?completion|generate_content(_stream)?|generateContent(Stream)?|send_message|sendMessage"
    "|a?invoke|astream|run|run_sync|(generate|stream)Text"
)
# By the package that the program calls, the shape of what it returns. A vendor's SDK returns its API's own.
_SHAPES = {
    "@?lang(chain|graph).*": "langchain",
    "pydantic_ai": "pydantic_ai",
    "ai": "ai",
    "litellm": "chat",
    "openai|anthropic|@anthropic-ai/sdk|google.genai|@google/genai": "",
}
_LOOPS = ("for_statement", "for_in_clause", "for_in_statement")
_WORDS = "Check how the reply ended, and that it has content"


class _Check(NamedTuple):
    name: str
    code: str


def _check_for(site: Site, file: SourceFile, is_a_stream: bool, is_async: bool = False) -> _Check:
    shapes = [shape for packages, shape in _SHAPES.items() if re.fullmatch(packages, site.library)]
    if not shapes:
        raise NoSafeEdit
    shape = shapes[0] or site.api
    code = check_code.BY_LANGUAGE[site.language].get((shape, is_a_stream))
    if code is None:
        raise NoSafeEdit
    if is_async and file.is_python:
        code = code.replace("def ", "async def ").replace(" for chunk in", " async for chunk in")
    found = re.search(r"(?:def|function\*?) (\w+)", code)
    assert found
    return _Check(found[1], code)


def check_drafts(files: Files, site: Site) -> Iterator[Draft]:
    ways: list[Callable[[Editor, SgNode, Site], None]] = [_in_the_chain, _around_the_call]
    if site.stream:
        ways = [_where_it_is_read, _after_the_stream, _around_the_call]
    yield from where_safe(*(partial(_drafted, files, site, way) for way in ways))


def _drafted(files: Files, site: Site, way: "Callable[[Editor, SgNode, Site], None]") -> Draft:
    if site.is_installed or not site.stack:
        raise NoSafeEdit
    editor = Editor(files.open(site.stack[-1].file))
    calls = editor.file.nodes_at(site.stack[-1].line, CALLS)
    calls = [each for each in calls if re.search(rf"(^|\.)({_METHODS})$", callee_of(each))]
    if not calls:
        raise NoSafeEdit
    way(editor, calls[-1], site)
    return Draft(_WORDS, files.with_edits(editor))


def _awaited(call: "SgNode") -> "SgNode":
    parent = call.parent()
    return parent if parent and parent.kind() in ("await", "await_expression") else call


def _pass_through(editor: Editor, node: "SgNode", check: _Check) -> None:
    editor.add_function(*check)
    parent = node.parent()
    if parent and parent.kind() == "parenthesized_expression" and "\n" not in parent.text():
        editor.wrap(parent, check.name, "")
    else:
        editor.wrap(node, f"{check.name}(", ")")


def _around_the_call(editor: Editor, call: "SgNode", site: Site) -> None:
    reply = _awaited(call)
    check = _check_for(site, editor.file, site.stream, is_async=site.stream and not site.is_blocking)
    statement = _statement_that_names(reply)
    if statement and not site.stream and (reply is not call or site.is_blocking):
        editor.add_function(*check)
        line = editor.in_its_style(
            f"{check.name}({_name_given_to(reply)}){'' if editor.file.is_python else ';'}"
        )
        editor.add_line_after(statement, line)
    elif reply is call and not editor.file.is_python:
        editor.add_function(*check)
        editor.insert(end_of(call), f".then({check.name})")
    else:
        _pass_through(editor, reply, check)


def _name_given_to(node: "SgNode") -> str:
    parent = node.parent()
    if parent is None:
        return ""
    name = parent.field("left") or parent.field("name") or parent.field("alias")
    return (
        name.text() if name and parent.kind() in ("assignment", "variable_declarator", "as_pattern") else ""
    )


def _statement_that_names(node: "SgNode") -> "SgNode | None":
    """Returns the statement `name = ...` whose whole value this is, if that has its lines to itself."""
    naming = node.parent()
    statement = naming.parent() if naming and _name_given_to(node).isidentifier() else None
    if statement is None or statement.kind() not in ("expression_statement", "lexical_declaration"):
        return None
    neighbours = [each for each in (statement.prev(), statement.next()) if each and each.kind() != "comment"]
    lines = (statement.range().start.line, statement.range().end.line)
    return (
        None
        if any(each.range().start.line in lines or each.range().end.line in lines for each in neighbours)
        else statement
    )


def _scope_of(call: "SgNode", file: SourceFile) -> "SgNode":
    return next((each for each in call.ancestors() if each.kind() in FUNCTIONS), file.root)


def _where_it_is_read(editor: Editor, call: "SgNode", site: Site) -> None:
    """Puts the check on the loop that reads the stream, since the program may close or enter the stream."""
    stream = _awaited(call)
    name = _name_given_to(stream)
    for loop in nodes_in(_scope_of(call, editor.file)):
        source = loop.field("right") if loop.kind() in _LOOPS else None
        if source is None or end_of(source) < end_of(call):
            continue
        check = _check_for(site, editor.file, True, is_async=loop.text().startswith("async"))
        if source.text() in (name, stream.text()):
            _pass_through(editor, source, check)
            return
        if source.text() == f"{name}.textStream":
            editor.add_function(*check)
            editor.replace(source, f"{check.name}({name})")
            return
    raise NoSafeEdit


def _after_the_stream(editor: Editor, call: "SgNode", site: Site) -> None:
    """Anthropic's `with client.messages.stream(...) as stream` keeps the whole message."""
    block = next((each for each in call.ancestors() if each.kind() == "with_statement"), None)
    body = block.field("body") if block else None
    name = _name_given_to(call)
    if not (block and body and name and site.api == "messages"):
        raise NoSafeEdit
    readers = [each for each in body.children() if f"{name}.text_stream" in each.text()]
    if not readers or readers[-1].kind() == "return_statement":
        raise NoSafeEdit
    check = _check_for(site, editor.file, is_a_stream=False)
    editor.add_function(*check)
    message = f"{'await ' if block.text().startswith('async') else ''}{name}.get_final_message()"
    editor.add_line_after(readers[-1], f"{check.name}({message})")


def _in_the_chain(editor: Editor, call: "SgNode", site: Site) -> None:
    """A LangChain parser leaves only the text, so the check must come before it."""
    parsers = [
        each
        for each in nodes_in(editor.file.root)
        if each.kind() in CALLS
        and callee_of(each).endswith("OutputParser")
        and (parent := each.parent())
        and parent.kind() == "binary_operator"
    ]
    if len(parsers) != 1:
        raise NoSafeEdit
    check = _check_for(site, editor.file, is_a_stream=False)
    editor.add_function(*check)
    editor.wrap(parsers[0], f"{check.name} | ", "")
