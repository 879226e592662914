"""Adding, changing and importing terms."""

from app import places
from engine import Glossary
from tests.app.driving import keys
from tests.app.shell.random_use.user import Action, signatures_in

_TERMS = ["dog", "Tom", "eat", "We eat", "แมว", "<b>x</b>", "🦊", ""]
_TARGETS = ["Köter", "Hund", "speisen", "ナット", "=1", ""]


def actions(user, ledger):
    window = user.window
    tab = user.page.glossary
    state = window.document.glossary
    (user.folder / "terms.tsv").write_text("dog\tWauwau\nLee\t\neat\tfuttern\n", encoding="utf-8")

    def type_an_entry():
        tab.form.fill(user.pick(_TERMS), user.pick(_TARGETS), user.pick(["use", "use", "keep", "avoid"]))
        tab.form.submit.click()

    def add_a_signed_entry():
        """It is saved, and no other entry goes."""
        user.page.open(tab)
        window.settle()
        if tab.isVisible() and state.is_editable:
            before = set(saved_entries())
            signature = user.sign()
            tab.form.fill(f"term {signature}", "Wort")
            tab.form.submit.click()
            window.settle()
            assert before < set(saved_entries())
            assert signature in signatures_in(*(entry.source for entry in state.value))

    def add_the_selected():
        boxes = user.page.editors.boxes
        for pane in (boxes.source, boxes.target):
            pane.select(tuple(sorted(user.chance.randint(0, len(pane.text)) for _ in range(2))))
        boxes.target.setFocus()
        keys("Ctrl+G")

    def edit_a_listed_entry():
        user.page.open(tab)
        user.pick([user.page.side.terms.table, tab.table]).selectRow(user.chance.randrange(3))
        tab.form.target.setText(user.pick(_TARGETS))
        user.pick([tab.form.submit, tab.form.delete, tab.form.delete, tab.undo]).click()

    return [
        Action(1, type_an_entry),
        Action(0.2, lambda: state.create(f"Client {user.chance.random()}")),
        Action(0.4, lambda: state.choose(user.pick(state.files.names()))),
        Action(0.2, add_a_signed_entry),
        Action(0.7, add_the_selected),
        Action(2, edit_a_listed_entry),
        Action(0.5, lambda: tab.search.setText(user.pick(["", "", "o", "🦊"]))),
        Action(0.2, lambda: tab.files.import_file(user.folder / "terms.tsv")),
    ]


def saved_entries():
    """Of every pair of languages."""
    return [entry for path in places.glossaries().folder.rglob("*.glossary") for entry in Glossary.read(path).entries]
