"""What gives a reply away as an echo: the erased messages' distinctive words."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from functools import cache

from bot.recall import terms
from bot.recall.engine import Recall
from storage.records import Message, MessageId, SpaceId

SHORT_BYTES = 400
SEVERAL = 3
_NAME_OR_NUMBER = re.compile(r"(?<=[^.!?\n] )[A-Z]\w+|(?<!\w)[a-zA-Z]*+\d\w{2,}", re.ASCII)
# In a young chat every word is rare. These tell nothing about a person unless they come together.
_EVERYDAY = """
    able actually add ago almost along already always another answer anyone anything around ask away back bad best
    better big bit bring call came change check come course day done early easy either else end enough even evening
    ever every everyone everything example far feel find fine first follow get give go good great guess half happen
    hard hello help hey hi hope hour idea instead interesting keep kind know last late later least leave less let like
    little long look lot love make many matter may maybe mean minute moment month morning move need never new next nice
    night note nothing now number often oh ok okay old one open part people place plan please point possible pretty
    probably put question quick quite rather read ready real really reason remember right say second see seem send set
    short show since small someone something sometimes soon sorry sound start still stop sure take talk tell thank
    thing think though three time today together tomorrow tonight try turn two understand use usually wait want way
    week well whole without wonder word work would write wrong yeah year yes yesterday yet
    今天 明天 昨天 现在 时候 时间 可以 可能 需要 应该 知道 觉得 喜欢 谢谢 你好 好的 一下 一个 一些 一点 一起
    一直 已经 因为 所以 但是 如果 怎么 问题 事情 东西 比较 非常 真的 还是 开始 之后 之前
    最近 每天 晚上 早上 记得 告诉 帮我 看看 试试
"""


@cache
def _everyday() -> set[int]:
    return terms.hashes(_EVERYDAY)


class Marks:
    """Of a short message, one rare word is enough; or of its everyday words two, if they are half of all.

    A long one shares some word with nearly any reply. It takes one of its names or numbers, or several rare words.
    """

    def __init__(self, texts: Iterable[str], rare: Set[int]) -> None:
        self._telling: set[int] = set()
        self._needed: list[float] = []
        self._holders: dict[int, list[int]] = defaultdict(list)
        for number, text in enumerate(texts):
            held = terms.hashes(text)
            uncommon = (held & rare) - _everyday()
            if len(text.encode(errors="replace")) <= SHORT_BYTES:
                self._telling |= uncommon
                weak, needed = (held & rare) - uncommon, max(2, len(held) / 2)
            else:
                self._telling |= uncommon & terms.hashes(" ".join(_NAME_OR_NUMBER.findall(text)))
                weak, needed = uncommon, SEVERAL
            self._needed.append(needed)
            for term in weak:
                self._holders[term].append(number)

    def found_in(self, candidates: Mapping[MessageId, bytes]) -> set[MessageId]:
        """The candidates come with their stored terms."""
        return {reply_id for reply_id, blob in candidates.items() if self._are_in(terms.decode(blob))}

    def _are_in(self, held: set[int]) -> bool:
        if not held.isdisjoint(self._telling):
            return True
        shared = Counter(number for term in held & self._holders.keys() for number in self._holders[term])
        return any(count >= self._needed[number] for number, count in shared.items())


async def rare_terms(recall: Recall, erased: Sequence[Message]) -> set[int]:
    """Their terms that people have hardly used otherwise, in each one's own space."""
    by_space: dict[SpaceId, list[Message]] = defaultdict(list)
    for message in erased:
        by_space[message.space_id].append(message)
    return {term for space_id, held in by_space.items() for term in await recall.distinctive(space_id, held)}
