"""Once the window is at rest, each view must show what holds now."""

from dataclasses import replace

import engine
from app import places
from engine.glossary.store import KeptGlossary
from tests.app.shell.random_use.user import Action


def actions(user, ledger):
    return [
        Action(3, lambda: check_the_views(user.window)),
        Action(0.7, lambda: check_against_a_new_translator(user.window)),
    ]


def check_the_views(window):
    window.settle()
    for check in (_editors, _inspection, _why, _checks, _glossary, _memory, _prompt):
        check(window, window.translate, window.document)


def check_against_a_new_translator(window):
    window.settle()
    window.document.drafts.hold(set())
    window.settle()
    work = window.document.work
    drafted = [each for each in work.segments if each.is_prose and each.id not in work.entries]
    if drafted and window.document.editing.suits_the_task:
        translator = new_translator(window, window.model.translates_raw)
        for segment in drafted:
            source = segment.source if work.is_passage else segment.source.replace("\n", " ")
            (fresh,) = translator.translate_lines([source], window.model.options, split=False, check=False)
            assert work.text_of(segment) == fresh.text, (source, window.model.current.choice)


def new_translator(window, raw):
    """It shares no cache with the window, and reads the glossary from its file."""
    choice = window.model.current.choice
    memory = window.document.memory
    return engine.Translator(
        choice.models,
        choice.language,
        source=choice.source,
        task=choice.task.name,
        prompt=choice.task.prompt,
        device="cpu",
        precision="int8" if window.model.fast else "auto",
        raw=raw,
        glossary=_saved_glossary(window),
        memory=memory.opened and memory.opened.memory,
        learning=memory.learning,
    )


def _saved_glossary(window):
    state = window.document.glossary
    return KeptGlossary(places.glossaries().path_of(state.name), state.languages).read()


def _editors(window, page, document):
    bitext = page.editors.boxes.bitext
    shown = [None if is_pending else bitext.target.text[start:end] for start, end, is_pending in bitext.places]
    assert shown == [document.work.text_of(each) for each in bitext.segments]
    if document.editing.suits_the_task:
        assert not document.drafts.count_waiting()
    if document.sentence:  # two lines that a person has joined are read as one
        assert document.translation.source.replace("\n", " ") == document.segment.source.replace("\n", " ")
        listed = [row[1] for row in page.candidates.table.rows]
        assert listed[: len(document.sentence.candidates)] == [each.text for each in document.sentence.candidates]


def _inspection(window, page, document):
    inspection = window.inspection
    if document.prepared and document.target and page.inspector.isVisible():  # a blank edit has no attention
        choice = window.model.current.choice
        assert inspection.attention.source == document.prepared.tokens
        assert inspection.request.options == window.model.options
        assert replace(inspection.request.model, memory=choice.memory) == choice  # attention has no memory


def _why(window, page, document):
    if page.inspector.why.isVisible():
        for answer in (page.inspector.why.weighing, *page.inspector.why.view.answers):
            if topic := getattr(answer.result, "topic", None):
                assert topic.target == window.inspection.attention.target.tokens


def _checks(window, page, document):
    work = document.work
    if page.side.checks.isVisible():
        found = [(index, check) for index, each in enumerate(work.segments) for check in page.checks.of(each)]
        rows = [(f"{index + 1:,}", check.message) for index, check in found]
        assert list(page.side.checks.table.rows) == rows or len(rows) > 40


def _glossary(window, page, document):
    saved = _saved_glossary(window).entries
    assert list(window.model.current.choice.glossary.entries) == list(saved)
    if page.glossary.isVisible() and not page.glossary.search.text():
        assert [row[0] for row in page.glossary.table.rows] == [entry.source for entry in reversed(saved)]


def _memory(window, page, document):
    tab = page.memory
    opened = tab.state.opened
    if opened is None:
        assert tab.trouble.text and not window.translate.side.matches.state.found
        return
    if document.segment and not document.work.is_passage:
        matches = opened.memory.matches(document.segment.source, opened.languages, limit=5)
        assert [each.entry for each in window.translate.side.matches.state.found] == [each.entry for each in matches]
    if tab.browser.isVisible():
        entries, _ = opened.memory.search(tab.browser.search.text(), opened.languages, offset=0, limit=200)
        assert len(tab.browser.table.rows) == len(entries)


def _prompt(window, page, document):
    bar = page.prompt_bar
    prompt = window.model.current.choice.task.prompt
    if bar.isVisible() and prompt and bar.problem.isHidden():
        assert bar.prompt.text() == prompt.replace("\n", "\\n")
