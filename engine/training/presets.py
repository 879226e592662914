"""Making a run's settings: a preset, with what a settings file or the command line changes in it."""

import difflib
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import get_args

from pydantic import ValidationError

from engine.files.text_files import read_text
from engine.files.versions import problems
from engine.runs.settings import LIMITS, Settings
from engine.system.errors import InputError, SettingError
from resources import PRESETS


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.toml"))


def read_preset(name: str) -> dict[str, object]:
    if name not in preset_names():
        raise SettingError(f"Unknown preset {name!r}. Choose from: {', '.join(preset_names())}.")
    return read_settings_file(PRESETS / f"{name}.toml")


def preset_summary(name: str) -> str:
    """A preset's opening comment."""
    return read_text(PRESETS / f"{name}.toml").partition("\n")[0].lstrip("# ")


def read_settings_file(path: Path) -> dict[str, object]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as cause:
        raise SettingError(f"{path} is not valid TOML: {cause}.") from cause
    except InputError as cause:
        if isinstance(cause.__cause__, UnicodeError):  # its advice to name an encoding doesn't apply
            raise SettingError(f"{path} is not valid TOML: save it as UTF-8.") from cause
        raise


def parse_assignments(assignments: Iterable[str]) -> dict[str, str]:
    """`KEY=VALUE` texts as a mapping. The values are typed later, by `Settings`."""
    values = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise SettingError(f"{assignment!r} should read KEY=VALUE, such as dropout=0.2.")
        values[key.strip()] = value.strip()
    return values


def make_settings(base: str | Settings = "base", *changes: Mapping[str, object]) -> Settings:
    """A preset, or other settings, with `changes` in order. Limits that you give replace the base's."""
    values = read_preset(base) if isinstance(base, str) else base.model_dump()
    changed = {key: value for layer in changes for key, value in layer.items()}
    if any(limit in values for limit in LIMITS):
        values = dict.fromkeys(LIMITS) | values  # or the default number of steps would count too
    if any(limit in changed for limit in LIMITS):
        values |= dict.fromkeys(LIMITS)
    for key, value in (values | changed).items():
        if key not in Settings.model_fields:
            close = difflib.get_close_matches(key, Settings.model_fields, 1)
            hint = f"Did you mean {close[0]}?" if close else "`beamscope settings` lists them."
            raise SettingError(f"Unknown setting {key!r}. {hint}")
        value = value.strip().lower() if isinstance(value, str) else value  # AdamW, None
        # TOML has no null, so "none" unsets, wherever it isn't a choice of its own.
        values[key] = None if value in ("none", "") and is_optional(key) else value
    try:
        return Settings.model_validate(values)
    except ValidationError as cause:
        raise SettingError(f"Bad setting: {problems(cause)}") from cause


def is_optional(key: str) -> bool:
    return type(None) in get_args(Settings.model_fields[key].annotation)
