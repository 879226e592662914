"""Mending a translation's numbers, where its digits show which of the source's each one is."""

from collections.abc import Iterator

from engine.text.spans import Edit, overlap
from engine.translation.numbers.currency import Currency, currency_of, sign_of
from engine.translation.numbers.matching import Match, Matcher
from engine.translation.numbers.notation import notation_of
from engine.translation.numbers.words import scale_at

_DASHES = "-", "–"


def number_edits(source: str, target: str, languages: tuple[str, str]) -> list[Edit]:
    """Both texts have their protected spans masked."""
    edits: list[Edit] = []
    for match in Matcher(source, target, languages).matches:
        own = [*_spelling(match, target, languages), *_currency(match, source, target, languages)]
        # Two amounts can't share one sign.
        edits += [edit for edit in own if not any(overlap(edit[:2], other[:2]) for other in edits)]
    return edits


def _spelling(match: Match, target: str, languages: tuple[str, str]) -> Iterator[Edit]:
    origin, notation = map(notation_of, languages)
    number = match.number
    if match.span is None:
        return
    if number.kind == "quantity" and origin and notation:
        written = target[slice(*match.span)]
        right = notation.converted(number.text, origin)
        is_regrouped = not number.text.isdecimal() and written.split() != right.split()  # any kind of space will do
        if is_regrouped or notation.value(written) != origin.value(number.text):
            yield Edit(*match.span, right)
    elif not match.is_right:
        yield Edit(*match.span, number.text)


def _currency(match: Match, source: str, target: str, languages: tuple[str, str]) -> Iterator[Edit]:
    wanted = sign_of(source, match.number.span, languages[0])
    found = currency_of(target, match.span, languages[1]) if match.span and wanted else None
    if wanted is None or found is None or match.span is None:
        return
    written = target[slice(*found.span)]
    sign = written if found.symbol == wanted.symbol else _as_a_sign(source, wanted)
    notation = notation_of(languages[1])
    start, end = match.span
    has_scale = scale_at(target, end, languages[1]) != (0, end)
    stands_alone = not target[end : end + 1].isalnum() and not _is_in_a_range(target, found.span[0], end)
    if notation and notation.currency_follows and found.span[1] <= start and stands_alone and not has_scale:
        yield Edit(found.span[0], start, "")
        yield Edit(end, end, f" {sign}")
    elif sign != written:
        yield Edit(*found.span, sign)


def _as_a_sign(source: str, currency: Currency) -> str:
    written = source[slice(*currency.span)]
    return written if written == written.upper() else currency.symbol  # US$ and EUR, but no English word


def _is_in_a_range(text: str, start: int, end: int) -> bool:
    return text.startswith(_DASHES, end) or text.endswith(_DASHES, 0, start)
