"""The screen for a person: colour, a spinner, and answers that grow in place."""

import sys
from collections.abc import AsyncIterator

from rich.console import Console, RenderableType
from rich.live import Live
from rich.segment import SegmentLines
from rich.spinner import Spinner
from rich.text import Text

from adapters.printable import printable
from adapters.terminal.markdown import Answer


class RichScreen:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._draft = ""
        self._spinner = Spinner("dots", style="dim")

    def show(self, text: str) -> None:
        self._console.print(Text(printable(text) + "\n", style="cyan"), soft_wrap=True)

    async def stream(self, markdown: AsyncIterator[str]) -> str:
        text = ""
        try:
            async for piece in markdown:
                self._draft = text = text + piece
        finally:
            self._draft = ""
            if text.strip():
                self._console.print(Answer(text), "")
        return text

    def busy(self) -> Live:
        """While it is entered, the answer grows on the screen. Outside it, an answer appears once it is whole."""
        return Live(
            console=self._console,
            get_renderable=self._preview,
            refresh_per_second=12,
            transient=True,
            redirect_stderr=sys.stderr.isatty(),
        )

    def _preview(self) -> RenderableType:
        if not self._draft:
            return self._spinner
        # Lines that have scrolled away cannot be redrawn, so only the end of a long draft shows.
        lines = self._console.render_lines(Answer(self._draft), pad=False)
        return SegmentLines(lines[-max(self._console.height - 2, 1) :], new_lines=True)
