"""Failures that a user can act on. Each message is shown as it is, so it names the cause and the fix."""


class BeamscopeError(Exception):
    """The base of every expected failure."""


class InputError(BeamscopeError):
    """A text, file or corpus can't be used."""


class SettingError(BeamscopeError):
    """An option or a training setting is unknown or out of range."""


class ModelError(BeamscopeError):
    """A model can't be found, read or used for this job."""


class RunError(BeamscopeError):
    """A training run can't start or go on."""


class Cancelled(Exception):
    """Raised from a progress callback to abandon the work in hand."""
