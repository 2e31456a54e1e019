"""Edits source text so that its layout, its comments and its line endings stay as they are."""

import difflib
import re
import sys
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from chaosplay.programs.source import CALLS, SourceFile, first_line, nodes_in

if TYPE_CHECKING:
    from ast_grep_py import SgNode

Options = Mapping[str, "str | Options"]
"""The code of each option's value, or the options within it."""

_IMPORTS = ("import_statement", "import_from_statement", "future_import_statement")
_SPLATS = ("dictionary_splat", "spread_element")
_A_PLAIN_VALUE = re.compile(r"[\d_.e *]+|None|null|undefined")


class NoSafeEdit(Exception):
    """The value is not written here, or the code has a form that we cannot be sure of."""


class _Edit(NamedTuple):
    start: int
    end: int
    text: str


class Editor:
    """Collects edits to one file, all of which refer to the text as it was."""

    def __init__(self, file: SourceFile) -> None:
        self.file = file
        self._edits: list[_Edit] = []

    @property
    def text(self) -> str:
        """The file with the edits made. Those at one position keep their order."""
        text = self.file.text
        newline = "\r\n" if "\r\n" in text else "\n"
        in_order = sorted(dict.fromkeys(self._edits), key=lambda edit: edit.start)
        for start, end, new in reversed(in_order):
            text = text[:start] + new.replace("\r\n", "\n").replace("\n", newline) + text[end:]
        return text

    def insert(self, at: int, text: str) -> None:
        self._edits.append(_Edit(at, at, text))

    def replace(self, node: "SgNode", text: str) -> None:
        self._edits.append(_Edit(start_of(node), end_of(node), text))

    def replace_between(self, start: int, end: int, text: str) -> None:
        self._edits.append(_Edit(start, end, text))

    def wrap(self, node: "SgNode", before: str, after: str) -> None:
        self.insert(start_of(node), before)
        self.insert(end_of(node), after)

    def add_line_after(self, statement: "SgNode", code: str) -> None:
        at = self.next_line(end_of(statement) - 1)
        newline = "" if self.file.text[at - 1] == "\n" else "\n"
        self.insert(at, f"{newline}{self.indent_of(statement)}{code}\n")

    def remove_lines_of(self, node: "SgNode") -> None:
        self.replace_between(self.line_start(start_of(node)), self.next_line(end_of(node) - 1), "")

    def line_start(self, at: int) -> int:
        return self.file.text.rfind("\n", 0, at) + 1

    def next_line(self, at: int) -> int:
        return self.file.text.find("\n", at) + 1 or len(self.file.text)

    def indent_of(self, node: "SgNode") -> str:
        line = self.file.text[self.line_start(start_of(node)) : start_of(node)]
        return line[: len(line) - len(line.lstrip())]

    @property
    def one_indent(self) -> str:
        found = re.search(r"[:{(]\r?\n(\t| +)[^\s*]", self.file.text)
        if found:
            return found[1]
        return "    " if self.file.is_python else "  "

    def in_its_style(self, code: str) -> str:
        """Takes code that is indented by four spaces, with double quotes and, in JavaScript, semicolons."""
        text = self.file.text
        code = re.sub(r"(?m)^(?:    )+", lambda spaces: self.one_indent * (len(spaces[0]) // 4), code)
        if text.count("'") > 2 * text.count('"'):
            code = re.sub(r'(?<!")"(?!")', "'", code)
        if not (self.file.is_python or re.search(r";\s*$", text, re.MULTILINE)):
            code = re.sub(r"(?m);$", "", code)
        return code

    def set_options(self, holder: "SgNode", options: Options, may_be_hidden: bool = False) -> None:
        """Sets keyword arguments, or the entries of a dictionary or an object.

        Unless it `may_be_hidden` there, an option is not added beside `**settings`, which may hold it.
        """
        added = []
        for name, value in options.items():
            given = option_in(holder, name)
            if given is None:
                added.append(self._entry(holder.kind(), name, value))
            elif isinstance(value, str) and _A_PLAIN_VALUE.fullmatch(given.text()):
                self.replace(given, value)
            elif isinstance(value, str):
                raise NoSafeEdit
            else:
                self.set_options(_options_within(given), value)
        if added and not may_be_hidden and any(each.kind() in _SPLATS for each in items_of(holder)):
            raise NoSafeEdit
        self.append_to(holder, added)

    def _entry(self, holder: str, name: str, value: "str | Options") -> str:
        code = value if isinstance(value, str) else self.literal(value)
        if holder == "argument_list":
            return f"{name}={code}"
        return f"{name}: {code}" if holder == "object" else self.in_its_style(f'"{name}": {code}')

    def literal(self, options: Options) -> str:
        holder = "dictionary" if self.file.is_python else "object"
        entries = ", ".join(self._entry(holder, name, value) for name, value in options.items())
        return f"{{{entries}}}" if self.file.is_python else f"{{ {entries} }}"

    def append_to(self, holder: "SgNode", added: list[str]) -> None:
        """Adds items to a bracketed list, each on a line of its own if the others are."""
        if not added:
            return
        items = items_of(holder)
        closing = holder.children()[-1]
        if not items:
            padding = " " if holder.kind() == "object" else ""
            self.insert(start_of(closing), padding + ", ".join(added) + padding)
            return
        last = items[-1]
        is_a_line_each = first_line(closing) > last.range().end.line + 1 and (
            len(items) == 1 or first_line(last) > first_line(items[-2])
        )
        if not is_a_line_each:
            self.insert(end_of(last), "".join(f", {each}" for each in added))
            return
        has_comma = any(each.kind() == "," and start_of(each) >= end_of(last) for each in holder.children())
        if not has_comma:
            self.insert(end_of(last), ",")
        lines = ",\n".join(self.indent_of(last) + each for each in added)
        self.insert(self.line_start(start_of(closing)), lines + (",\n" if has_comma else "\n"))

    def _imports(self) -> list["SgNode"]:
        def is_one(node: "SgNode") -> bool:
            return node.kind() in _IMPORTS or bool(re.match(r"(const|var) .*= require\(", node.text()))

        statements = self.file.root.children()
        # Only those at the top, since what we add must come before any use of it.
        leading = [
            at
            for at, each in enumerate(statements)
            if each.kind().endswith(("definition", "function_declaration"))
        ]
        return [each for each in statements[: leading[0] if leading else None] if is_one(each)]

    def add_function(self, name: str, code: str) -> None:
        """Adds a function after the imports, unless an earlier change has."""
        # Types stand between « and », and only TypeScript keeps them.
        is_typed = self.file.name.endswith(("ts", "tsx"))
        code = self.in_its_style(re.sub("«(.*?)»", r"\1" if is_typed else "", code).strip())
        if code in self.file.text.replace("\r\n", "\n"):
            return
        imports = self._imports()
        if not imports or re.search(rf"\b{name}\b", self.file.text):
            raise NoSafeEdit
        gap = "\n\n" if self.file.is_python else "\n"
        at = self.next_line(end_of(imports[-1]) - 1)
        blank_lines = re.compile(r"(?:[ \t]*\r?\n)*").match(self.file.text, at)
        assert blank_lines
        self.insert(at, f"{gap}{code}\n" + gap[blank_lines[0].count("\n") :])

    def import_module(self, module: str) -> None:
        imports = [each for each in self._imports() if each.kind() != "future_import_statement"]
        if not imports:
            raise NoSafeEdit
        if any(re.fullmatch(rf"import (.*, *)?{module}(,.*)?", each.text()) for each in imports):
            return
        is_alone = imports[0].text().split()[1].partition(".")[0] not in sys.stdlib_module_names
        self.insert(self.line_start(start_of(imports[0])), f"import {module}\n" + ("\n" if is_alone else ""))

    def import_name(self, module: str, name: str) -> None:
        imports = self._imports()
        if not imports:
            raise NoSafeEdit
        for each in imports:
            if each.text().startswith(f"from {module} import"):
                names = each.field_children("name")
                # `import *` lists no names, and may not bring this one.
                if not names:
                    continue
                if name not in (one.text() for one in names):
                    self.insert(end_of(names[-1]), f", {name}")
                return
        self.insert(self.next_line(end_of(imports[-1]) - 1), f"from {module} import {name}\n")

    def drop_imports_used_only_by(self, removed: "SgNode") -> None:
        others = [
            each
            for each in nodes_in(self.file.root)
            if each.kind() == "identifier" and not _lies_in(each, removed)
        ]
        for statement in self._imports():
            used = {each.text() for each in others if not _lies_in(each, statement)}
            names = {each.text().split()[-1].partition(".")[0] for each in statement.field_children("name")}
            if names and names.isdisjoint(used) and any(name in removed.text() for name in names):
                self.remove_lines_of(statement)


def start_of(node: "SgNode") -> int:
    return node.range().start.index


def end_of(node: "SgNode") -> int:
    return node.range().end.index


def _lies_in(node: "SgNode", outer: "SgNode") -> bool:
    return start_of(outer) <= start_of(node) < end_of(outer)


def items_of(holder: "SgNode") -> list["SgNode"]:
    return [each for each in holder.children() if each.is_named() and each.kind() != "comment"]


def option_in(holder: "SgNode", name: str) -> "SgNode | None":
    """Returns the value that a keyword argument, or an entry, of that name is given."""
    for item in items_of(holder):
        key = item.field("name") if item.kind() == "keyword_argument" else item.field("key")
        if key and key.text().strip("\"'") == name:
            return item.field("value")
        if item.kind() == "shorthand_property_identifier" and item.text() == name:
            return item
    return None


def _options_within(value: "SgNode") -> "SgNode":
    if value.kind() in ("dictionary", "object"):
        return value
    # Such as `HttpOptions(...)`. What another function returns is not ours to know.
    arguments = value.field("arguments") if value.kind() in CALLS else None
    if arguments and re.search(r"(Options|Settings|Config|dict)\($", value.text().partition("(")[0] + "("):
        return arguments
    raise NoSafeEdit


def unified_diff(before: Mapping[str, str], after: Mapping[str, str]) -> str:
    """Returns the diff between two versions of some files, as `git apply` and `patch -p1` take it."""
    return "".join(line for name in sorted(after) for line in _diff_of(name, before[name], after[name]))


def _diff_of(name: str, before: str, after: str) -> Iterator[str]:
    old, new = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in (before, after))
    # Only after a tab do both tools take a name with spaces.
    ending = "\t" if " " in name else ""
    for line in difflib.unified_diff(old, new, f"a/{name}{ending}", f"b/{name}{ending}"):
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
