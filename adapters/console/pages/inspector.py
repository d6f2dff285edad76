"""The prompt that a question would get, layer by layer, with why each memory is in it."""

from dataclasses import dataclass

from aiohttp import web

from adapters.console.page import MOST_QUESTION_CHARS, Page, redirect
from adapters.console.visits import Asked
from bot.chat import Chat
from bot.errors import RefusedError
from bot.memory.budget import usual_budget
from bot.memory.facts import touches
from bot.memory.prompt import Prompt, inspect
from bot.memory.quoting import block
from bot.recall import terms
from storage.records import Fact, Layer

_LAYERS = {Layer.SUMMARY: "Summaries", Layer.WINDOW: "Window", Layer.FACT: "Facts", Layer.RECALL: "Recall"}
_WITHHELD = block("facts", ["(withheld by the console: some were shared out of a private chat)"])


@dataclass(frozen=True, slots=True)
class Share:
    """A layer's part of the budget, with its place on the bar in percent."""

    name: str
    tokens: int
    x: float
    width: float


async def ask(page: Page) -> web.Response:
    asked = Asked(page.text("question"), page.field("scope"))
    return redirect(f"/inspector?asked={page.visit.asked.put(asked)}")


async def show(page: Page) -> web.Response:
    core, asked = page.core, page.asked or Asked(scope=page.request.query.get("scope", ""))
    if not asked.text:
        return page.render("inspector", asked=asked, most_chars=MOST_QUESTION_CHARS, prompt=None)
    if not asked.scope.startswith("session:"):
        raise RefusedError("Choose the session to ask in.")
    [view] = page.places.open_within(asked.scope)
    chat, prompt = await Chat.of_owner(core, view.session), await inspect(core, view.session, asked.text)
    shown, wanted, budget = page.places.showable(prompt.facts), set(terms.words(asked.text)), usual_budget(chat)
    return page.render(
        "inspector",
        asked=asked,
        most_chars=MOST_QUESTION_CHARS,
        view=view,
        chat=chat,
        prompt=prompt,
        budget=budget,
        shares=_shares(prompt, budget),
        facts=[(fact, _reasons(fact, wanted)) for fact in shown],
        withheld=len(prompt.facts) - len(shown),
        request=_request(page, prompt, withhold_facts=len(shown) < len(prompt.facts)),
        wanted=wanted,
        by_meaning=core.recall.model_name is not None,
    )


def _shares(prompt: Prompt, budget: int) -> dict[str, Share]:
    shares, x = {}, 0.0
    for layer, name in _LAYERS.items():
        tokens = prompt.tokens.get(layer, 0)
        width = 100 * tokens / max(1, budget)
        shares[layer.value] = Share(name, tokens, round(x, 2), round(width, 2))
        x += width
    return shares


def _reasons(fact: Fact, wanted: set[str]) -> list[str]:
    """What `render_facts` ranks by."""
    claim = fact.claim
    return [
        *["shares words"] * touches(fact, wanted),
        *["pinned"] * claim.pinned,
        f"importance {claim.importance} of 5",
    ]


def _request(page: Page, prompt: Prompt, *, withhold_facts: bool) -> list[tuple[str, str, int]]:
    """The role, text and tokens of each message that the model would get."""
    request = []
    for message in prompt.messages:
        text = str(message["content"])
        shown = text.replace(prompt.texts[Layer.FACT], _WITHHELD) if withhold_facts else text
        request.append((message["role"], shown, page.core.tokenizer.count(text)))
    return request
