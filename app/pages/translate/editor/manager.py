"""What the memory's manager and the glossary's share: choosing, making and deleting one by its name."""

from PySide6.QtWidgets import QComboBox, QWidget

from app.state.glossary import GlossaryState
from app.state.memory import MemoryState
from app.widgets.files import attempt
from app.widgets.notices import Notice
from app.widgets.parts import STRETCH, Dialog, Item, button, column, explained, label, line_edit, row

Named = MemoryState | GlossaryState


class NameChooser(QComboBox):
    def __init__(self, state: Named) -> None:
        super().__init__()
        noun = state.files.noun
        explained(self, noun.capitalize(), f"This work's {noun}. The work remembers it, and new works start with it.")
        self.setSizeAdjustPolicy(self.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(9)
        self._state = state
        self.textActivated.connect(state.choose)
        (state.changed if isinstance(state, MemoryState) else state.replaced).connect(self._list)
        self._list()

    def showPopup(self) -> None:
        self._list()  # another window may have made one
        super().showPopup()

    def _list(self) -> None:
        names = self._state.files.names()
        if names != [self.itemText(index) for index in range(self.count())]:
            self.clear()
            self.addItems(names)
        self.setPlaceholderText(f"{self._state.name} (gone)" if self._state.trouble else self._state.name)
        self.setCurrentIndex(names.index(self._state.name) if self._state.name in names else -1)


class Form(Dialog):
    """It stays open, and says why, for as long as `submit` fails."""

    def __init__(self, parent: QWidget, title: str, verb: str, *items: Item) -> None:
        super().__init__(parent, title)
        self.notice = Notice()
        self.ok = button(verb, self._try, primary=True)
        self.cancel = button("Cancel", self.reject)
        self.setLayout(column(*items, self.notice, row(STRETCH, self.cancel, self.ok), margin=12, spacing=8))
        self.ok.setDefault(True)
        self.setMinimumWidth(440)

    def submit(self) -> None:
        raise NotImplementedError

    def _try(self) -> None:
        if attempt(self.notice, self.submit):
            self.accept()


class NameForm(Form):
    def __init__(self, parent: QWidget, state: Named) -> None:
        name = line_edit("Name", "Such as a client's name")
        super().__init__(parent, f"New {state.files.noun}", "Create", label("Name"), name)
        self.name = name
        self._state = state

    def submit(self) -> None:
        self._state.create(self.name.text().strip())


class DeleteForm(Form):
    def __init__(self, parent: QWidget, state: Named) -> None:
        warning = f"Delete “{state.name}”, with its entries in every language? This can't be undone."
        advice = label("To keep a copy, export it first.", "muted")
        super().__init__(parent, f"Delete the {state.files.noun}", "Delete", label(warning, wrap=True), advice)
        self.cancel.setDefault(True)
        self._state = state
        self._name = state.name

    def submit(self) -> None:
        if self._state.name == self._name:
            self._state.delete()
