"""Checks requests, and the stand-in's own answers, against the published description of the Bot API."""

import json
from functools import cache
from pathlib import Path

SPEC = Path(__file__).resolve().parents[3] / "shared" / "specs" / "telegram-bot-api.json"
SCALARS = {"String": str, "Integer": int, "Boolean": bool, "Float": float, "InputFile": bytes}


@cache
def _spec():
    return json.loads(SPEC.read_text(encoding="utf-8"))


def request_faults(method, fields):
    """Empty where the description is missing."""
    if not SPEC.exists():
        return []
    if method not in _spec()["methods"]:
        return [f"{method} is not a method"]
    return _field_faults(method, _spec()["methods"][method], fields)


def value_faults(kind, value, path=""):
    if not SPEC.exists():
        return []
    path = path or kind
    if kind.startswith("Array of "):
        if not isinstance(value, list):
            return [f"{path} is not an array"]
        return [fault for item in value for fault in value_faults(kind.removeprefix("Array of "), item, f"{path}[]")]
    if kind in SCALARS:
        fits = isinstance(value, SCALARS[kind]) and isinstance(value, bool) == (kind == "Boolean")
        return [] if fits else [f"{path} is not of type {kind}"]
    described = _spec()["types"][kind]
    if "subtypes" in described:
        return _fewest_faults(described["subtypes"], value, path)
    return _field_faults(path, described, value) if isinstance(value, dict) else [f"{path} is not an object"]


def _fewest_faults(kinds, value, path):
    return min((value_faults(kind, value, path) for kind in kinds), key=len)


def _field_faults(path, described, given):
    known = {field["name"]: field for field in described.get("fields", ())}
    faults = [f"{path}.{name} is missing" for name, field in known.items() if field["required"] and name not in given]
    for name, value in given.items():
        if name in known:
            faults += _fewest_faults(known[name]["types"], value, f"{path}.{name}")
        else:
            faults.append(f"{path}.{name} is not a field")
    return faults
