"""Opening, revising and saving documents."""

import docx
from PySide6.QtWidgets import QMessageBox

from tests.app.shell.random_use.user import Action, signatures_in

_PAGE = "<h1>We eat.</h1><p>Tom has a <b>dog</b>. We eat.<br>No.</p>"
_FILES = {
    "page.html": _PAGE,
    "notes.txt": "We eat.\n\nTom has\na dog.",
    "readme.md": "# We eat\n\n- Tom has a *dog*.\n- Run `eat`.\n",
    "film.srt": "1\n00:00:01,000 --> 00:00:02,000\nWe eat.\n\n2\n00:00:03,000 --> 00:00:04,000\n<i>No.</i>\n",
    "program.po": 'msgid " We eat."\nmsgstr " Mahlzeit!"\n\nmsgid "%s has a dog."\nmsgstr ""\n',
    "broken.docx": "This is no Word file.",
}


def actions(user, ledger):
    window = user.window
    autosave = window.document.autosave
    files = user.page.files
    for name, text in _FILES.items():
        (user.folder / name).write_text(text, encoding="utf-8")
    manual = docx.Document()
    manual.add_paragraph("Tom has a ").add_run("dog.").bold = True
    manual.save(user.folder / "manual.docx")
    paths = [user.folder / name for name in (*_FILES, "manual.docx", "missing.docx")]

    def open_the_next_version():
        sentence = user.pick(["Tom has a dog.", "Tom has a big dog.", "I am old."])
        paths[0].write_text(f"{_PAGE}<p>{sentence}</p><!-- {user.chance.random()} -->")
        autosave.open_file(paths[0])

    def rename_a_file_and_open_it():
        place = user.chance.randrange(1, len(_FILES))
        paths[place] = paths[place].rename(paths[place].with_stem(f"renamed {user.chance.random()}"))
        autosave.open_file(paths[place])

    def open_a_recent_work():
        if listed := list(autosave.store.listed()):
            autosave.open_file(user.pick(listed[:5])[0])

    def save():
        """The file has all that the person wrote for its segments."""
        window.settle()
        work = window.document.work
        suffix = work.origin.path.rpartition(".")[2] if work.origin else "txt"
        path = user.saving_to(user.folder / f"saved.{suffix}")
        path.unlink(missing_ok=True)
        files.ask_to_save()
        if box := files.question:
            next(each for each in box.buttons() if box.buttonRole(each) == QMessageBox.ButtonRole.AcceptRole).click()
        window.settle()
        if work.segments:
            assert path.exists(), files.activity.notice.text
            saved = docx.Document(path).paragraphs[0].text if suffix == "docx" else path.read_text(encoding="utf-8")
            assert signatures_in(*map(work.text_or_source, work.segments)) <= signatures_in(saved)

    return [
        Action(1, lambda: autosave.open_file(user.pick(paths))),
        Action(0.15, open_the_next_version),
        Action(0.2, open_a_recent_work),
        Action(0.4, rename_a_file_and_open_it),
        Action(1, autosave.accept_offer),
        Action(0.4, user.disk.fail),
        Action(0.8, user.disk.mend),
        Action(0.8, autosave.start_anew),
        Action(0.2, lambda: user.pick(user.page.editors.headings.examples.menu().actions()).trigger()),
        Action(0.4, save),
        Action(0.1, ledger.check_the_disk),
    ]
