"""Failures that a user can act on. Each message is shown as it is, so it names the cause and the fix.

A message names an option as a keyword in backticks, such as `columns=2,1`, or `columns=…` for any value.
Each front puts its own flag or control in that place, with `word_options`.
"""

import logging
import re
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

Choices = Mapping[str, Mapping[str, Any]]  # by its label, the options that make each choice
_OPTION = re.compile(r"`([a-z_]+)=([^`]*)`")


class BeamscopeError(Exception):
    """The base of every expected failure."""


class InputError(BeamscopeError):
    """A text, file or corpus can't be used."""


class Ambiguous(InputError):
    """A file can be read in several ways. `kind` says what is open, where a reader's caller may know more."""

    def __init__(self, message: str, choices: Choices | None = None, kind: str = "") -> None:
        super().__init__(message)
        self.kind = kind
        self.choices = choices or {}


class SettingError(BeamscopeError):
    """An option or a training setting is unknown or out of range."""


class ModelError(BeamscopeError):
    """A model can't be found, read or used for this job."""


class Unavailable(ModelError):
    """The hub can't be reached, or doesn't hand this model out."""


class RunError(BeamscopeError):
    """A training run can't start or go on."""


class Cancelled(Exception):
    """Raised from a progress callback to abandon the work in hand."""


@dataclass(frozen=True)
class Failure:
    """An error as a front shows it: a plain message, with the traceback behind it."""

    message: str
    details: str = ""
    choices: Choices = field(default_factory=dict, compare=False)


def word_options(message: str, wording: Callable[[str, str], str]) -> str:
    """`wording` takes each option's name and value. The value is empty where any will do."""
    return _OPTION.sub(lambda found: wording(found[1], found[2].strip("…")), message)


def options_in(message: str) -> set[str]:
    return {name for name, _ in _OPTION.findall(message)}


def rename_option(message: str, name: str, new_name: str) -> str:
    """For a caller that passes its own option on under another name."""
    return message.replace(f"`{name}=", f"`{new_name}=")


def is_out_of_memory(error: BaseException) -> bool:
    # torch's CPU and MPS allocators, and cuBLAS, raise a plain RuntimeError.
    signs = ("can't allocate memory", "not enough memory", "out of memory", "bad_alloc", "CUBLAS_STATUS_ALLOC_FAILED")
    return isinstance(error, MemoryError) or (isinstance(error, RuntimeError) and any(s in str(error) for s in signs))


def explain(
    error: BaseException, memory_advice: str = "Try a narrower beam, a shorter text or a smaller model."
) -> str | None:
    """Plain words for a failure that is no fault of the code."""
    if isinstance(error, BeamscopeError):
        return str(error)
    if is_out_of_memory(error):
        return f"The device ran out of memory. {memory_advice}"
    if isinstance(error, OSError):
        return f"Can't use {error.filename or 'the disk'}: {error.strerror or error}."
    return None


def failure_of(error: BaseException) -> Failure:
    message = explain(error)
    if message is None:
        logging.getLogger(__name__).error("Unexpected failure", exc_info=error)
        message = f"Something unexpected went wrong ({type(error).__name__}: {error})."
    details = "".join(traceback.format_exception(error))
    return Failure(message, details, error.choices if isinstance(error, Ambiguous) else {})
