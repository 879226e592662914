"""Translating, completing and checking text."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from engine.documents.opening import chosen_format, open_document, require_text
from engine.documents.translating import translate_opened
from engine.files.text_files import read_lines, refuse_overwriting, replacing
from engine.service import requests
from engine.service.handlers.registry import answers
from engine.service.job import Job
from engine.service.open_models import OpenModels
from engine.service.requests import Translated
from engine.translation.completing import alternative_words, next_word, rest_of_sentence
from engine.translation.exact_matches import beside_matches
from engine.translation.inspection import memory_sways
from engine.translation.results import Translation
from engine.translation.translator import Translator


@answers(requests.Translate)
def _translate(request: requests.Translate, models: OpenModels, job: Job[Translated]) -> Translated:
    translator = models.translator(request.model, job.progress)
    began = time.perf_counter()
    lines = (_as_read(text, translator) for text in request.texts)

    def translate(using: Translator, texts: Iterable[str]) -> Iterator[Translation]:
        return using.translate_lines(
            texts, request.options, split=False, prefix=request.prefix, check=False, progress=job.progress
        )

    alone = models.translator(replace(request.model, memory=None), job.progress)
    translations = beside_matches(list(translate(translator, lines)), partial(translate, alone))
    return Translated(request, translations, time.perf_counter() - began, translator.slowdown)


def _as_read(segment: str, translator: Translator) -> str:
    return segment.replace("\n", " ") if translator.task == "translate" else segment


@answers(requests.Complete)
def _complete(request: requests.Complete, models: OpenModels, job: Job[requests.Completed]) -> requests.Completed:
    translator = models.translator(request.model, job.progress)
    ask = _as_read(request.source, translator), request.typed, request.options, job.progress
    if word := next_word(translator, *ask):
        job.partly_done(requests.Completed(request, word, is_whole=False))
    return requests.Completed(request, rest_of_sentence(translator, *ask, first_word=word), is_whole=True)


@answers(requests.WeighWords)
def _weigh_words(
    request: requests.WeighWords, models: OpenModels, job: Job[requests.WeighedWords]
) -> requests.WeighedWords:
    translator = models.translator(request.model, job.progress)
    source = _as_read(request.source, translator)
    words = alternative_words(translator, source, request.before, request.options, job.progress)
    return requests.WeighedWords(request, words)


@answers(requests.FindSways)
def _find_sways(request: requests.FindSways, models: OpenModels, job: Job[requests.FoundSways]) -> requests.FoundSways:
    translator = models.translator(request.model, job.progress)
    sways = memory_sways(translator, request.sentence, request.rank, request.options, job.progress)
    return requests.FoundSways(request, sways)


@answers(requests.CheckSegments)
def _check(request: requests.CheckSegments, models: OpenModels, job: Job[requests.Checked]) -> requests.Checked:
    translator = models.translator(request.model, job.progress)
    decoded = [each for each in request.subjects if isinstance(each, Translation)]
    pairs = [each for each in request.subjects if not isinstance(each, Translation)]
    picks = [(sentence, sentence.chosen) for each in decoded for sentence in each.sentences]
    of_sentences = iter(translator.check(picks, job.progress))
    of_decoded = (tuple(each.with_checks(of_sentences).checks()) for each in decoded)
    as_read = [(_as_read(source, translator), target) for source, target in pairs]
    of_pairs = iter(translator.check_pairs(as_read, job.progress))
    checks = [next(of_decoded if isinstance(each, Translation) else of_pairs) for each in request.subjects]
    return requests.Checked(request, checks)


@answers(requests.TranslateFile)
def _translate_file(
    request: requests.TranslateFile, models: OpenModels, job: Job[requests.TranslatedFile]
) -> requests.TranslatedFile:
    refuse_overwriting(request.source, request.output)
    if name := chosen_format(request.source, request.output):
        document = open_document(request.source, name, request.encoding)
        translator = models.translator(request.model, job.progress)
        translated = translate_opened(translator, document, request.output, request.options, progress=job.progress)
        return requests.TranslatedFile(request.output, translated.warnings)
    require_text(request.source)
    total = sum(1 for _ in read_lines(request.source, request.encoding))
    translator = models.translator(request.model, job.progress)
    lines = read_lines(request.source, request.encoding)
    warnings: list[str] = []
    with replacing(request.output) as temporary, temporary.open("w", encoding="utf-8") as file:
        translations = translator.translate_lines(lines, request.options, total=total, progress=job.progress)
        for number, translation in enumerate(translations, 1):
            file.write(translation.text + "\n")
            warnings += (f"Line {number}: {warning}" for warning in translation.warnings())
            warnings += (check.on_line(number) for check in translation.checks())
    return requests.TranslatedFile(request.output, warnings)
