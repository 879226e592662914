"""What a chat model's template puts around a user's turn.

A template is a program that comes with the model. It runs once, as the model is opened, and never sees a user's text.
Jinja's sandbox keeps it away from Python. A process of its own keeps it from taking all the time or memory.
"""

import json
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from engine.system.errors import ModelError

_SANDBOX = Path(__file__).with_name("chat_sandbox.py")
_SECONDS = 10
_TURN = "\ufdd2"  # a noncharacter, in the place of what the user says


def user_turn(template: str, tokens: Mapping[str, str]) -> tuple[str, str]:
    """The text before the turn, and after it up to where the answer starts. `tokens` are such as `bos_token`."""
    if "source_lang_code" not in template:
        return _around(template, tokens, _TURN)
    # TranslateGemma's takes two languages and writes a whole instruction, which `prompts.toml` has for any pair.
    content = [{"type": "text", "source_lang_code": "en", "target_lang_code": "de", "text": _TURN}]
    before, after = _around(template, tokens, content)
    return before[: before.find("\n") + 1], after


def _around(template: str, tokens: Mapping[str, str], content: object) -> tuple[str, str]:
    variables = {
        **tokens,
        "messages": [{"role": "user", "content": content}],
        "add_generation_prompt": True,
        "enable_thinking": False,  # or else Qwen3 would ponder for pages before each answer
        "tools": None,
        "documents": None,
    }
    try:
        done = subprocess.run(
            [sys.executable, "-P", str(_SANDBOX)],
            input=json.dumps([template, variables]).encode(),
            capture_output=True,
            timeout=_SECONDS,
        )
    except subprocess.TimeoutExpired as cause:
        raise ModelError(f"The model's chat template was stopped after {_SECONDS} seconds.") from cause
    if done.returncode:
        last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise ModelError(f"The model's chat template can't be used: {last_words[:200] or 'it ended early'}")
    parts = json.loads(done.stdout).split(_TURN)
    if len(parts) != 2:
        raise ModelError("The model's chat template can't be used: it should hold the user's turn once.")
    return parts[0], parts[1]
