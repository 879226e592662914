"""Whether a text is plainly in another language than it should be."""

from functools import cache
from typing import TYPE_CHECKING

from engine.text.languages import english_name, language_code

if TYPE_CHECKING:
    from py3langid.langid import LanguageIdentifier

SAMPLE_CHARACTERS = 2000  # more tells no more
_FEWEST_BYTES = 30  # of letters: six English words, or ten Chinese characters
_PLAINLY = 100  # times as likely as the expected language
_NO_LANGUAGE = "zxx"  # code, addresses and the like


def other_language(text: str, expected: str) -> str | None:
    """The language that `text` is plainly in. None if it may be in `expected`, or if that can't be told."""
    sample = text[:SAMPLE_CHARACTERS]
    code = language_code(expected)
    if not code or not is_telling(sample):
        return None
    ranked = _identifier().rank(sample)
    best, probability = ranked[0]
    own = [chance for language, chance in ranked if language_code(language) == code]
    if own and best != _NO_LANGUAGE and probability > _PLAINLY * max(own):
        return language_code(best)
    return None


def likeliest_language(text: str) -> str:
    """Empty if it is in none. Of one sentence, this is only a guess."""
    best, _ = _identifier().classify(text[:SAMPLE_CHARACTERS])
    return "" if best == _NO_LANGUAGE else language_code(best)


def language_chances(text: str) -> dict[str, float]:
    """The likeliest first."""
    ranked = _identifier().rank(text[:SAMPLE_CHARACTERS])
    return {language: float(chance) for language, chance in ranked if language != _NO_LANGUAGE}


def is_telling(text: str) -> bool:
    """Whether it is long enough to show its language."""
    return len("".join(filter(str.isalpha, text)).encode()) >= _FEWEST_BYTES


def source_warning(found: str, expected: str) -> str:
    return f"This text seems to be in {english_name(found)}, but it is translated as {english_name(expected)}."


@cache
def _identifier() -> "LanguageIdentifier":
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
