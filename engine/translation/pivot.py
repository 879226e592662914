"""Pivot translation (Utiyama and Isahara 2007): two models in a row, through English."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Self

from engine.glossary.entries import GlossaryEntry
from engine.glossary.glossary import NO_GLOSSARY, Glossary
from engine.search.options import SearchOptions
from engine.search.results import verbatim
from engine.system.errors import SettingError
from engine.system.progress import Progress, carry_on, quietly
from engine.text.check import Check
from engine.text.tokens import Prefix
from engine.translation.checking.text_checks import check_without_model, in_order
from engine.translation.direction import Direction
from engine.translation.nbest import SentenceRequest
from engine.translation.pipeline import Pipeline, PipelineSettings, ServedModel
from engine.translation.plan import Plan
from engine.translation.preprocess.prepare import Prepared
from engine.translation.results import Sentence, Translation
from engine.translation.translator import Translator

PIVOT = "en"


class Pivot(Translator):
    """`first` translates each sentence into English, and `second` goes on from there.

    Give it a glossary or a memory for the whole way with `into`. A memory gives only its exact matches. What is
    inspected is the second model, on the English text.
    """

    def __init__(self, first: Translator, second: Translator) -> None:
        first, second = first.into(PIVOT), second.into(second.language, source=PIVOT)
        if first.task != "translate" or second.task != "translate":
            raise SettingError("Two models in a row can only translate.")
        languages = first.source_language, second.language
        name = f"{first.name}, then {second.name}"
        settings = replace(second.settings, name=name, languages=languages, glossary=NO_GLOSSARY, memory=None)
        self._set_up(first, second.model, settings)

    def _set_up(self, first: Translator, model: ServedModel, settings: PipelineSettings) -> None:
        Pipeline.__init__(self, model, replace(settings, learning=False))
        source, target = settings.languages
        own = PipelineSettings(first.name, (source, first.language), raw=settings.raw)
        self._first = first._with(first.model, own)
        own = replace(settings, languages=(model.card.pick_source(PIVOT), target), glossary=NO_GLOSSARY, memory=None)
        self._second = first._with(model, own)
        reads = first.card.model_dump(include={"source_language", "source_tokens"})
        self.card = model.card.model_copy(update=reads | {"name": settings.name, "summary": None})

    def _with(self, model: ServedModel, settings: PipelineSettings) -> Self:
        pivot = type(self).__new__(type(self))
        pivot._set_up(self._first, model, settings)
        return pivot

    @cached_property
    def direction(self) -> Direction:
        return self._second.direction

    @property
    def _reader(self) -> Pipeline:
        return self._first

    def run(self, plans: Sequence[Plan], options: SearchOptions, check: bool, progress: Progress) -> list[Translation]:
        requests = dict.fromkeys(slot.request for plan in plans for slot in plan.slots)
        answers = {request: known for request in requests if (known := request.copied_sentence())}
        missing = [request for request in requests if request not in answers]
        glossaries = self._glossaries([request.source.text for request in missing], progress)
        there = [
            self._first.into(PIVOT, glossary=terms).preprocess(request.source.text, carry_on, split=False)
            for request, (terms, _) in zip(missing, glossaries, strict=True)
        ]
        plain = SearchOptions(options.beam, options.alpha, options.length_rule)
        english = self._first.run(there, self._first.settled(plain), False, _half(progress, 0))
        onward = [
            self._second.into(self.language, glossary=terms)
            .preprocess(each.text, carry_on, split=False, prefix=request.prefix)
            .with_apostrophe(request.apostrophe)
            for request, each, (_, terms) in zip(missing, english, glossaries, strict=True)
        ]
        found = self._second.run(onward, options, False, _half(progress, 1))
        answers |= zip(missing, map(_joined, missing, english, found), strict=True)
        return self._filled(plans, answers, check, progress)

    def check(self, picks: Sequence[tuple[Sentence, int]], progress: Progress = quietly) -> list[tuple[Check, ...]]:
        """The texts' own checks for the whole way, and the omissions that each model's attention shows."""
        if self.raw:
            return [()] * len(picks)
        whole = self.check_pairs([(each.source.text, each.candidates[rank].text) for each, rank in picks])
        there = self._first.check_pairs([(each.source.text, each.pivot) for each, _ in picks if each.pivot], progress)
        onward = self._second.check([(each, rank) for each, rank in picks if each.pivot], progress)
        stages = zip(there, onward, strict=True)
        found = []
        for (sentence, rank), own in zip(picks, whole, strict=True):
            first, second = next(stages) if sentence.pivot else ((), ())
            more = [replace(each, target_span=None) for each in first if each.kind == "omission"]
            more += (replace(each, source_span=None) for each in second if each.kind == "omission")
            found.append(in_order([*dict.fromkeys([*own, *sentence.notes[rank], *more])]))
        return found

    def check_pairs(self, pairs: Sequence[tuple[str, str]], progress: Progress = quietly) -> list[tuple[Check, ...]]:
        languages = self._first.direction.languages[0], self.direction.languages[1]
        return [check_without_model(*pair, languages, self.glossary) for pair in pairs]

    def prepare(self, text: str) -> Prepared:
        return self._second.prepare(self._first.translate(text, split=False, check=False).text)

    def translate_prepared(self, source: Prepared, options: SearchOptions, prefix: Prefix = "") -> Sentence:
        return self._second.translate_prepared(source, options, prefix)

    def _glossaries(self, sentences: Sequence[str], progress: Progress) -> list[tuple[Glossary, Glossary]]:
        """Each sentence's terms as two glossaries, which meet in the first model's English for each term."""
        if not self.glossary or self.raw:
            return [(NO_GLOSSARY, NO_GLOSSARY)] * len(sentences)
        languages = self._first.direction.languages[0], self.direction.languages[1]
        terms = [
            [term.entries[0] for term in self.glossary.constraints_for(each, languages).terms] for each in sentences
        ]
        words = list(dict.fromkeys(entry.source for own in terms for entry in own if entry.kind != "keep"))
        found = self._first.translate_lines(words, split=False, check=False, progress=progress)
        english = {word: _as_a_term(each.text, word) for word, each in zip(words, found, strict=True)}
        forbidden = [entry for entry in self.glossary.entries if entry.kind == "avoid" and not entry.source]
        return [_two_glossaries(own, english, forbidden) for own in terms]


def _two_glossaries(
    entries: Iterable[GlossaryEntry], english: dict[str, str], forbidden: list[GlossaryEntry]
) -> tuple[Glossary, Glossary]:
    kept = [entry for entry in entries if entry.kind == "keep"]
    used = [entry for entry in entries if entry.kind != "keep"]
    there = [GlossaryEntry(entry.source, english[entry.source]) for entry in used]
    onward = [replace(entry, source=english[entry.source]) for entry in used]
    return Glossary([*kept, *there]), Glossary([*kept, *onward, *forbidden])


def _as_a_term(translated: str, term: str) -> str:
    """A model writes a lone word as a sentence: "The dog."."""
    words = translated.strip(" .!?").split()
    words = words[1:] if len(words) > 1 and words[0].lower() in ("a", "an", "the") else words
    return " ".join(word.lower() if word.istitle() and word not in term else word for word in words) or term


def _joined(request: SentenceRequest, english: Translation, found: Translation) -> Sentence:
    """The second model's candidates, for the sentence as it was typed."""
    source = replace(request.source.tokens, model_text=english.text)
    earlier = [each.notes[each.chosen] for each in english.sentences if each.source.text == source.text]
    carried = tuple(replace(note, target_span=None) for notes in earlier for note in notes if note.kind == "protected")
    if [each.text for each in found.sentences] != [found.text]:  # it was cut in chunks, or lost
        return Sentence(source, 0, (verbatim(found.text),), prepared=request.source, notes=(carried,))
    (last,) = found.sentences
    notes = tuple((*carried, *(replace(note, source_span=None) for note in own)) for own in last.notes)
    return replace(last, source=source, start=0, notes=notes, pivot=english.text)


def _half(progress: Progress, which: int) -> Progress:
    return lambda activity, done, total: progress(activity, which * total + done, 2 * total)
