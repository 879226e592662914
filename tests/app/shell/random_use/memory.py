"""Filling, changing and searching the memories."""

import engine
from tests.app.driving import keys
from tests.app.shell.random_use.user import SNIPPETS, Action


def actions(user, ledger):
    window = user.window
    tab = user.page.memory
    state = tab.state
    corpus = user.folder / "pairs.tsv"
    corpus.write_text("We eat.\tMahlzeit!\nTom has a cat.\tTom besitzt eine Katze.\n")

    def delete_a_match():
        user.page.side.matches.table.select(0 if window.translate.side.matches.state.found else None)
        tab.delete()

    def create():
        user.disk.mend()
        state.create(f"Client {user.chance.random()}")

    def serve_another_client_and_come_back():
        document = window.document
        user.disk.mend()
        window.settle()
        work, own = document.work, (state.name, document.glossary.name)
        if work.entries and not document.autosave.shows_an_example:
            document.editing.confirm({})  # as any confirming does, this settles the choice
            document.autosave.start_anew()
            create()
            document.glossary.create(state.name)
            user.pick([window.settle, lambda: None])()
            document.undo()
            assert document.work is work and (state.name, document.glossary.name) == own

    def confirm_and_look_it_up():
        user.disk.mend()
        window.settle()
        work = window.document.work
        segment = window.document.segment
        is_new = segment and work.state_of(segment) == "machine" and not work.is_passage
        if is_new and window.document.editing.suits_the_task and user.usable([user.page.editors.boxes.target]):
            user.page.editors.boxes.target.setFocus()
            keys("Ctrl+Return")
            window.settle()
            text = work.text_of(segment)
            if work.state_of(segment) == "confirmed" and text.strip() and state.opened:
                entries, _ = state.opened.memory.search("", state.opened.languages, offset=0, limit=10_000)
                assert text.split() in [entry.target.split() for entry in entries]

    return [
        Action(0.4, lambda: tab.managing.import_corpus(engine.CorpusSpec(files=[corpus]))),
        Action(0.2, create),
        Action(0.8, lambda: state.choose(user.pick(state.files.names() or [state.name]))),
        Action(0.2, state.delete),
        Action(0.3, tab.learning.click),
        Action(0.4, delete_a_match),
        Action(0.3, tab.restore),
        Action(1, serve_another_client_and_come_back),
        Action(0.3, lambda: (user.page.segment.confirm_exact_matches(), window.settle()), "adds"),
        Action(0.4, lambda: tab.browser.search.setText(user.pick(["", *SNIPPETS]))),
        Action(0.4, confirm_and_look_it_up, "adds"),
    ]
