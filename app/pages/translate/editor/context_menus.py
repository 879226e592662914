"""What a right click offers in the boxes, above the usual editing."""

from collections.abc import Callable, Mapping

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QMenu

from app.pages.translate.editor.boxes import Boxes

Action = Callable[[], None]


class ContextMenus(QObject):
    def __init__(self, boxes: Boxes, ask_why: Action, add_term: Action) -> None:
        super().__init__(boxes)
        self._of_source = {"Add to the glossary\tCtrl+G": add_term}
        self._of_word = {"Other words for this one\tAlt+Down": boxes.words.open, "Why this word?\tF7": ask_why}
        boxes.source.menu_requested.connect(self._extend_for_source)
        boxes.target.menu_requested.connect(self._extend_for_translation)

    def _extend_for_source(self, menu: QMenu) -> None:
        _prepend(menu, self._of_source)

    def _extend_for_translation(self, menu: QMenu) -> None:
        _prepend(menu, self._of_word | self._of_source)


def _prepend(menu: QMenu, actions: Mapping[str, Action]) -> None:
    separator = menu.insertSeparator(menu.actions()[0])
    for name, action in actions.items():
        menu.insertAction(separator, menu.addAction(name, action))
