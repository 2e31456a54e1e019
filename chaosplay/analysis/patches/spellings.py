"""Sets a client's timeout and retries in the user's source, in the words of its library."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from chaosplay.analysis.patches.editing import Editor, NoSafeEdit, Options, items_of, option_in
from chaosplay.analysis.patches.files import Files, NothingToChange
from chaosplay.core.text import number
from chaosplay.programs.origins import Place
from chaosplay.programs.sites import Site
from chaosplay.programs.source import CALLS, SourceFile, callee_of, first_line, nodes_in

if TYPE_CHECKING:
    from ast_grep_py import SgNode


class Spelling(NamedTuple):
    """How a constructor or a method takes the two settings. A dot leads into a nested option."""

    callee: str
    """A regular expression for the end of what is called."""
    timeout: str = "timeout"
    retries: str = ""
    in_milliseconds: bool = False
    counts_the_first_try: bool = False
    argument: int = 0
    """In JavaScript, which argument holds the options."""
    vendor: str = ""
    """It applies only to a client of this vendor's."""


_LANGCHAIN = "(Azure)?ChatOpenAI|ChatAnthropic|ChatGoogleGenerativeAI|(Azure)?OpenAIEmbeddings"
_SDK_METHODS = "create|parse|stream"
_VERCEL = "(generate|stream)(Text|Object)|embed|embedMany"
_PYDANTIC_MODELS = "OpenAI(Chat|Responses)?Model|AnthropicModel"
_CONSTRUCTORS = {
    "python": (
        Spelling(
            "Client",
            "http_options.timeout",
            "http_options.retry_options.attempts",
            True,
            True,
            vendor="gemini",
        ),
        Spelling("(Async)?Client", vendor="ollama"),
        Spelling("(Async)?(Azure)?OpenAI|(Async)?Anthropic|with_options", retries="max_retries"),
        Spelling(f"{_LANGCHAIN}|init_chat_model", retries="max_retries"),
        Spelling("Router", retries="num_retries"),
        Spelling(_PYDANTIC_MODELS, "settings.timeout"),
        Spelling("Agent", "model_settings.timeout"),
        Spelling(r"httpx2?\.(Async)?Client"),
    ),
    "js": (
        Spelling("GoogleGenAI", "httpOptions.timeout", "httpOptions.retryOptions.attempts", True, True),
        Spelling(f"(Azure)?OpenAI|Anthropic|{_LANGCHAIN}", retries="maxRetries", in_milliseconds=True),
    ),
}
_CALLS = {
    "python": (
        Spelling("a?completion|a?embedding", retries="num_retries"),
        Spelling(f"{_SDK_METHODS}|post|urlopen"),
    ),
    "js": (
        Spelling(_VERCEL, "", "maxRetries"),
        Spelling(_SDK_METHODS, retries="maxRetries", in_milliseconds=True, argument=1),
    ),
}
_OTHER_NAMES = {"timeout": ("request_timeout", "default_request_timeout")}


SiteSettings = tuple[Site, float | None, int | None]
"""A site, with the timeout and the retries that its client is to have."""


class _Found(NamedTuple):
    file: SourceFile
    call: "SgNode"
    spelling: Spelling


def with_settings(files: Files, client: Site, timeout: float | None, retries: int | None) -> Files:
    """Returns the files with these settings on a site's client. None leaves one as it is."""
    found = _where_it_is_set(files, client, sets_timeout=timeout is not None)
    editor = Editor(found[0].file)
    for _, call, spelling in found:
        options: Options = {}
        if timeout is not None:
            value = number(timeout * 1000 if spelling.in_milliseconds else timeout)
            options = _with(options, _name_in_use(call, spelling.timeout), value)
        if retries is not None and re.fullmatch(_PYDANTIC_MODELS, callee_of(call)):
            options = _with(options, "provider", _provider_without_retries(editor, call, retries))
        elif retries is not None:
            options = _with(options, spelling.retries, str(retries + spelling.counts_the_first_try))
        set_options_of(editor, call, options, spelling.argument, spelling in _CALLS[client.language])
    return files.with_edits(editor)


def with_settings_at_each(files: Files, wanted: Sequence[SiteSettings]) -> Files:
    """Returns the files with settings on several clients. Raises NoSafeEdit if one cannot take them."""
    once = {
        (_where_edited(files, site, timeout), site.model, timeout, retries): site
        for site, timeout, retries in wanted
    }
    edited = files
    # From the last line up, so that no edit moves a line that another has yet to find.
    for (*_, timeout, retries), site in sorted(once.items(), key=lambda each: each[0][0], reverse=True):
        # Two sites may share a client, which then has the settings already.
        with contextlib.suppress(NothingToChange):
            edited = with_settings(edited, site, timeout, retries)
    if edited is files:
        raise NoSafeEdit
    return edited


def _where_edited(files: Files, client: Site, timeout: float | None) -> tuple[str, int]:
    file, call, _ = _where_it_is_set(files, client, sets_timeout=timeout is not None)[0]
    return file.name, first_line(call)


def set_options_of(
    editor: Editor, call: "SgNode", options: Options, argument: int, may_be_hidden: bool
) -> None:
    arguments = call.field("arguments")
    if arguments is None or arguments.kind() not in ("argument_list", "arguments"):
        raise NoSafeEdit
    given = items_of(arguments)
    if editor.file.is_python:
        editor.set_options(arguments, options, may_be_hidden)
    elif len(given) == argument:
        editor.append_to(arguments, [editor.literal(options)])
    elif len(given) > argument and given[argument].kind() == "object":
        editor.set_options(given[argument], options, may_be_hidden)
    else:
        raise NoSafeEdit


def _with(options: Options, path: str, value: str) -> Options:
    if not path:
        raise NoSafeEdit
    name, _, rest = path.partition(".")
    inner = options.get(name, {})
    assert not isinstance(inner, str)
    return {**options, name: _with(inner, rest, value) if rest else value}


def _name_in_use(call: "SgNode", name: str) -> str:
    arguments = call.field("arguments")
    return next(
        (other for other in _OTHER_NAMES.get(name, ()) if arguments and option_in(arguments, other)), name
    )


def _provider_without_retries(editor: Editor, model: "SgNode", retries: int) -> str:
    """Pydantic AI has no such setting, and must be handed an SDK's client that has."""
    vendor = "Anthropic" if callee_of(model).startswith("Anthropic") else "OpenAI"
    editor.import_name(vendor.lower(), f"Async{vendor}")
    editor.import_name(f"pydantic_ai.providers.{vendor.lower()}", f"{vendor}Provider")
    return f"{vendor}Provider({vendor.lower()}_client=Async{vendor}(max_retries={retries}))"


def _where_it_is_set(files: Files, client: Site, sets_timeout: bool) -> list[_Found]:
    if client.is_installed or client.language not in _CALLS or not client.stack:
        raise NoSafeEdit
    constructors = _CONSTRUCTORS[client.language]
    at_the_call = list(_matching(files, client.stack[-1], _CALLS[client.language], client))[-1:]
    # 1. What a call is given wins over what its client was built with.
    for each in at_the_call:
        if sets_timeout and re.search(r"\btimeout\s*[=:]", each.call.text()):
            return [each]
    # 2. The line that built it. A wrapper and its model may stand on one line, and the inner knows more.
    built = list(_matching(files, client.built, constructors, client)) if client.built else []
    if built:
        return _for_its_model([each for each in built if each.spelling == built[-1].spelling], client)
    # 3. A library that has no client takes the settings with each call.
    if at_the_call and at_the_call[0].spelling == _CALLS[client.language][0]:
        is_a_method = "." in callee_of(at_the_call[0].call).removeprefix("litellm.")
        if not is_a_method:
            return at_the_call
    # 4. Some build their client only at its first request, so we look for the one line that made them.
    names = dict.fromkeys(place.file for place in client.stack)
    written = [each for name in names for each in _matching(files, Place(name, 0), constructors, client)]
    if len(_for_its_model(written, client)) == 1 and client.library != client.vendor:
        return _for_its_model(written, client)
    if at_the_call:
        return at_the_call
    raise NoSafeEdit


def _for_its_model(found: list[_Found], client: Site) -> list[_Found]:
    naming = [
        each for each in found if re.search(rf"[\"':/]{re.escape(client.model)}[\"']", each.call.text())
    ]
    return naming[-1:] or found


def _matching(files: Files, place: Place, spellings: tuple[Spelling, ...], client: Site) -> Iterator[_Found]:
    """Yields the calls at a line that have one of these spellings, outermost first. Line 0 is any."""
    file = files.open(place.file)
    for call in nodes_in(file.root, place.line or None):
        if call.kind() not in CALLS:
            continue
        for spelling in spellings:
            if re.search(rf"(^|\.)({spelling.callee})$", callee_of(call)) and spelling.vendor in (
                "",
                client.vendor,
            ):
                yield _Found(file, call, spelling)
                break
