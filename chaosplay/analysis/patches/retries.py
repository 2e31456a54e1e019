"""Drafts changes to the program's own retrier: takes it out, or keeps it from hopeless errors."""

import re
from typing import TYPE_CHECKING

from chaosplay.analysis.patches.editing import Editor, NoSafeEdit, end_of, items_of, option_in, start_of
from chaosplay.analysis.patches.files import Draft, Files
from chaosplay.programs.origins import YOU, Retrier
from chaosplay.programs.source import CALLS, callee_of, nodes_in, retry_decorator_in, spans

if TYPE_CHECKING:
    from ast_grep_py import SgNode

GUARDS = ("blip", "retry-after")
_IN_PYTHON = """
def is_worth_retrying(error):
    status = getattr(error, "status_code", None) or getattr(error, "code", None)
    if status == 429:
        return "insufficient_quota" not in str(error)
    return not isinstance(status, int) or status in (408, 409) or status >= 500
"""
_IN_JAVASCRIPT = """
function isWorthRetrying(error«: any») {
    const status = error.status ?? error.statusCode;
    if (status === 429) return error.type !== "insufficient_quota";
    return !status || status === 408 || status === 409 || status >= 500;
}
"""


def _editor_for(files: Files, retrier: Retrier) -> tuple[Editor, int]:
    if retrier.place is None:
        raise NoSafeEdit
    return Editor(files.open(retrier.place.file)), retrier.place.line


def without_the_retrier(files: Files, retrier: Retrier) -> Draft:
    """Takes out a decorator, or LangChain's `.with_retry(...)`."""
    editor, line = _editor_for(files, retrier)
    decorator = retry_decorator_in(editor.file, line)
    chained = [
        each
        for each in nodes_in(editor.file.root)
        if each.kind() in CALLS and callee_of(each).endswith(".with_retry")
    ]
    if decorator and retrier.by != YOU:
        editor.remove_lines_of(decorator)
        editor.drop_imports_used_only_by(decorator)
    elif len(chained) == 1 and retrier.by.startswith("langchain"):
        method = chained[0].field("function")
        runnable = method.field("object") if method else None
        assert runnable
        editor.replace_between(end_of(runnable), end_of(chained[0]), "")
    else:
        raise NoSafeEdit
    return Draft(f"Let only the SDK retry, and not {retrier.name}", files.with_edits(editor), guards=GUARDS)


def with_only_useful_retries(files: Files, retrier: Retrier) -> Draft:
    editor, line = _editor_for(files, retrier)
    if editor.file.is_python:
        editor.add_function("is_worth_retrying", _IN_PYTHON)
    else:
        editor.add_function("isWorthRetrying", _IN_JAVASCRIPT)
    if retrier.by == YOU:
        _raise_in_the_handler(editor, line)
    elif retrier.by == "tenacity" and (decorator := retry_decorator_in(editor.file, line)):
        _tell_tenacity(editor, items_of(decorator)[0])
    else:
        raise NoSafeEdit
    return Draft("Retry only the errors that a retry can cure", files.with_edits(editor), guards=GUARDS)


def _tell_tenacity(editor: Editor, decorator: "SgNode") -> None:
    arguments = decorator.field("arguments")
    if arguments is None or option_in(arguments, "retry"):
        raise NoSafeEdit
    module, dot, _ = callee_of(decorator).rpartition(".")
    if not module:
        editor.import_name("tenacity", "retry_if_exception")
    editor.set_options(arguments, {"retry": f"{module}{dot}retry_if_exception(is_worth_retrying)"})


def _raise_in_the_handler(editor: Editor, line: int) -> None:
    guarding = [
        each
        for each in editor.file.nodes_at(line, ("try_statement",))
        if spans(each.field("body") or each, line)
    ]
    handlers = (
        [each for each in guarding[-1].children() if each.kind() in ("except_clause", "catch_clause")]
        if guarding
        else []
    )
    if len(handlers) != 1:
        raise NoSafeEdit
    handler = handlers[0]
    statements = items_of(handler.children()[-1])
    heading = re.match(r"except [^:]+?(?: as (\w+))?(?=:)|catch \((\w+)", handler.text())
    if not (heading and statements) or editor.line_start(start_of(statements[0])) < start_of(handler):
        raise NoSafeEdit
    error = heading[1] or heading[2] or "error"
    if not (heading[1] or heading[2]):
        editor.insert(start_of(handler) + heading.end(), " as error")
    indent = editor.indent_of(statements[0])
    if editor.file.is_python:
        code = f"{indent}if not is_worth_retrying({error}):\n{indent}{editor.one_indent}raise\n"
    else:
        code = indent + editor.in_its_style(f"if (!isWorthRetrying({error})) throw {error};") + "\n"
    editor.insert(editor.line_start(start_of(statements[0])), code)
