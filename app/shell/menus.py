"""The menu bar."""

import platform
import sys
from collections.abc import Callable, Mapping
from functools import partial
from importlib.metadata import version
from itertools import islice
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QApplication, QLineEdit, QMenu, QMenuBar, QMessageBox, QPlainTextEdit, QTabBar

from app import places
from app.pages.translate.editor.work_list import described
from app.pages.translate.inspector.inspector import TABS
from app.pages.translate.page import TranslatePage
from app.preferences import Preferences
from app.shell.model_bar import SearchSettings
from app.shell.sizes import SCALES, FigureSettings, fits_screen, offer_restart
from app.shell.tour import Tour
from app.state.document import DocumentState
from app.state.model import ModelState
from app.widgets.files import ENCODINGS, reveal
from engine.system import VERSION

Key = QKeySequence.StandardKey
_EDITS = {
    "&Undo": ("undo", Key.Undo),
    "&Redo": ("redo", Key.Redo),
    "Cu&t": ("cut", Key.Cut),
    "&Copy": ("copy", Key.Copy),
    "&Paste": ("paste", Key.Paste),
    "Select &all": ("selectAll", Key.SelectAll),
}
_THEMES = {"system": "As the system", "light": "Light", "dark": "Dark"}
_RECENT_WORKS = 15
_LIBRARIES = "torch", "PySide6-Essentials", "pyqtgraph", "sentencepiece", "sacrebleu"


class Menus(QMenuBar):
    theme_chosen = Signal(str)

    def __init__(
        self,
        model: ModelState,
        document: DocumentState,
        preferences: Preferences,
        page: TranslatePage,
        page_bar: QTabBar,
        search: SearchSettings,
        tour: Tour,
    ) -> None:
        super().__init__()
        self._model = model
        self._document = document
        self._preferences = preferences
        self._page = page
        self._of_the_page: list[QAction] = []
        page_bar.currentChanged.connect(self._follow_page)
        self._fill_file(self.addMenu("&File"))
        self._fill_edit(self.addMenu("&Edit"))
        self._fill_segment(self.addMenu("&Segment"))
        self._fill_view(self.addMenu("&View"), page_bar, search)
        self._fill_help(self.addMenu("&Help"), tour)

    def add_to_file(self, action: QAction) -> None:
        self._file.insertAction(self._figure_settings, action)

    def about(self) -> QMessageBox:
        model = self._model.current
        lines = [
            f"Device: {model.device}, {model.precision}" if model else "Device: none until a model is open",
            f"Python {platform.python_version()} on {platform.system()}",
            *(f"{name} {version(name)}" for name in _LIBRARIES),
            f"Settings, runs and the log: {places.home()}",
        ]
        text = f"Beamscope {VERSION}\nA workbench for neural machine translation.\n\n" + "\n".join(lines)
        box = QMessageBox(self.window(), text=text, textFormat=Qt.TextFormat.PlainText)
        box.setWindowTitle("About Beamscope")
        box.setIconPixmap(self.window().windowIcon().pixmap(64))
        box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        box.open()
        return box

    def ask_for_figure_settings(self) -> FigureSettings:
        dialog = FigureSettings(self.window(), self._preferences)
        dialog.open()
        return dialog

    def _fill_file(self, menu: QMenu) -> None:
        files = self._page.files
        menu.addAction("&New text", Key.New, self._document.autosave.start_anew)
        menu.addAction("&Open a text or a document…", Key.Open, files.ask_to_open)
        self._recent = menu.addMenu("Open &recent")
        self._recent.aboutToShow.connect(self._list_recent)
        menu.addAction("All &works…", files.list_works)
        encodings = {name: name for name in ENCODINGS}
        _choices(menu.addMenu("&Encoding"), encodings, self._preferences.encoding, self._set_encoding)
        menu.addSeparator()
        menu.addAction("&Save the translation…", Key.Save, files.ask_to_save)
        menu.addAction("E&xport as XLIFF, TMX or a table…", QKeySequence("Ctrl+Shift+E"), files.ask_to_export)
        menu.addAction("&Translate a file…", QKeySequence("Ctrl+T"), files.ask_to_translate_file)
        self._figure_settings = menu.addAction("&Figure settings…", self.ask_for_figure_settings)
        self._file = menu
        menu.addSeparator()
        menu.addAction("&Quit", QKeySequence("Ctrl+Q"), self._quit)

    def _fill_edit(self, menu: QMenu) -> None:
        page = self._page
        for text, (method, key) in _EDITS.items():
            menu.addAction(text, partial(self._edit, method)).setShortcuts(key)
        menu.addAction("Copy the trans&lation", QKeySequence("Ctrl+Shift+C"), page.files.copy)
        menu.addSeparator()
        self._add(menu, "&Find…", "Ctrl+F", page.find_bar.open)
        self._add(menu, "Find the ne&xt", "F3", page.find_bar.find_next)
        self._add(menu, "Find the one &before", "Shift+F3", page.find_bar.find_previous)
        self._add(menu, "R&eplace…", _replace_key(), page.find_bar.open_to_replace)
        menu.addSeparator()
        self._add(menu, "&Next check", "F8", page.side.checks.go_to_next)
        self._add(menu, "Pre&vious check", "Shift+F8", page.side.checks.go_to_previous)
        menu.addSeparator()
        completes = menu.addAction("&Suggest completions")
        completes.setCheckable(True)
        completes.setChecked(self._preferences.completes)
        completes.toggled.connect(self._set_completing)

    def _fill_segment(self, menu: QMenu) -> None:
        segment = self._page.segment
        self._add(menu, "&Confirm, and go to the next", "Ctrl+Return; Ctrl+Enter", segment.confirm)
        self._add(
            menu, "Confirm all &exact matches", "Ctrl+Shift+Return; Ctrl+Shift+Enter", segment.confirm_exact_matches
        )
        self._add(menu, "Wor&d count…", "", segment.show_counts)
        menu.addSeparator()
        self._add(menu, "Other &words for this one", "Alt+Down", segment.show_other_words)
        self._add(menu, "Wh&y this word?", "F7", self._page.ask_why)
        self._add(menu, "Back to the &model's translation", "Ctrl+Shift+M", self._document.revert)
        self._add(menu, "Copy the s&ource into it", "Ctrl+Shift+O", segment.copy_source)
        self._add(menu, "Add the selected words to the &glossary", "Ctrl+G", self._page.add_term)
        self._add(menu, "&Take the memory's best match", "Ctrl+M", self._page.side.matches.take_best)
        menu.addSeparator()
        self._add(menu, "&Split at the source's cursor", "Ctrl+B", segment.cut)
        self._add(menu, "&Join with the next", "Ctrl+J", segment.join)
        menu.addSeparator()
        self._add(menu, "&Insert the missing tag", "Ctrl+,", segment.insert_tag)
        self._add(menu, "Move the tag &back", QKeySequence(Key.Back).toString(), partial(segment.move_tag, False))
        self._add(menu, "Move the tag o&n", QKeySequence(Key.Forward).toString(), partial(segment.move_tag, True))

    def _fill_view(self, menu: QMenu, page_bar: QTabBar, search: SearchSettings) -> None:
        editors = self._page.editors
        for index in range(page_bar.count()):
            keys = QKeySequence(f"Ctrl+{index + 1}")
            menu.addAction(page_bar.tabText(index), keys, partial(page_bar.setCurrentIndex, index))
        menu.addAction("S&earch settings…", QKeySequence("Ctrl+K"), search.open)
        menu.addSeparator()
        self._add(menu, "Text or &rows", "Ctrl+R", editors.switch_view)
        self._add(menu, "&Filter the rows", "Ctrl+L", editors.open_filter)
        self._add(menu, "&Source or translation", "F6", editors.switch_side)
        menu.addSeparator()
        self._add(menu, "&Write or inspect", "F9", self._page.switch_mode)
        tabs = menu.addMenu("&Inspect")
        for name, info in TABS.items():
            self._add(tabs, info.title, "", partial(self._inspect, name))
        self._add(menu, "E&nlarge the view, or restore it", "F11", self._page.switch_enlarged)
        self._add(menu, "&Glossary", "", partial(self._page.open, self._page.glossary))
        self._add(menu, "&Memory", "", partial(self._page.open, self._page.memory))
        menu.addSeparator()
        self._add(menu, "&Larger text", "Ctrl++; Ctrl+=", partial(editors.change_font, 1))
        self._add(menu, "Sm&aller text", "Ctrl+-", partial(editors.change_font, -1))
        self._add(menu, "&Usual text size", "Ctrl+0", partial(editors.change_font, None))
        self._scale = self._preferences.scale  # that the window started with
        self._sizes = menu.addMenu("Si&ze, for a projector")
        scales = {str(float(scale)): f"{scale:.0%}" for scale in SCALES}
        _choices(self._sizes, scales, str(float(self._scale)), self._choose_scale)
        self._sizes.aboutToShow.connect(self._offer_scales)
        _choices(menu.addMenu("&Theme"), _THEMES, self._preferences.theme, self.theme_chosen.emit)

    def _fill_help(self, menu: QMenu, tour: Tour) -> None:
        topics = menu.addMenu("A &tour of the Transformer")
        for place, topic in enumerate(tour.topics):
            topics.addAction(f"{place + 1}. {topic.title}", partial(tour.go_to, place))
        menu.addAction("Open the &log file", partial(reveal, places.log_file()))
        menu.addAction("&About Beamscope", self.about)

    def _add(self, menu: QMenu, text: str, keys: str, action: Callable[[], object]) -> None:
        """An action of the Translate page, which is off while another is shown."""
        added = menu.addAction(text, action)
        added.setShortcuts(QKeySequence.listFromString(keys))
        self._of_the_page.append(added)

    def _follow_page(self, index: int) -> None:
        for action in self._of_the_page:
            action.setEnabled(index == 0)

    def _set_completing(self, completes: bool) -> None:
        self._preferences.completes = completes

    def _offer_scales(self) -> None:
        for scale, action in zip(SCALES, self._sizes.actions(), strict=True):
            action.setEnabled(fits_screen(self.window(), scale / self._scale))

    def _choose_scale(self, scale: str) -> None:
        self._preferences.scale = float(scale)
        if self._preferences.scale != self._scale:
            offer_restart(self.window())

    def _quit(self) -> None:
        self.window().close()

    def _edit(self, method: str) -> None:
        """Acts on the focused text box. Undo and Redo are the work's, unless the box has its own."""
        focused = QApplication.focusWidget()
        has_own = isinstance(focused, QLineEdit) or (
            isinstance(focused, QPlainTextEdit) and focused.isUndoRedoEnabled()
        )
        is_editable = isinstance(focused, QLineEdit | QPlainTextEdit) and not focused.isReadOnly()
        if method in ("undo", "redo") and not has_own:
            if self._page.isVisible():
                getattr(self._document, method)()
        elif (is_editable or method in ("copy", "selectAll")) and hasattr(focused, method):
            getattr(focused, method)()

    def _set_encoding(self, encoding: str) -> None:
        self._preferences.encoding = encoding

    def _inspect(self, tab: str) -> None:
        """With the focus, so that Tab leads into it."""
        self._page.inspect(tab)
        self._page.inspector.bar.setFocus(Qt.FocusReason.ShortcutFocusReason)

    def _list_recent(self) -> None:
        self._recent.clear()
        autosave = self._document.autosave
        autosave.save()
        for path, about in islice(autosave.store.listed(), _RECENT_WORKS):
            title, *facts = described(about)
            name = f"{title}\t{'  ·  '.join(filter(None, facts))}"
            self._recent.addAction(name.replace("&", "&&"), partial(autosave.open_file, path))
        self._recent.addSeparator()
        for file in self._preferences.recent_files:
            self._recent.addAction(file.replace("&", "&&"), partial(autosave.open_file, Path(file)))
        if self._recent.isEmpty():
            self._recent.addAction("None yet").setEnabled(False)


def _choices(menu: QMenu, names: Mapping[str, str], current: str, choose: Callable[[str], None]) -> None:
    group = QActionGroup(menu)
    for value, name in names.items():
        action = group.addAction(menu.addAction(name, partial(choose, value)))
        action.setCheckable(True)
        action.setChecked(value == current)


def _replace_key() -> str:
    """Qt has none for macOS, whose programs use Command, Option and F. KDE's is taken here, by the rows."""
    standard = QKeySequence(Key.Replace).toString()
    return standard if standard not in ("", "Ctrl+R") else "Ctrl+Alt+F" if sys.platform == "darwin" else "Ctrl+H"
