"""The answers as figures."""

from app.drawings.figures import Figure, start_qt
from app.drawings.plain_drawings import SideBySide
from app.drawings.why.lenses import SentenceLens, WordLens
from app.drawings.why.matrices import attribution_matrix, head_matrices, patching_matrices
from app.drawings.why.texts import nearest_pairs, tinted_text
from app.widgets.canvas import Drawing
from engine.inspection.why.answers import Attribution, HeadEffects, Lens, NearestPairs, Patching

Found = Attribution | Lens | HeadEffects | Patching | NearestPairs


def why(first: Found, *others: Found, by_word: bool = True) -> Figure:
    """Answers about one topic, side by side."""
    start_qt()
    topic = first.topic
    drawings = [drawing for found in (first, *others) for drawing in _drawings_of(found, by_word)]
    origin = topic.settings() | {"note": " ".join([_note_on(first), *topic.warnings()])}
    if isinstance(first, Patching):
        origin["second_source"] = first.other.text
    return Figure(SideBySide(*drawings), origin)


def drawing_of(found: Attribution | Lens, by_word: bool) -> Drawing:
    """What suits its topic: one word, or every token."""
    if isinstance(found, Lens):
        return SentenceLens(found) if found.topic.word is None else WordLens(found)
    return attribution_matrix(found, by_word) if found.topic.word is None else tinted_text(found, by_word)


def _drawings_of(found: Found, by_word: bool) -> list[Drawing]:
    match found:
        case HeadEffects():
            return list(head_matrices(found).values())
        case Patching():
            return list(patching_matrices(found).values())
        case NearestPairs():
            return [nearest_pairs(found)]
    return [drawing_of(found, by_word)]


def _note_on(found: Found) -> str:
    match found:
        case HeadEffects():
            return f"How far {found.topic.measure} falls from {found.margin:.2f} with each head off."
        case Patching():
            return f"Patching, for {found.topic.measure}. {found.summary}"
    return ""
