"""Typing on either side, and the editor's keys."""

from PySide6.QtWidgets import QApplication

from engine.documents.inline_tags import tag_around
from tests.app.driving import keys, type_in
from tests.app.shell.random_use.user import SNIPPETS, Action

_MOVING = ["Esc", "Home", "End", "Left", "Shift+End", "Shift+Down", "Down", "Up", "Ctrl+R", "F6", "F7", "F8", "F9"]
_ADDING = ["Ctrl+Return", "Ctrl+Return", "Ctrl+J", "Ctrl+B", "Ctrl+,", "Alt+Left", "Alt+Right"]
_REPLACING = ["Tab", "Ctrl+Right", "Backspace", "Del", "Ctrl+M", "Ctrl+Shift+M", "Ctrl+Shift+O"]
_LONGEST_SOURCE = 60


def actions(user, ledger):
    window = user.window
    page = user.page
    editors = page.editors
    source = editors.source

    def in_the_translation(act, *what):
        if user.usable([editors.boxes.target]):
            editors.boxes.target.setFocus()
            act(*what)

    def edit_the_source():
        if source.isVisible() and not source.isReadOnly():
            source.insertPlainText(user.pick(SNIPPETS)) if len(source.text) < _LONGEST_SOURCE else source.clear()

    def delete_from_the_source():
        if source.isVisible() and not source.isReadOnly():
            source.select(tuple(sorted(user.chance.randint(0, len(source.text)) for _ in range(2))))
            source.textCursor().removeSelectedText()

    def move_in_the_source():
        if pane := user.usable([editors.boxes.source]):
            pane.move_cursor(user.chance.randint(0, len(pane.text)))

    def write():
        """The segment must then read as it was shown, with these characters at the cursor."""
        boxes = editors.boxes
        if (place := boxes.bitext.selected) is None:
            return
        shown = "" if place.is_pending else boxes.target.text[place.start : place.end]
        offset = user.chance.randint(0, len(shown))
        if boxes.target.has_tags and tag_around(shown, offset):
            offset = 0
        signature = user.sign()
        typed = signature + user.pick(["", " ", " Hund", "🦊", "ß."])
        boxes.target.move_cursor(place.start + offset)
        type_in(typed)
        assert window.document.entry.text == shown[:offset] + typed + shown[offset:]
        ledger.owe(signature)

    def choose_another_word():
        keys("Alt+Down")
        window.settle()
        if menu := QApplication.activePopupWidget():
            keys(user.pick(["Return", "Esc"]))
            menu.close()

    def undo_and_redo():
        document = window.document
        if document.editing.history.past:
            before = document.text, dict(document.work.entries)
            keys("Ctrl+Z", "Ctrl+Shift+Z")
            assert (document.text, document.work.entries) == before

    def replace():
        if user.usable([editors]):
            page.find_bar.open()
            page.find_bar.words.setText(user.pick(["Hund", "e", "🦊", "<1>"]))
            page.find_bar.new.setText(user.pick(["Köter", "", "\\1"]))
            user.pick([page.find_bar.find_next, page.find_bar.replace, page.find_bar.replace_all])()
            page.find_bar.put_away()

    choosers = (
        page.candidates.table,
        page.inspector.search.alternatives.table,
        page.side.matches.table,
    )
    return [
        Action(6, edit_the_source, "source"),
        Action(0.7, delete_from_the_source, "source"),
        Action(2, move_in_the_source),
        Action(1, lambda: user.use_a_view([source]), "source"),
        Action(2, lambda: user.use_a_view([editors.output, editors.rows]), "selected"),
        Action(5, lambda: in_the_translation(write), "adds"),
        Action(1.5, lambda: in_the_translation(type_in, user.pick(SNIPPETS).strip("\n")), "selected"),
        Action(4, lambda: in_the_translation(keys, user.pick(_MOVING))),
        Action(4, lambda: in_the_translation(keys, user.pick(_ADDING)), "adds"),
        Action(3, lambda: in_the_translation(keys, user.pick(_REPLACING)), "selected"),
        Action(0.5, lambda: in_the_translation(choose_another_word), "selected"),
        Action(1, lambda: in_the_translation(keys, user.pick(["Ctrl+Z", "Ctrl+Shift+Z"])), "anything"),
        Action(0.7, lambda: in_the_translation(undo_and_redo), "adds"),
        Action(0.7, replace, "adds"),
        Action(2, lambda: user.use_a_view(choosers), "selected"),
        Action(
            0.5,
            lambda: (
                user.usable([page.inspector.search.alternatives.word])
                and user.enter(page.inspector.search.alternatives.word, "ein")
            ),
            "selected",
        ),
        Action(0.3, lambda: user.press_a_button([page.inspector.search.alternatives.undo]), "anything"),
        Action(0.3, lambda: user.press_a_button([page.side.matches.take_button]), "selected"),
        Action(0.5, lambda: user.choose_in([editors.rows.filter])),
    ]
