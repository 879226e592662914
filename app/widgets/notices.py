"""Messages and progress, shown in place."""

import re
from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QEvent, QObject, QSize, Qt, QTimer, Signal
from PySide6.QtWidgets import QFrame, QLayout, QPlainTextEdit, QProgressBar, QScrollArea, QSizePolicy, QWidget

from app.state.bridge import Task
from app.widgets.parts import STRETCH, Dialog, button, column, explained, label, panel, readout, row
from engine.service.worker import Progressed
from engine.system.errors import Failure, word_options

_SHOW_PROGRESS_AFTER_MS = 600
# The window's controls for the options that the engine's messages name, where they aren't a field of that name.
_CONTROLS = {
    "glossary_columns": ("Columns", "field"),
    "memory_columns": ("Columns", "field"),
    "encoding": ("Encoding", "setting"),
    "any_language": ("Any language", "box"),
    "to": ("the target language", ""),
}
_WAYS = {("format", "text"): "a copy whose name ends in .txt", ("overwrite", "True"): "a new file after deleting it"}
_VALUES = {"True": "Yes", "False": "No", "csv": "CSV", "text": "Text"}
_LARGEST_SHARE = 0.25  # of the window's height
_LEAST_HEIGHT = 36  # one banner


def in_window_terms(message: str) -> str:
    worded = word_options(message, lambda name, value: f"\0{_control(name, value)}")
    return re.sub(r"\. \0.", lambda opening: opening[0].upper(), worded).replace("\0", "")  # \0 marks each one's start


def _control(name: str, value: str) -> str:
    if (name, value) in _WAYS:
        return _WAYS[name, value]
    title, kind = _CONTROLS.get(name, (name.capitalize(), "field"))
    if value in ("", "A,B") or kind == "box":
        return f"the {title} {kind}" if kind else title
    return f"setting {title} to {_VALUES.get(value, value)}"


def in_banner(layout: QLayout) -> QLayout:
    """With a banner's margins."""
    layout.setContentsMargins(10, 4, 5, 4)
    return layout


class Notice(QFrame):
    """A coloured line that is hidden while it has nothing to say. `role` is error, warning or info."""

    changed = Signal()

    def __init__(
        self,
        role: str = "error",
        action: tuple[str, Callable[[], object]] | None = None,
        stacked: bool = False,
        dismissible: bool = False,
    ) -> None:
        """`stacked` puts the buttons under the text, for a narrow place. An error is always dismissible."""
        super().__init__()
        self.setProperty("role", role)
        self._text = label(wrap=True)
        self._text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._text.setMinimumWidth(60)
        self.details = ""
        self._details_button = button("Details", self._show_details)
        self.buttons = row(STRETCH, self._details_button) if stacked else row(self._details_button)
        if action or dismissible or role == "error":
            self.buttons.addWidget(button(*(action or ("Dismiss", self.clear))))
        self.setLayout(in_banner((column if stacked else row)((self._text, 1), self.buttons)))
        self.hide()

    @property
    def text(self) -> str:
        return self._text.text()

    def say(self, message: str, details: str = "") -> None:
        if (message, details) != (self.text, self.details) or self.isHidden():
            self._text.setText(message)
            self.details = details
            self._details_button.setVisible(bool(details))
            self.setVisible(bool(message))
            self.changed.emit()

    def fail(self, failure: Failure) -> None:
        self.say(in_window_terms(failure.message), failure.details)

    def clear(self) -> None:
        self.say("")

    def _show_details(self) -> None:
        """In a window of their own: a traceback needs more room than a page can spare."""
        dialog = Dialog(self.window(), "Details")
        text = explained(QPlainTextEdit(f"{self.text}\n\n{self.details}", readOnly=True), "Details")
        dialog.setLayout(column((text, 1), row(STRETCH, button("Close", dialog.close)), margin=10))
        dialog.resize(760, 420)
        dialog.show()


class Activity(QWidget):
    """The progress of some tasks, once it is slow enough to matter, with Cancel; then their failure, if any."""

    def __init__(
        self, *tasks: Task[Any], shows_progress: bool = True, shows_failures: bool = True, stacked: bool = False
    ) -> None:
        super().__init__()
        self._tasks = tasks
        self._text = readout("")
        self._bar = explained(QProgressBar(textVisible=False), "Progress")
        self.cancel_button = button("Cancel", self._cancel)
        self._running = panel((column if stacked else row)((self._text, 3), (self._bar, 2), self.cancel_button))
        self._running.hide()
        self.notice = Notice(stacked=stacked)
        self.notice.changed.connect(self._fit)
        self.setLayout(column(self._running, self.notice))
        self._delay = QTimer(self, singleShot=True, interval=_SHOW_PROGRESS_AFTER_MS)
        self._delay.timeout.connect(self._reveal)
        self._shows_progress = shows_progress
        for task in tasks:
            task.busy_changed.connect(self._follow)
            task.on_progress(self._advance)
            if shows_failures:  # unless a view says it in the place of its answer
                task.on_failed(self.notice.fail)
        self.hide()

    def _fit(self) -> None:
        self.setVisible(not (self._running.isHidden() and self.notice.isHidden()))

    def _follow(self, started: bool) -> None:
        if started:
            self.notice.clear()
            if self._shows_progress and self._running.isHidden():
                self._advance(Progressed("Working", 0, 0))
                self._delay.start()
        elif not any(task.busy for task in self._tasks):
            self._delay.stop()
            self._running.hide()
            self._fit()

    def _reveal(self) -> None:
        self._running.show()
        self._fit()

    def _advance(self, report: Progressed) -> None:
        if report.total:
            share = report.done / report.total
            self._text.setText(f"{report.activity}: {share:.0%}")
            self._bar.setMaximum(1000)
            self._bar.setValue(round(1000 * share))
        else:
            self._text.setText(f"{report.activity}…")
            self._bar.setMaximum(0)  # Qt then shows a bar that moves to and fro

    def _cancel(self) -> None:
        for task in self._tasks:
            if task.busy:  # the others keep their results
                task.cancel()


class BannerStack(QScrollArea):
    def __init__(self, *banners: QWidget) -> None:
        super().__init__(widgetResizable=True)
        explained(self, "Messages")
        self._content = panel(column(*banners, spacing=4))
        self._banners = banners
        self.setWidget(self._content)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        for banner in banners:
            banner.installEventFilter(self)
        self.hide()

    def sizeHint(self) -> QSize:
        wanted = self._content.heightForWidth(self.viewport().width())
        height = wanted if wanted >= 0 else self._content.sizeHint().height()
        return QSize(0, min(height, round(_LARGEST_SHARE * self.window().height())))

    def minimumSizeHint(self) -> QSize:
        return QSize(0, min(self.sizeHint().height(), _LEAST_HEIGHT))

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        kind = event.type()
        if kind in (QEvent.Type.ShowToParent, QEvent.Type.HideToParent):
            self.setVisible(not all(banner.isHidden() for banner in self._banners))
        if kind in (QEvent.Type.ShowToParent, QEvent.Type.HideToParent, QEvent.Type.LayoutRequest, QEvent.Type.Resize):
            self.updateGeometry()
        return super().eventFilter(watched, event)
