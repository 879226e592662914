"""Which segments the rows show."""

from collections.abc import Callable, Sequence
from typing import get_args

from PySide6.QtWidgets import QComboBox

from app.state.checks import Checks
from app.state.document import DocumentState
from app.widgets.parts import explained
from engine.documents.segments import Segment
from engine.text.check import CheckKind

_BY_STATE = {
    "": "All segments",
    "unconfirmed": "Not confirmed",
    "machine": "Machine",
    "edited": "Edited",
    "confirmed": "Confirmed",
    "changed": "Source changed",
}
_BY_CHECK = {"checks": "With any check"} | {kind: f"Check: {kind}" for kind in get_args(CheckKind)}


class RowFilter(QComboBox):
    def __init__(self, document: DocumentState, checks: Checks) -> None:
        super().__init__()
        explained(self, "Filter", "Show only the segments of one state, or those with a check.")
        self._document = document
        self._checks = checks
        for key, name in (_BY_STATE | _BY_CHECK).items():
            self.addItem(name, key)
        self.insertSeparator(len(_BY_STATE))
        self.setMaxVisibleItems(self.count())

    @property
    def is_on(self) -> bool:
        return bool(self.currentData())

    def choose(self, key: str) -> None:
        self.setCurrentIndex(self.findData(key))

    def matching(self) -> Sequence[int]:
        segments = self._document.work.segments
        if not self.is_on:
            return range(len(segments))
        passes = self._test(self.currentData())
        return [index for index, segment in enumerate(segments) if passes(segment)]

    def _test(self, key: str) -> Callable[[Segment], bool]:
        work = self._document.work
        if key in _BY_CHECK:
            return lambda segment: any(key in ("checks", check.kind) for check in self._checks.of(segment))
        if key == "changed":
            return work.has_changed_source
        states = ("machine", "edited") if key == "unconfirmed" else (key,)
        return lambda segment: work.state_of(segment) in states
