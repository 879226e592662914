"""The letters that a model can't write, or wasn't given to read."""

from collections.abc import Iterator

import regex

from engine.text.check import Check, quoted
from engine.text.rewriting import Edit
from engine.text.tokens import Span
from engine.translation.preparing.prepare import Prepared
from engine.translation.restoring.draft import Draft
from engine.translation.restoring.letters import Speller
from engine.translation.restoring.source_spellings import GAP

# SentencePiece spells `<unk>` with a space on each side, and a byte that is no part of a character as U+FFFD.
_UNKNOWN = regex.compile(rf" ?{GAP} ?|\ufffd")
_FRENCH_LIGATURE = regex.compile(r"[Oo]e(?=u|il)")
_CEDILLAS = {"ş": "ș", "ţ": "ț", "Ş": "Ș", "Ţ": "Ț"}
_SHORT_WORD = 3  # letters. A longer one is recognised with an ending too


def with_plain_gaps(text: str) -> Iterator[Edit]:
    """Each character that the model had no piece for becomes one `GAP`, at its exact place."""
    return (Edit(*found.span(), GAP) for found in _UNKNOWN.finditer(text))


def fill_gaps(draft: Draft, source: Prepared, speller: Speller) -> None:
    if GAP not in draft.text:
        return
    read = source.tokens.model_text or source.text  # what was kept from the model comes back by itself, and only once
    fillings = [each for each in speller.fill(draft.text, read) if draft.allows(each.position)]
    edits = [Edit(each.position, each.position + 1, each.text.replace(GAP, "")) for each in fillings]
    rewrite = draft.edit(_without_stray_space(edit, draft.text) for edit in edits)
    for filling, edit in zip(fillings, edits, strict=True):
        if filling.is_guess or not edit.text:
            start, end = _word_around(rewrite.forward((edit.start, edit.end)), draft.text)
            note = Check("letter", _guess_message(edit.text, draft.text[start:end]), None, (start, end))
            if all(note.message != other.message for other in draft.notes):
                draft.notes.append(note)


def _word_around(span: Span, text: str) -> Span:
    start, end = span
    while start and text[start - 1].isalpha():
        start -= 1
    while text[end : end + 1].isalpha():
        end += 1
    return start, end


def _without_stray_space(edit: Edit, text: str) -> Edit:
    follows_a_space = text[edit.start - 1 : edit.start] == " "
    starts_a_word = text[edit.end : edit.end + 1].isalnum()
    return edit._replace(start=edit.start - 1) if follows_a_space and not (edit.text or starts_a_word) else edit


def _guess_message(letters: str, word: str) -> str:
    if letters:
        return f"The model can't write a letter of {quoted(word)}. {quoted(letters)} is a guess."
    where = f" in {quoted(word)}" if word else ""
    return f"The model wrote a character that it has no piece for{where}. It was left out."


def french_ligatures(text: str, source: str) -> Iterator[Edit]:
    """French models that lack "œ" also spell it "oe". A name that the source has stays as it is."""
    for found in _FRENCH_LIGATURE.finditer(text):
        if text[slice(*_word_around(found.span(), text))] not in source:
            yield Edit(*found.span(), "Œ" if found[0][0] == "O" else "œ")


def romanian_commas(text: str, source: str) -> Iterator[Edit]:
    """Models mix the right ș and ț with the ş and ţ that older fonts made do with. A Turkish name keeps its own."""
    for at, letter in enumerate(text):
        if letter in _CEDILLAS and text[slice(*_word_around((at, at + 1), text))] not in source:
            yield Edit(at, at + 1, _CEDILLAS[letter])


def respell(draft: Draft, source: Prepared) -> list[Span]:
    """Gives words their accents back. A name that isn't there is lost; any other word was translated."""
    lost = []
    for each in source.respellings:
        ending = "" if len(each.plain) > _SHORT_WORD else r"(?!\p{L})"
        pattern = rf"(?<!\p{{L}}){regex.escape(each.plain)}{ending}"
        found = list(regex.finditer(pattern, draft.text, regex.IGNORECASE | regex.V0))
        draft.edit(
            Edit(at, at + 1, letter.upper() if draft.text[at].isupper() else letter.lower())
            for word in found
            for at, (letter, plain) in enumerate(zip(each.word, each.plain, strict=True), word.start())
            if letter != plain
        )
        if each.word[0].isupper() and each.word.casefold() not in draft.text.casefold():
            lost.append(each.span)
    return lost
