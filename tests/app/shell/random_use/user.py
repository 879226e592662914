"""The random user, and what an action is."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from itertools import count
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QComboBox, QDialog, QPushButton, QSlider, QTabBar

from app.drawings.canvas import Canvas
from app.drawings.curves import Plot
from app.widgets.tables import Table

SNIPPETS = ["- £1,250 ", "{name} ", "Tom has a dog. ", "We eat.", "\n", "  ", "🦊", "แมว", "<b>x</b> </s>", "Dr. Lee"]
SNIPPETS += ["?", "שלום", "\u200b"]
SIGNATURES = range(0x4E00, 0x9FA0)  # characters that no snippet has, and that no edit can cut in two
_VIEW_KEYS = [Qt.Key.Key_Left, Qt.Key.Key_Right, Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_Space, Qt.Key.Key_Return]
VIEWS = Canvas, Plot, Table, QSlider, QTabBar


class Action(NamedTuple):
    weight: float
    run: Callable[[], object]
    # What a person who does this means to change:
    #   source     the source, and no translation
    #   adds       translations, but every word that they wrote stays
    #   selected   the translations at the cursor or in the selection, which may lose words
    #   anything   the source and any translation, as an undo does
    may_change: str = ""

    def __str__(self):
        if isinstance(self.run, partial):
            return f"{self.run.func.__name__} {self.run.args[0]}"
        code = self.run.__code__ if hasattr(self.run, "__code__") else None
        return f"{Path(code.co_filename).name}:{code.co_firstlineno} {code.co_name}" if code else self.run.__name__


class User:
    def __init__(self, window, chance, folder, saving_to, disk):
        self.window = window
        self.page = window.translate
        self.chance = chance
        self.pick = chance.choice
        self.folder = folder
        self.disk = disk
        self.saving_to = saving_to
        self.resources = ExitStack()
        self.used = set()  # of the window's controls
        self._signatures = map(chr, count(SIGNATURES.start))

    def sign(self):
        """A character that has never been typed."""
        return next(self._signatures)

    def usable(self, widgets):
        """One of them, or None. Those that were never used go first."""
        found = [each for each in widgets if each.isVisible() and each.isEnabled()]
        if not found:
            return None
        chosen = self.pick([each for each in found if each not in self.used] or found)
        self.used.add(chosen)
        return chosen

    def use_a_control(self, within, unless=lambda control: False):
        def found(*kinds):
            usable = (each for kind in kinds for each in within.findChildren(kind) if each.isVisible())
            return [each for each in usable if not unless(each)]

        match self.pick(["view", "view", "view", "button", "button", "box"]):
            case "view":
                self.use_a_view(found(*VIEWS))
            case "button":
                self.saving_to(self.folder / f"exported-{self.chance.getrandbits(64)}")
                self.press_a_button(found(QAbstractButton))
            case "box":
                self.choose_in(found(QComboBox))
        self.leave_dialogs()

    def leave_dialogs(self):
        """And gives the window the keyboard back."""
        while popup := QApplication.activePopupWidget():
            popup.close()
        for dialog in QApplication.topLevelWidgets():
            if isinstance(dialog, QDialog) and dialog.isVisible():
                dialog.reject()
        if not self.window.isActiveWindow():
            self.window.activateWindow()
            assert QTest.qWaitForWindowActive(self.window)

    def press_a_button(self, buttons):
        button = self.usable(buttons)
        if isinstance(button, QPushButton) and button.menu():
            self.pick(button.menu().actions()).trigger()
        elif button:
            button.click()

    def choose_in(self, boxes):
        if (box := self.usable(boxes)) and box.count():
            box.setCurrentIndex(self.chance.randrange(box.count()))
            box.activated.emit(box.currentIndex())

    def use_a_view(self, views):
        """Points, clicks or presses a key."""
        if view := self.usable(views):
            area = view.viewport() if hasattr(view, "viewport") else view
            point = QPoint(self.chance.randint(0, min(area.width(), 700)), self.chance.randint(0, area.height()))
            match self.pick(["point", "click", "click", "click", "key", "key"]):
                case "point":
                    QTest.mouseMove(area, point)
                case "click":
                    QTest.mouseClick(area, Qt.MouseButton.LeftButton, pos=point)
                case "key":
                    QTest.keyClick(view, self.pick(_VIEW_KEYS))

    def enter(self, field, text):
        field.setText(text)
        QTest.keyClick(field, Qt.Key.Key_Return)


def signatures_in(*texts):
    return {character for text in texts for character in text if ord(character) in SIGNATURES}
