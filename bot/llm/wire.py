"""The parts of a chat response that we read, in the forms that providers give them. A chunk reads like a whole one."""

from typing import Any

from pydantic import AliasChoices, AliasPath, BaseModel, Field


class Function(BaseModel):
    name: str | None = None
    arguments: str | dict[str, Any] | None = None


class Call(BaseModel):
    index: int | None = None
    id: str | None = None
    function: Function | None = None
    extra_content: dict[str, Any] | None = None
    """Gemini's signature of its reasoning, which it wants back with the call."""


class Part(BaseModel):
    type: str
    text: str = ""


class Delta(BaseModel):
    content: str | list[Part] | None = None
    reasoning_content: str | None = None
    reasoning: Any = None
    reasoning_details: list[Any] | None = None
    refusal: str | None = None
    tool_calls: list[Call] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(part.text for part in self.content if part.type == "text")
        return self.content or ""


class Choice(BaseModel):
    delta: Delta | None = None
    message: Delta | None = None
    finish_reason: str | None = None


class Tokens(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    cached_tokens: int | None = Field(
        None,
        validation_alias=AliasChoices(AliasPath("prompt_tokens_details", "cached_tokens"), "prompt_cache_hit_tokens"),
    )
    reasoning_tokens: int | None = Field(
        None, validation_alias=AliasPath("completion_tokens_details", "reasoning_tokens")
    )


class Response(BaseModel):
    choices: list[Choice] | None = None
    usage: Tokens | None = None
