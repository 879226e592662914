"""For an editor: the model's own candidates after an exact match, so that they can still be picked and inspected."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from engine.translation.results import Translation


def beside_matches(
    translations: Sequence[Translation], translate: Callable[[list[str]], Iterable[Translation]]
) -> list[Translation]:
    """`translate` uses no memory. A match has a score of 0, so it stays the first candidate and the chosen one."""
    sources = [each.source for each in translations if _is_one_match(each)]
    own = dict(zip(sources, translate(sources), strict=True))
    return [_joined(each, own[each.source]) if each.source in own else each for each in translations]


def _is_one_match(translation: Translation) -> bool:
    return len(translation.sentences) == 1 and translation.sentences[0].exact_match is not None


def _joined(matched: Translation, own: Translation) -> Translation:
    (match,) = matched.sentences
    if [(each.start, each.end) for each in own.sentences] != [(match.start, match.end)]:
        return matched
    (decoded,) = own.sentences
    both = replace(
        decoded,
        candidates=(*match.candidates, *(each for each in decoded.candidates if each.tokens.ids)),
        chosen=0,
        notes=((), *decoded.notes),
        exact_match=match.exact_match,
    )
    return replace(matched, sentences=(both,))
