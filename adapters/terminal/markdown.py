"""Renders a model's Markdown with rich, losing none of its text."""

from typing import ClassVar

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import Markdown, MarkdownElement, TableElement
from rich.segment import Segment
from rich.table import Table

from adapters.printable import printable


class _FoldingTable(TableElement):
    """rich would cut a long cell short."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            for column in table.columns if isinstance(table, Table) else ():
                column.overflow = "fold"
            yield table


class Answer(Markdown):
    elements: ClassVar[dict[str, type[MarkdownElement]]] = {**Markdown.elements, "table_open": _FoldingTable}

    def __init__(self, markdown: str) -> None:
        # A link shows its address, which a terminal's own hyperlink would hide.
        super().__init__("", code_theme="ansi_dark", hyperlinks=False)
        # rich drops whatever looks like HTML, such as List<int>, and joins the lines of a poem.
        parser = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])
        self.parsed = parser.parse(printable(markdown))
        for token in self._flatten_tokens(self.parsed):
            if token.type == "softbreak":
                token.type = "hardbreak"

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        # Again after parsing, because an entity such as &#x202e; has become its character.
        for part in super().__rich_console__(console, options):
            yield Segment(printable(part.text), part.style) if isinstance(part, Segment) else part
