"""What the reader should get of what the model wrote: its placeholders, letters, capitals and numbers restored."""

import re
from collections.abc import Iterator

import regex

from engine.inspection.links import Links
from engine.text.check import Check, quoted
from engine.text.protected import protected_spans
from engine.text.sentence_ends import sentence_ends
from engine.text.spans import Edit, Span, masked
from engine.text.tokens import Tokens
from engine.translation.numbers.comparison import number_checks, number_edits
from engine.translation.postprocess.draft import HypothesisDraft
from engine.translation.postprocess.letters import GAP, Speller
from engine.translation.postprocess.placing import place
from engine.translation.preprocess.characters import INVISIBLE
from engine.translation.preprocess.placeholders import Placeholder, stray_codes
from engine.translation.preprocess.prepare import Prepared
from engine.translation.preprocess.truecase import uppercase_edits

# SentencePiece spells `<unk>` with a space on each side, and a byte that is no part of a character as U+FFFD.
_UNKNOWN = regex.compile(rf" ?{GAP} ?|\ufffd")
_DIGIT = re.compile(r"\d")
_FRENCH_LIGATURE = regex.compile(r"[Oo]e(?=u|il)")
_CEDILLAS = {"ş": "ș", "ţ": "ț", "Ş": "Ș", "Ţ": "Ț"}
_FILLED_IN_ORDER = regex.compile(r"%[^$(%]*[a-z@]|\{\}")
_OPENING_MARK = regex.compile(r"[-–,;:.]\s*+(?=[\p{L}\ufffc])")
_FULL_STOP = regex.compile(r"(?<=[\w\ufffc])(?<!\b(?:etc|usw|ecc|\p{L}\.\p{L}))[.。।]")
_OPEN_END = regex.compile(r"[\w--[\p{Thai}\p{Lao}]]", regex.V1)  # these scripts end no sentence with a mark
_SHORT_WORD = 3  # letters. A longer one is recognised with an ending too


def restore_words(
    decoded: Tokens, source: Prepared, prefix: Tokens | None, speller: Speller, languages: tuple[str, str]
) -> tuple[HypothesisDraft, list[Span]]:
    """All that needs no attention. Also returns the spans of the source that the model lost."""
    draft = HypothesisDraft(decoded)
    if GAP in draft.text or "\ufffd" in draft.text:
        draft.edit(with_plain_gaps(draft.text))
    if prefix is not None:
        draft.start_with(prefix)
    if not draft.text.isprintable():
        draft.edit(Edit(*found.span(), "") for found in INVISIBLE.finditer(draft.text))
    fill_gaps(draft, source, speller)
    if languages[1] == "fr":
        draft.edit(french_ligatures(draft.text, source.text))
    if languages[1] == "ro":
        draft.edit(romanian_commas(draft.text, source.text))
    lost_names = respell(draft, source)
    if source.in_capitals:
        draft.edit(uppercase_edits(draft.text, (0, len(draft.text))))
    repeated = swap_placeholders(draft, source) if source.placeholders else []
    draft.edit(_added_marks(draft, source, languages[1]))
    lost_numbers = _mend_numbers(draft, source, languages)
    return draft, [*lost_names, *repeated, *(each.span for each in draft.lost), *lost_numbers]


def needs_links(draft: HypothesisDraft, source: Prepared) -> bool:
    return bool(source.placements or draft.lost)


def finish(draft: HypothesisDraft, source: Prepared, links: Links | None) -> None:
    """`links` are those of the source's tokens and the draft's."""
    typed = draft.typed
    if needs_links(draft, source):
        place(draft, source, links)
    lead = "" if source.lead.strip() in typed else source.lead
    trail = "" if source.trail.strip() and typed.endswith(source.trail.strip()) else source.trail
    if lead or trail:
        draft.surround(lead, trail)


def _added_marks(draft: HypothesisDraft, source: Prepared, language: str) -> Iterator[Edit]:
    """A model takes a fragment for a piece of a sentence, or for a whole one, and punctuates it so."""
    text = masked(draft.text, draft.exact) if draft.exact else draft.text
    read = (source.tokens.model_text or source.text).strip()
    if (opening := _OPENING_MARK.match(text)) and read[:1].isalpha():
        yield Edit(*opening.span(), "")
    last = len(text) - 1
    is_added = _OPEN_END.match(read[-1:]) and _FULL_STOP.match(text, max(0, last))
    if is_added and len(text) in sentence_ends(f"{text} The", language):  # not an abbreviation's
        yield Edit(last, last + 1, "")


def _mend_numbers(draft: HypothesisDraft, source: Prepared, languages: tuple[str, str]) -> list[Span]:
    """Returns the spans of those that are still wrong."""
    if not _DIGIT.search(source.text):
        return []
    edges = (0, len(source.lead)), (len(source.text) - len(source.trail), len(source.text))
    prose = masked(source.text, (each.span for each in protected_spans(source.text)))
    for span in (*edges, *(each.span for each in source.placeholders if each.is_exact or each in draft.lost)):
        prose = masked(prose, [span])
    draft.edit(number_edits(prose, masked(draft.text, draft.exact), languages))
    checks = number_checks(prose, masked(draft.text, draft.exact), languages)
    # A number in words can't be hidden in a placeholder, which would bring it back untranslated.
    return [wrong for check in checks if (wrong := check.source_span) and _DIGIT.search(prose, *wrong)]


def swap_placeholders(draft: HypothesisDraft, source: Prepared) -> list[Span]:
    """Those that the model didn't write go to `draft.lost`. Returns the spans of those repeated or swapped."""
    edits = []
    exact = []
    repeated = []
    last_places: dict[str, int] = {}
    typed = draft.typed
    free = masked(draft.text, [(0, len(typed))])  # masked wherever an edit is planned, so that none overlap
    for each in source.placeholders:
        places = each.places_in(free)
        if each.original in typed:
            typed = typed.replace(each.original, "", 1)
        elif places:
            place = _with_padding(places.pop(0), each, free)
            free = masked(free, [place])
            edits.append(Edit(*place, each.original))
            if _FILLED_IN_ORDER.fullmatch(each.original) and place[0] < last_places.get(each.original, 0):
                repeated.append(each.span)
                message = f"Two {quoted(each.original)} changed places, so each would get the other's value."
                draft.notes.append(Check("protected", message, each.span, None))
            last_places[each.original] = place[0]
            if each.is_exact:
                exact.append(place)
        else:
            draft.lost.append(each)
        for start, end in places:
            surplus = start - 1 if free[start - 1 : start] == " " else start, end
            free = masked(free, [surplus])
            edits.append(Edit(*surplus, ""))
        if places:
            repeated.append(each.span)
            message = f"The model wrote {quoted(each.original)} more than once. Only the first was kept."
            draft.notes.append(Check("protected", message, each.span, None))
    edits += (Edit(*span, "") for span in stray_codes(free, source.text))
    rewrite = draft.edit(edits)
    draft.exact += map(rewrite.forward, exact)
    return repeated


def _with_padding(place: Span, placeholder: Placeholder, text: str) -> Span:
    """`place`, widened by the spaces that only the model's text had."""
    start, end = place
    if placeholder.padded_before and start > 1 and text[start - 1] == " " and text[start - 2].isalnum():
        start -= 1
    if (
        placeholder.word.isalpha()
        and placeholder.is_exact
        and placeholder.original[0] not in "%{$"
        and text[end : end + 1] == "s"
    ):
        end += 1  # "Toms": only a variable can take a name's ending
    if placeholder.padded_after and text[end : end + 1] == " " and text[end + 1 : end + 2].isalnum():
        end += 1
    return start, end


def with_plain_gaps(text: str) -> Iterator[Edit]:
    """Each character that the model had no piece for becomes one `GAP`, at its exact place."""
    return (Edit(*found.span(), GAP) for found in _UNKNOWN.finditer(text))


def fill_gaps(draft: HypothesisDraft, source: Prepared, speller: Speller) -> None:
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


def respell(draft: HypothesisDraft, source: Prepared) -> list[Span]:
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
