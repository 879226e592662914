"""Many short texts of different senders, plain or HTML, translated together and each as it would be alone."""

from collections.abc import Sequence
from functools import partial

from engine.documents.finishing import written
from engine.formats import format_class
from engine.formats.base import Format, Target
from engine.inspection.links import read_links
from engine.service.requests import Passage, PassageResults, TranslatedPassage, WordLinks
from engine.system.errors import BeamscopeError, Cancelled, ModelError, explain
from engine.system.progress import Progress
from engine.text.languages import language_tag
from engine.translation.pivot import Pivot
from engine.translation.results import Translation
from engine.translation.translator import Translator


def translate_passages(translator: Translator, passages: Sequence[Passage], progress: Progress) -> PassageResults:
    """A passage that can't be translated gets its error, and doesn't fail the others."""
    try:
        return list(_translate(translator, passages, progress))
    except Cancelled:
        raise
    except Exception as error:
        if len(passages) <= 1:
            # The worker would log an unexpected one, whose message may quote the text.
            message = explain(error) or f"Something unexpected went wrong ({type(error).__name__})."
            return [error if isinstance(error, BeamscopeError) else ModelError(message) for _ in passages]
    halves = passages[: len(passages) // 2], passages[len(passages) // 2 :]
    return [result for half in halves for result in translate_passages(translator, half, progress)]


def _translate(translator: Translator, passages: Sequence[Passage], progress: Progress) -> list[TranslatedPassage]:
    on_step = partial(progress, "Translating", 0, 0)
    pages = {each: _page(each.text) for each in passages if each.is_html}
    texts = {each.text for each in passages if not each.is_html}
    texts |= {unit.text for page in pages.values() for unit in page.units()}
    plans = [translator.preprocess(text, on_step) for text in texts]
    translations = dict(zip(texts, translator.run(plans, translator.options, False, progress), strict=True))
    # No one model's attention spans both stages of a pivot.
    linked = [each.text for each in passages if each.wants_links and not isinstance(translator, Pivot)]
    links = dict(zip(linked, _word_links(translator, [translations[text] for text in linked], progress), strict=True))

    def result(passage: Passage) -> TranslatedPassage:
        if not passage.is_html:
            return TranslatedPassage(translations[passage.text].text, links.get(passage.text, ()))
        targets = {unit.id: Target(translations[unit.text].text or unit.text) for unit in pages[passage].units()}
        page, _ = written(pages[passage], targets, language_tag(translator.language))
        return TranslatedPassage(page.decode("utf-8-sig"))

    return list(map(result, passages))


def _page(html: str) -> Format:
    return format_class("html")(html.encode("utf-8-sig"))  # the mark outranks any charset that the page declares


def _word_links(translator: Translator, translations: Sequence[Translation], progress: Progress) -> list[WordLinks]:
    """Each source word with the target word that attends to it most."""
    sentences = [sentence for each in translations for sentence in each.sentences]
    pairs = [(sentence.source, sentence.candidates[sentence.chosen].tokens) for sentence in sentences]
    on_step = partial(progress, "Aligning", 0, 0)
    found = iter(read_links(translator.decoding.fast, pairs, translator.model.alignment_heads, on_step))
    return [
        tuple(
            (sentence.start + word.span[0], start + links.target_words[best].span[0])
            for sentence, start in zip(each.sentences, each.layout()[1], strict=True)
            if (links := next(found))
            for word, best in zip(links.source_words, links.weights.argmax(0), strict=True)
        )
        for each in translations
    ]
