"""Decoder-only models, summaries and prompts in the window."""

from itertools import product

import pytest

from app.preferences import Preferences
from app.state.inspection import OTHER_TASK
from app.widgets.notices import Notice
from engine import Head, Translator
from engine.evaluation import test_sets
from engine.evaluation.compare import evaluate
from engine.inspection.architecture import stacks_of
from tests.app.driving import click, enter, keys, rewrite, shown, translations, type_in
from tests.app.pages.test_memory import correct, stored
from tests.builders import write_random_model
from tests.engine.causal_peers import write_causal

TEXT = "A dog runs. The cat sleeps.\nTwo girls sing."


@pytest.fixture(scope="module")
def chat(tmp_path_factory):
    return str(write_causal(tmp_path_factory.mktemp("chat"), "llama", max_position_embeddings=160))


def choose(window, text):
    box = window.model_bar.language
    box.setCurrentIndex(box.findText(text))
    box.activated.emit(box.currentIndex())
    window.settle()
    assert box.currentText() == text


def test_a_model_that_only_translates_shows_nothing_of_tasks(window):
    box = window.model_bar.language
    assert [box.itemText(i) for i in range(box.count())] == ["English → German", "Other languages…"]
    assert window.translate.prompt_bar.isHidden()


def test_a_chat_model_answers_the_whole_text_and_every_view_follows(window, chat):
    page = window.translate
    window.model.open(chat)
    enter(window, TEXT)
    assert window.model_bar.language.currentText() == "Answer a prompt"
    assert [each.source for each in window.document.work.segments] == [TEXT]
    assert window.inspection.attention.source.text == TEXT
    assert len(shown(page.candidates.table)) == 1  # it states no beam

    page.inspector.attention.switch_head()
    window.settle()
    view = window.inspection.view
    assert window.model.options.heads_off == {Head("decoder", view.layer, view.head)}
    assert Head("cross", view.layer, view.head) in page.inspector.attention.grid.drawing.off
    assert page.inspector.attention.head.drawing.shown.title.startswith("Attention to the prompt, layer")
    page.inspect("why")
    page.inspector.why.chooser.buttons["heads"].click()
    page.inspector.why.heads.scopes.buttons["sentence"].click()
    window.settle()
    assert len(page.inspector.why.heads.table.rows) == 2 * 6
    page.open(page.inspector.search)
    window.settle()
    assert not page.problems.notice.text

    choose(window, "Into French")
    assert len(window.document.work.segments) == 3
    assert "into French" in page.prompt_bar.prompt.text()
    assert (window.model_bar.search.alpha.value(), window.preferences.alpha) == (0.6, 0.6)


@pytest.mark.parametrize(
    ("family", "told"), [("hunyuan", "turned by RoPE, and then normed"), ("gemma3", "2 of the 3 layers, it sees only")]
)
def test_the_newest_families_fill_every_view(window, tmp_path, family, told):
    page, inspector = window.translate, window.translate.inspector
    window.model.open(str(write_causal(tmp_path, family)), language="de")
    enter(window, "A dog runs.")
    for kind, picture in product(inspector.attention.kinds.buttons, inspector.attention.pictures.buttons):
        inspector.attention.kinds.buttons[kind].click()
        inspector.attention.pictures.buttons[picture].click()
        window.settle()
        window.grab()
    page.inspect("model")
    (stack,) = stacks_of(window.model.current.card.config)
    assert any(told in block.explanation for block in stack.blocks)
    for block in stack.blocks:
        inspector.model.choose(block)
        window.settle()
        assert inspector.model.found.block == block
    page.inspect("why")
    for name in ("attribution", "lens", "heads"):
        inspector.why.chooser.buttons[name].click()
        window.settle()
        assert any(answer.is_current for answer in inspector.why.view.answers)
    for tab in ("search", "compare"):
        page.inspect(tab)
        window.settle()
        window.grab()
    assert not [each.text for each in window.findChildren(Notice) if each.text and each.property("role") == "error"]


def test_a_prompt_is_typed_checked_and_remembered(window, new_window, chat):
    bar = window.translate.prompt_bar
    window.model.open(chat)
    enter(window, "A dog")
    bar.prompt.setFocus()
    bar.prompt.selectAll()
    type_in(r"Hi,\n")
    keys("Return")
    assert bar.problem.isVisible() and window.preferences.prompt is None
    type_in("{text}?")
    keys("Return")
    window.settle()
    assert "".join(window.inspection.attention.source.pieces).count("Hi,↵A▁dog?") == 1

    again = new_window(Preferences(**window.preferences.model_dump()))
    again.begin((), None, "")
    again.settle()
    assert again.translate.prompt_bar.prompt.text() == r"Hi,\n{text}?"
    click(again.translate.prompt_bar.reset)
    again.settle()
    assert again.translate.prompt_bar.prompt.text() == "{text}"


def test_a_persons_prompt_comes_back_with_its_task_language_and_model(window, chat):
    box = window.translate.prompt_bar.prompt
    window.model.open(chat)
    window.settle()
    prompts = {"Into French": "Formally, in French: {text}", "Answer a prompt": "Briefly: {text}"}
    for task, prompt in prompts.items():
        choose(window, task)
        box.setText(prompt)
        box.editingFinished.emit()
        window.settle()
    choose(window, "Into German")
    assert "into German" in box.text()
    for task, prompt in prompts.items():
        choose(window, task)
        assert box.text() == prompt
    for model in ("starter", chat):
        window.model.open(model)
        window.settle()
    assert box.text() == "Briefly: {text}"


def test_another_task_leaves_a_persons_translation_alone(window, chat):
    page = window.translate
    enter(window, TEXT)
    rewrite(window, "Meiner.")
    window.settle()
    own = window.document.work
    before = translations(window)
    window.model.open(chat)
    window.settle()
    assert translations(window) == before and page.other_task.isVisible()

    page.other_task._copy()
    window.settle()
    assert [each.source for each in window.document.work.segments] == [TEXT]
    assert page.other_task.isHidden()
    rewrite(window, "An answer.")
    page.segment.confirm()
    window.settle()
    assert window.document.entry.confirmed and stored() == []

    window.model.open("starter")
    window.settle()
    assert translations(window) == ["An answer."] and page.other_task.isVisible()
    window.document.autosave.swap()
    window.settle()
    assert window.document.work is own and translations(window) == before and page.other_task.isHidden()


def titles(window):
    editors = window.translate.editors
    return editors.headings.source_title.text(), editors.headings.target_title.text()


def test_a_translation_can_be_finished_while_the_model_has_another_task(window, chat):
    page = window.translate
    enter(window, TEXT)
    assert titles(window) == ("English", "German")
    rewrite(window, "Meiner.")
    window.settle()
    window.model.open(chat)
    window.settle()
    assert titles(window) == ("Source", "Translation")
    assert window.document.drafts.count_waiting() == 0
    assert page.candidates.table.placeholder == window.inspection.why_empty == OTHER_TASK
    page.segment.show_other_words()
    assert window.status.currentMessage() == OTHER_TASK
    window.document.editing.select(1)
    page.segment.confirm()
    window.settle()
    assert stored() == [("The cat sleeps.", translations(window)[1])]


def test_an_answer_gets_neither_the_memorys_matches_nor_a_translations_checks(window, chat):
    page = window.translate
    enter(window, "Tom has 12 dogs.")
    correct(window, "Tom hat 12 Köter.")
    page.show_mode("write")
    assert page.side.matches.table.rows
    window.document.autosave.start_anew()
    window.model.open(chat)
    enter(window, "Tom has 12 dogs.")
    assert titles(window) == ("Text", "Answer")
    rewrite(window, "Many.")
    window.model.open("starter")
    window.settle()
    keys("Ctrl+M")
    assert translations(window) == ["Many."] and not page.side.matches.state.found
    assert not page.checks.findings and titles(window) == ("Text", "Summary or answer")


def test_no_view_asks_for_a_sentence_while_one_is_being_translated(window):
    window.translate.editors.source.replace_text(TEXT)
    window.document.editing.catch_up()
    assert window.translate.candidates.table.placeholder == "Working…"
    enter(window, "")
    assert window.translate.candidates.table.placeholder.startswith("Type a sentence")


def test_a_summariser_isnt_said_to_translate_and_a_draft_keeps_its_language(window, t5_small):
    enter(window, "We eat. It rains.")
    rewrite(window, "Wir speisen.")
    window.model.open(t5_small, language="fr")
    window.settle()
    assert window.translate.language.isVisible()
    choose(window, "Summarise")
    assert window.translate.language.isHidden()
    keys("Ctrl+Return", "Ctrl+Return")
    window.settle()
    assert stored() == [("We eat.", "Wir speisen.")]
    assert stored(languages=("en", "fr")) == [("It rains.", translations(window)[1])]


def test_a_prompt_takes_the_formality_and_the_segments_before(window, tmp_path):
    bar = window.translate.prompt_bar
    window.model.open(str(write_causal(tmp_path / "Hy-MT2-tiny", "llama", max_position_embeddings=700)), language="de")
    window.model.set_options(beam=1)
    enter(window, "A dog runs. The cat sleeps.")
    bar.formality.setCurrentIndex(bar.formality.findData("informal"))
    bar.formality.activated.emit(bar.formality.currentIndex())
    window.settle()
    assert "conform to [informal]" in bar.prompt.text() and window.preferences.formality == "informal"
    (sentence,) = window.document.drafts.whole(window.document.work.segments[1]).sentences
    read = "".join(sentence.source.pieces).replace("▁", " ")
    assert "A dog runs." in read and "[informal]" in read

    def prompts():
        drafts = window.document.drafts
        wholes = [drafts.whole(each).sentences[0].source.pieces for each in window.document.work.segments]
        assert not drafts.count_waiting()
        return ["".join(each).replace("▁", " ") for each in wholes]

    enter(window, window.document.text.replace("A dog runs.", "A man sits."))
    assert "A man sits." in prompts()[1] and "dog" not in prompts()[1]
    enter(window, "A dog runs. We eat. Two sing. A man sits. We eat.")
    assert "A dog runs." in prompts()[1] and "Two sing. A man sits." in prompts()[4]
    window.model.open("starter")
    window.settle()
    assert bar.isHidden() and translations(window)[0].startswith("Ein Hund")


def test_two_models_in_a_row_serve_the_editor_and_the_inspector(window, tmp_path):
    first = write_random_model(tmp_path / "french", source_language="fr", prompts={"en": ""})
    window.model.open("starter", language="de", via=str(first))
    window.model.set_options(beam=2)
    enter(window, "Tom a {n} chiens.")
    (sentence,) = window.document.drafts.whole(window.document.work.segments[0]).sentences
    assert (window.model.source_language, window.preferences.via) == ("fr", str(first))
    assert "{n}" in translations(window)[0] and sentence.source.text == "Tom a {n} chiens."
    window.translate.inspect("search")
    window.settle()
    assert not window.translate.problems.notice.text

    scored = evaluate([Translator(device="cpu")], test_sets.TestSet.of([("We eat.", "Wir essen.")]))
    window.translate.scored.show_sentence(scored, 0, 0)
    window.settle()
    assert (window.model.current.choice.via, window.preferences.via) == (None, str(first))
    window.document.autosave.return_to_own_work()
    window.settle()
    assert (window.model.source_language, window.model.current.choice.via) == ("fr", str(first))
    window.model.open("starter", via="")
    window.settle()
    assert (window.model.source_language, window.preferences.via) == ("en", None)
