"""The names that the registry reserves, and those that it accepts for a model."""

import re
from urllib.parse import quote

from mlflow_bym2.errors import InputError

DEFAULT_URI = "sqlite:///mlflow.db"
ALIAS = "production"
WORKSPACE = "default"

TAG_PREFIX = "bym2."
STATE_TAG = f"{TAG_PREFIX}state"
MODEL_TAG = f"{TAG_PREFIX}model"
GOVERN_TAG = f"{TAG_PREFIX}govern"
"""Given at creation and never stored: fail rather than make a version that is not governed."""
PROMPT_TAG = "mlflow.prompt.is_prompt"

CONSOLE = "/bym2"
API = "/api/2.0/bym2"

_LONGEST = 200


def is_reserved(tag: str) -> bool:
    key = tag.strip().lower()
    return key.startswith(TAG_PREFIX) or key == PROMPT_TAG


def console_path(name: str, version: int) -> str:
    return f"{CONSOLE}/models/{quote(name, safe='')}/versions/{version}"


def check_spelling(name: str) -> None:
    """A name must survive as part of `models:/NAME/1`, `models:/NAME@production` and the console's addresses."""
    if not name or name != name.strip() or len(name) > _LONGEST or not name.isprintable():
        raise InputError(f"A model's name needs 1 to {_LONGEST} printable characters, with no space at either end.")
    if re.search(r"[/\\:?]|^\.\.|^[.*]$", name):
        raise InputError(f"{name!r} cannot name a model. A name has no / \\ : or ?, and is not '*', '.' or '..'.")
