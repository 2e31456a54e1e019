"""A slide's text: turns Markdown's syntax tree into blocks of styled text, and lays them out in a width."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from markdown_it.tree import SyntaxTreeNode
from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Keyword, Name, Number, String, is_token_subtype
from pygments.util import ClassNotFound
from rich.cells import cell_len

from chaosplay.render.canvas.lines import Line, plain_text, wrapped

_INLINE_ROLES = {"strong": "degraded!", "em": "accent", "code_inline": "hint", "link": "accent"}
_CODE_ROLES = {Comment: "dim", Keyword: "accent!", String: "ok", Number: "outer!", Name.Decorator: "degraded"}


_QUOTE_BAR = "┃"
_COLUMN_GAP = 3
_CODE_MARGIN = "  "
# A line of code that is too long goes on beneath, indented by so much.
_CODE_WRAP_INDENT = 4

BlockKind = Literal["title", "heading", "text", "code"]


class Block(NamedTuple):
    """Text that is wrapped as one: a heading, a paragraph, or one line of code or of a table."""

    kind: BlockKind
    line: Line
    prefix: str = ""
    """What stands before its first row: the indent, and a bullet or a quote's bar."""
    is_bullet: bool = False
    """Whether it begins an item of a list. The speaker reveals those one at a time."""
    tight: bool = False
    """Whether it follows the block before it with no empty row between."""

    @property
    def text(self) -> str:
        return plain_text(self.line)


def is_comment(node: SyntaxTreeNode) -> bool:
    return node.type == "html_inline" and node.content.startswith("<!--")


def _inline(node: SyntaxTreeNode, role: str) -> Iterator[tuple[str, str]]:
    """Yields a node's text, piece by piece, each with its role."""
    role = _INLINE_ROLES.get(node.type, role)
    if node.type == "softbreak":
        yield " ", role
    elif node.type == "hardbreak":
        yield "\n", role
    elif node.children:
        for child in node.children:
            yield from _inline(child, role)
    elif node.token and not is_comment(node):
        yield node.content, role
    if node.type == "link" and node.markup != "autolink":
        yield f" ({node.attrs['href']})", "dim"


def _split_at_newlines(line: Line) -> list[Line]:
    rows: list[Line] = [[]]
    for text, role in line:
        first, *others = text.split("\n")
        rows[-1].append((first, role))
        rows += [[(other, role)] for other in others]
    return rows


def _code_rows(node: SyntaxTreeNode) -> list[Line]:
    code = node.content.expandtabs(4).rstrip("\n")
    words = node.info.split()
    language = words[0] if words else ""
    try:
        tokens = get_lexer_by_name(language).get_tokens(code)
    except ClassNotFound:
        return _split_at_newlines([(code, "text")])

    line = []
    for token, text in tokens:
        roles = (role for kind, role in _CODE_ROLES.items() if is_token_subtype(token, kind))
        line.append((text, next(roles, "text")))
    # A lexer ends its output with a newline, which would leave an empty row.
    return _split_at_newlines(line)[:-1]


def _table_rows(node: SyntaxTreeNode) -> list[Line]:
    table = []
    for head_or_body in node.children:
        for row in head_or_body.children:
            table.append([plain_text(_inline(cell, "text")) for cell in row.children])
    widths = [max(map(cell_len, column)) + _COLUMN_GAP for column in zip(*table, strict=True)]
    rows = []
    for at, cells in enumerate(table):
        padded = (cell + " " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=True))
        role = "accent!" if at == 0 else "text"
        rows += _split_at_newlines([("".join(padded).rstrip(), role)])
    return rows


def blocks_of(node: SyntaxTreeNode) -> list[Block]:
    """Returns the blocks that show one node of a Markdown document."""
    if node.type in ("bullet_list", "ordered_list"):
        return _list_blocks(node)
    if node.type == "blockquote":
        return [block._replace(prefix=f"{_QUOTE_BAR} {block.prefix}") for block in _blocks_within(node)]
    if node.type in ("fence", "code_block"):
        return _as_blocks("code", _code_rows(node))
    if node.type == "table":
        return _as_blocks("code", _table_rows(node))
    if node.type == "heading":
        kind: BlockKind = "title" if node.tag == "h1" else "heading"
        return _as_blocks(kind, _split_at_newlines(list(_inline(node, "accent!"))))
    return _as_blocks("text", _split_at_newlines(list(_inline(node, "text"))))


def _blocks_within(node: SyntaxTreeNode) -> list[Block]:
    return [block for child in node.children for block in blocks_of(child)]


def _list_blocks(node: SyntaxTreeNode) -> list[Block]:
    blocks = []
    for number, item in enumerate(node.children, int(node.attrs.get("start", 1))):
        mark = "• " if node.type == "bullet_list" else f"{number}. "
        for at, block in enumerate(_blocks_within(item)):
            if at == 0:
                blocks.append(block._replace(prefix=mark + block.prefix, is_bullet=True, tight=False))
            else:
                blocks.append(block._replace(prefix=" " * len(mark) + block.prefix, tight=True))
    return blocks


def _as_blocks(kind: BlockKind, rows: list[Line]) -> list[Block]:
    """Returns a block for each row, or none if all are blank, as a paragraph is that held only a note."""
    if not any(plain_text(row).strip() for row in rows):
        return []
    return [Block(kind, row, tight=at > 0) for at, row in enumerate(rows)]


def laid_out(blocks: Sequence[Block], width: int, airy: bool = True) -> list[Line]:
    """Returns the blocks as rows, with empty rows between them. Only if `airy` do those part bullets too."""
    rows: list[Line] = []
    for at, block in enumerate(blocks):
        if at > 0 and not block.tight:
            continues_a_list = block.is_bullet and blocks[at - 1].prefix != ""
            if airy or not continues_a_list:
                rows.append([])
        rows += _wrapped_block(block, width)
    return rows


def _wrapped_block(block: Block, width: int) -> list[Line]:
    prefix = block.prefix
    indent = 0
    if block.kind == "code":
        prefix += _CODE_MARGIN
        indent = _CODE_WRAP_INDENT
    # A quote's bar runs down every row, while a bullet stands only on the first.
    beneath = "".join(glyph if glyph == _QUOTE_BAR else " " for glyph in prefix)
    first, *others = wrapped(block.line, width - len(prefix), indent)
    return [[(prefix, "accent!"), *first], *([(beneath, "accent!"), *row] for row in others)]
