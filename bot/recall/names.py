"""Tells whether a question names a speaker."""

import re
from typing import NamedTuple, Self

from bot.recall import terms
from bot.recall.vocabulary import STOP_WORDS

_WORD = re.compile(r"@?([^\W_\u2e80-\ud7ff]+)(?:['’]s\b)?")


class Name(NamedTuple):
    folded: str
    words: frozenset[str]
    """Any of them names the person: "Ines" and "Ribeiro"."""
    runs: tuple[str, ...]
    """The same for scripts without spaces, longest first: 孙雨薇, and 雨薇 without the family name."""

    @classmethod
    def of(cls, name: str) -> Self:
        folded = terms.fold(name)
        words, runs = terms.runs(folded)
        runs = [run for run in runs if len(run) > 1] + [run[1:] for run in runs if len(run) == 3]
        telling = () if runs else (w for w in words if len(w) > 1 and w not in STOP_WORDS and not w.isdigit())
        return cls(folded, frozenset(telling), tuple(runs))

    def is_in(self, folded: str, words: set[str]) -> bool:
        return not self.words.isdisjoint(words) or any(run in folded for run in self.runs)

    def removed_from(self, text: str) -> str:
        """A word in lower case stays: it may be the flower rather than Rose."""
        for run in self.runs:
            text = text.replace(run, "")
        text = _WORD.sub(lambda m: "" if terms.fold(m[1]) in self.words and not m[1].islower() else m[0], text)
        return " ".join(text.split())
