"""Finds and reads the config file, its `.env` file and the environment's overrides."""

import io
import json
import os
import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_origin

from dotenv.parser import parse_stream
from platformdirs import user_config_path
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from bot.errors import OperatorError
from bot.settings.schema import Endpoint, Settings
from bot.textfile import decode

MAX_FILE_BYTES = 1 << 20
OVERRIDE_PREFIX = "WELLKEPT_"


def config_path(given: Path | None) -> Path:
    """The file in force. It may not exist: relative paths then still count from the user's config folder."""
    local = Path("config.toml")
    return (given or (local if local.exists() else user_config_path("wellkept") / local)).expanduser().absolute()


def load_settings(given: Path | None = None) -> Settings:
    """Raises OperatorError, naming the file or the key at fault."""
    path = config_path(given)
    values = _read_config(path) if given or path.exists() else {}
    dotenv = read_dotenv(Path(".env").absolute()) | read_dotenv(path.with_name(".env"))
    origins = _apply_overrides(values, {**dotenv, **os.environ})
    try:
        return Settings.model_validate(values).located(path.parent, dotenv)
    except ValidationError as error:
        first = error.errors()[0]
        place = tuple(str(part) for part in first["loc"])
        origin = next((name for key, name in origins.items() if place[: len(key)] == key[: len(place)]), path)
        raise OperatorError(f"{origin}: {_explain(first, place)}") from None


def read_dotenv(path: Path) -> dict[str, str]:
    if not path.is_file():
        return {}
    variables = {}
    for line in parse_stream(io.StringIO(_read_text(path))):
        if line.error or (line.key and line.value is None):
            raise OperatorError(f"{path}, line {line.original.line}: write each variable as NAME=value.")
        if line.key:
            variables[line.key.upper()] = variables[line.key] = line.value or ""
    return variables


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise OperatorError(f"{path} is over 1 MB, too large for a settings file. Check the path.")
        return decode(content)
    except FileNotFoundError:
        raise OperatorError(f"{path} does not exist. Check the path, or run `wellkept init` to make it.") from None
    except OSError as error:
        raise OperatorError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from None
    except UnicodeDecodeError:
        raise OperatorError(f"{path} is not Unicode text. Save it as UTF-8.") from None


def _read_config(path: Path) -> dict[str, Any]:
    try:
        return _with_folded_keys(tomllib.loads(_read_text(path)))
    except tomllib.TOMLDecodeError as error:
        raise OperatorError(f"{path} is not valid TOML: {error}. Fix that line; text needs quotes.") from None
    except RecursionError:
        raise OperatorError(f"{path} is nested too deeply for a settings file. Check the path.") from None


def _with_folded_keys(table: dict[str, Any]) -> dict[str, Any]:
    folded: dict[str, Any] = {}
    for written, value in table.items():
        key = written.strip().lower()
        if key in folded:
            raise tomllib.TOMLDecodeError(f"{key} is set twice, in different letter case")
        folded[key] = _with_folded_keys(value) if isinstance(value, dict) and key != "extra_body" else value
    return folded


def _apply_overrides(values: dict[str, Any], variables: Mapping[str, str]) -> dict[tuple[str, ...], str]:
    """Returns the variable that set each key, for error messages."""
    origins = {}
    for name, text in variables.items():
        key = tuple(name.removeprefix(OVERRIDE_PREFIX).lower().split("__"))
        if not name.startswith(OVERRIDE_PREFIX) or len(key) < 2:
            continue
        table = values
        for part in key[:-1]:
            table = table.setdefault(part, {})
            if not isinstance(table, dict):
                raise OperatorError(f"{name}: {part} is not a section. Write WELLKEPT_<SECTION>__<KEY>.")
        table[key[-1]] = _override_value(key, text)
        origins[key] = name
    return origins


def _override_value(key: tuple[str, ...], text: str) -> Any:
    field = _section(key).model_fields.get(key[-1])
    if field is None or get_origin(field.annotation) not in (tuple, dict):
        return text
    try:
        parsed = json.loads(text)
    except (ValueError, RecursionError):
        parsed = None
    if isinstance(parsed, list | dict):
        return parsed
    return [item for part in text.strip("[] ").split(",") if (item := part.strip("'\" "))]


def _section(key: tuple[str, ...]) -> type[BaseModel]:
    """The model that the key's last part is a field of."""
    if len(key) > 2 and key[0] == "models":
        return Endpoint
    field = Settings.model_fields.get(key[0]) if len(key) > 1 else None
    return type(field.default) if field and isinstance(field.default, BaseModel) else Settings


def _explain(error: ErrorDetails, key: tuple[str, ...]) -> str:
    name = ".".join(key)
    if error["type"] != "extra_forbidden":
        problem = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        if error["type"] == "model_type":
            problem = f"it should be a section, headed [{name}]"
        return f"{name} is not valid: {problem}." if name else f"{problem}."
    if key[-1] in ("token", "api_key", "key"):
        return f"{name} is not a setting. Secrets go in .env: DISCORD_TOKEN, TELEGRAM_TOKEN or OPENAI_API_KEY."
    close = get_close_matches(key[-1], _section(key).model_fields, n=1)
    advice = f"Did you mean {'.'.join([*key[:-1], close[0]])}?" if close else "See docs/configuration.md."
    return f"{name} is not a setting. {advice}"
