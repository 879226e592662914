"""Putting the originals in the place of their stand-ins."""

from engine.text.check import Check, quoted
from engine.text.rewriting import Edit, masked
from engine.text.tokens import Span
from engine.translation.preparing.prepare import Prepared
from engine.translation.preparing.stand_ins import StandIn
from engine.translation.restoring.draft import Draft


def swap_stand_ins(draft: Draft, source: Prepared) -> list[Span]:
    """Those that the model didn't write go to `draft.lost`. Returns the spans of those that it repeated."""
    edits = []
    exact = []
    repeated = []
    typed = draft.typed
    free = masked(draft.text, [(0, len(typed))])  # masked wherever an edit is planned, so that none overlap
    for each in source.stand_ins:
        places = each.places_in(free)
        if each.original in typed:
            typed = typed.replace(each.original, "", 1)
        elif places:
            place = _with_padding(places.pop(0), each, free)
            free = masked(free, [place])
            edits.append(Edit(*place, each.original))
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
    rewrite = draft.edit(edits)
    draft.exact += map(rewrite.forward, exact)
    return repeated


def _with_padding(place: Span, stand_in: StandIn, text: str) -> Span:
    """`place`, widened by the spaces that only the model's text had."""
    start, end = place
    if stand_in.padded_before and start > 1 and text[start - 1] == " " and text[start - 2].isalnum():
        start -= 1
    if stand_in.padded_after and text[end : end + 1] == " " and text[end + 1 : end + 2].isalnum():
        end += 1
    return start, end
