"""Renders one chat template, with what `transformers` offers to one. `chat_template.py` runs this as a process."""

import json
import re
import sys
from contextlib import suppress
from datetime import datetime
from typing import NoReturn

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

_MOST_BYTES = 2**30
_MOST_CHARACTERS = 20_000
# `transformers`' own tag, which marks an answer for training and writes nothing.
_GENERATION_TAG = re.compile(r"(\{%-?\s*)(end)?generation(\s*-?%\})")


def _refuse(message: str) -> NoReturn:
    raise TemplateError(message)


def _as_json(value: object, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent)


def _limit_memory() -> None:
    if sys.platform != "win32":
        import resource

        with suppress(ValueError, OSError):  # macOS has no such limit
            resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES, _MOST_BYTES))


def main() -> None:
    template, variables = json.load(sys.stdin)
    _limit_memory()
    sandbox = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    sandbox.filters["tojson"] = _as_json
    sandbox.globals.update(raise_exception=_refuse, strftime_now=datetime.now().strftime)
    try:
        text = sandbox.from_string(_GENERATION_TAG.sub(r"\1\2with\3", template)).render(variables)
    except Exception as error:  # a template can raise anything
        sys.exit(" ".join(f"{type(error).__name__}: {error}".split()))
    if len(text) > _MOST_CHARACTERS:
        sys.exit(f"it writes more than {_MOST_CHARACTERS:,} characters")
    json.dump(text, sys.stdout)


if __name__ == "__main__":
    main()
