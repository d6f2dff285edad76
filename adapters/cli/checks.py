"""The checks of a set-up that `doctor` and `init` share, and how their findings are printed."""

import os
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

import click

from adapters.findings import Finding
from adapters.printable import one_line
from bot.errors import OperatorError
from bot.llm import Model, Models
from bot.llm.models import DEFAULT
from bot.settings import Settings
from bot.settings.schema import Llm
from storage import migrations
from storage.connection import Database
from storage.opening import connect

HEADROOM_TOKENS = 1500
"""What a context must hold beside memory: the persona, the new message and its reply."""
OLLAMA_PORT = ":11434"
_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}


def failure(subject: str, error: Exception) -> Finding:
    """Our errors end with what to do, as a sentence of its own or after a colon."""
    text = str(error)
    problem, _, fix = text.rpartition(". " if ". " in text else ": ")
    if not problem:
        return Finding(subject, "failed", text)
    return Finding(subject, "failed", f"{problem}.", fix[:1].upper() + fix[1:])


def failed(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.status == "failed"]


def print_findings(findings: Iterable[Finding]) -> None:
    for finding in findings:
        status = click.style(f"{finding.status:7}", fg=_COLOURS[finding.status])
        click.echo(f"{status}  {one_line(finding.subject)}: {one_line(finding.detail)}")
        if finding.fix:
            click.echo(f"{'':7}  Fix: {one_line(finding.fix)}")


@asynccontextmanager
async def existing_store(settings: Settings) -> AsyncIterator[Database | None]:
    """The store as it is, without its key. None if there is none yet: nothing is created or migrated."""
    url = settings.database_url
    if "://" not in url and not os.path.lexists(url):  # noqa: ASYNC240
        yield None
        return
    db = await connect(url)
    try:
        yield db if await migrations.version(db) else None
    finally:
        await db.close()


async def check_models(settings: Settings) -> list[Finding]:
    """Each configured model, and its context size against the budget. It spends no tokens."""
    models, findings = Models(settings), []
    try:
        for model in models.all:
            subject = "Model" if model.name == DEFAULT else f"Model {model.name}"
            try:
                await model.check()
            except OperatorError as error:
                findings.append(failure(subject, error))
            else:
                findings.append(Finding(subject, "ok", f"{model}: the endpoint answers."))
                findings.append(await _context_size(f"{subject} context", model, settings.memory.budget_tokens))
    finally:
        await models.close()
    return findings


async def _context_size(subject: str, model: Model, budget: int) -> Finding:
    key = f"{'llm' if isinstance(model.endpoint, Llm) else f'models.{model.name}'}.context_tokens"
    stated, served = model.endpoint.context_tokens, await model.context_size()
    if served and (stated > served or (not stated and served < budget + HEADROOM_TOKENS)):
        needed = f"{key} says {stated:,}" if stated else f"the memory budget alone is {budget:,}"
        fix = f"Set {key} = {served}, or serve the model with a larger context."
        return Finding(subject, "failed", f"The server gives it {served:,} tokens, and {needed}.", fix)
    if size := stated or served:
        fit = "holds" if size >= budget + HEADROOM_TOKENS else "shrinks"
        return Finding(subject, "ok", f"{size:,} tokens, which {fit} the memory budget of {budget:,}.")
    if model.host.endswith(OLLAMA_PORT):
        detail = "Ollama often runs a model with 4,096 tokens, and drops what does not fit without a word."
        return Finding(subject, "warning", detail, f"Set {key} to the size that `ollama ps` shows.")
    detail = f"The endpoint does not tell its size. If it is under {budget + HEADROOM_TOKENS:,} tokens, set {key}."
    return Finding(subject, "ok", detail)
