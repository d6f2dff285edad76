"""Reads a query: its terms, the days that it names, and whether it asks for anything at all."""

import re
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import cache
from zoneinfo import ZoneInfo

from bot.recall import dates, terms
from bot.recall.query import Query

MAX_CHARS = 2000
MAX_TERMS = 128
CHARACTER_WEIGHT = 0.5
"""Of one character of a script without spaces, against a pair."""
PREVIOUS_WEIGHT = 0.5

_SMALL_TALK = """
    hi hello hey heya hiya yo bye goodbye thanks thank thx ty please pls ok okay k yes yeah yep yup nope nah sure lol
    lmao haha hahaha hehe hm hmm ah oh wow oops brb cool nice great good fine awesome perfect morning evening night
    afternoon well welcome sorry cheers alright right later soon see going got get sounds lot really much day today
    tonight hola gracias bonjour salut merci hallo danke ciao grazie ola obrigado obrigada привет спасибо пока
"""
_UNSPACED_SMALL_TALK = re.compile(
    "你好|您好|早上好|晚上好|下午好|早安|晚安|谢谢|謝謝|多谢|再见|拜拜|好的|好吧|没事|没问题|知道了|明白了|收到|在吗|怎么样|最近|今天|不错|太棒了"
    "|辛苦了|[哈嘿嗨呵好啦]|こんにちは|こんばんは|おはよう|おやすみ|ありがとう|ございます|はい|안녕하세요|안녕|감사합니다"
)
_ABOUT_TALK = "say tell talk mention discuss chat speak ask remember recall remind decide happen thing anything"
_UNSPACED_ABOUT_TALK = re.compile(
    "(?:说|說|聊|谈|讨论|告诉|提到|记得|决定|发生|做|干)[了过過]?|[話言][しっ](?:てい?|まし)?たっ?け?か?"
)
_POINTS_BACK = re.compile(
    r"^\W*(?:and|but|so|what about|how about)\b|\b(?:that|it|its|this|those|there|then|he|she|they|him|his|her|them)\b"
    r"|[那这這它他她]|それ|その|あれ|そこ"
)
_ASKS = re.compile(r"[?吗呢]|\b(?:wh(?:at|en|ere|o|y|ich)|how|tell|remind)\b|什么|哪|谁|多少|几|いつ|どこ")
_FOLLOW_UP_TERMS = 3


@dataclass(frozen=True, slots=True)
class Question:
    text: str
    """What to embed. Empty if nothing but a date is asked about."""
    weights: dict[str, float]
    """Its terms."""
    spans: list[tuple[int, int]]
    """The times that it names, each from its start to before its end."""
    borrowed: frozenset[str] = frozenset()
    """The terms that a follow-up takes from the preceding exchange."""

    def __bool__(self) -> bool:
        return bool(self.weights or self.spans)


def read(query: Query) -> Question:
    """The result is false for small talk."""
    text = _ends(query.text)
    folded = terms.fold(text)
    days, undated = dates.find(folded, datetime.fromtimestamp(query.now, query.zone).date())
    spans = [(_start(first, query.zone), _start(last + timedelta(1), query.zone)) for first, last in days]
    if not query.around:
        # A search is taken at its word: "thanks" and "friday" are as good as any other.
        return Question(text if _topic(undated) else "", _weights(folded), spans)
    topic = _topic(undated)
    asks = bool(_ASKS.search(folded))
    if asks and query.previous and len(topic) <= _FOLLOW_UP_TERMS and _is_follow_up(folded, topic):
        own, previous = _weights(undated), _ends(query.previous)
        borrowed = {term: weight * PREVIOUS_WEIGHT for term, weight in _weights(previous).items() if term not in own}
        if _topic(terms.fold(previous)):
            return Question(f"{previous}\n{text}", borrowed | own, spans, frozenset(borrowed))
    if topic:
        return Question(text, _weights(folded), spans)
    return Question("", {}, spans if asks and _topic(folded) | _talk_terms(folded) else [])


def _is_follow_up(folded: str, topic: set[str]) -> bool:
    return bool(_POINTS_BACK.search(folded)) or (not topic and len(folded.split()) == 1 and not terms.words(folded))


def _topic(folded: str) -> set[str]:
    """The terms that say what it is about."""
    found = terms.words(_UNSPACED_ABOUT_TALK.sub(" ", _UNSPACED_SMALL_TALK.sub(" ", folded)))
    return set(found) - _terms_of(_SMALL_TALK) - _terms_of(_ABOUT_TALK)


def _talk_terms(folded: str) -> set[str]:
    return set(terms.words(folded)) & _terms_of(_ABOUT_TALK) | set(_UNSPACED_ABOUT_TALK.findall(folded))


@cache
def _terms_of(word_list: str) -> frozenset[str]:
    return frozenset(terms.words(word_list))


def _weights(text: str) -> dict[str, float]:
    found = list(dict.fromkeys(terms.words(text)))[-MAX_TERMS:]
    return {term: CHARACTER_WEIGHT if terms.is_character(term) else 1.0 for term in found}


def _ends(text: str) -> str:
    """A long message has its question at the start or at the end."""
    return text if len(text) <= MAX_CHARS else f"{text[: MAX_CHARS // 2]} {text[-MAX_CHARS // 2 :]}"


def _start(day: date, zone: ZoneInfo) -> int:
    return int(datetime.combine(day, time(), zone).timestamp())
