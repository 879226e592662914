"""Keeping a system from being scored against references in another language."""

from collections.abc import Callable, Sequence

from engine.corpora.languages import plain_language, share_a_language
from engine.evaluation.test_sets import TestSet
from engine.system.errors import InputError
from engine.text.identifying import other_language
from engine.text.languages import english_name, is_one_language, language_code, pick_language

_ANYWAY = "To score it all the same, use `any_language=True`."


def require_one_language(name: str, output: Sequence[str], test_set: TestSet) -> None:
    """For finished output, whose language only its text tells."""
    for references in test_set.references:
        if written := other_output_language(output, references):
            raise InputError(
                f"The output of {name} is in {english_name(written)}, "
                f"but the references are in {english_name(plain_language(references))}. {_ANYWAY}"
            )


def other_output_language(output: Sequence[str], references: Sequence[str]) -> str:
    """Empty unless each is plainly in a language of its own."""
    if share_a_language(output, references):
        return ""
    written = plain_language(output)
    return written if plain_language(references) not in ("", written) else ""


def language_scored(
    name: str, language: str, offered: Sequence[str], test_set: TestSet, sample: Callable[[], Sequence[str]]
) -> str:
    """For a model that is about to translate into `language`: that, or what it turns out to write. Else it is refused.

    `sample` translates some of the sources. It settles a doubt, since a model that was fine-tuned into another
    language may have its old label, and the identifier confuses close languages.
    """
    wanted = _other_than(language, test_set)
    if not wanted:
        return language
    written = sample()
    if share_a_language(written, test_set.references[0]) or plain_language(written) == language_code(wanted):
        return test_set.languages[1] or language
    problem = f"{name} translates into {english_name(language)}, but the references are in {english_name(wanted)}."
    if choice := pick_language(wanted, offered):
        source = test_set.likely_languages[0] or "en"
        is_named = pick_language(choice, test_set.languages[1:])
        problem += f" Try `to={choice}`." if is_named else f" Try `languages={source},{choice}`."
    raise InputError(f"{problem} {_ANYWAY}")


def source_doubt(name: str, language: str, test_set: TestSet) -> str | None:
    found = is_one_language(language) and _plainly_other(test_set.sources, language)
    return f"The sources are in {english_name(found)}, but {name} reads {english_name(language)}." if found else None


def _other_than(language: str, test_set: TestSet) -> str | None:
    """The references' language, if their text or else their label says that it isn't `language`."""
    for references in test_set.references:
        if found := _plainly_other(references, language):
            return found
    named = test_set.languages[1]
    if is_one_language(named) and not pick_language(named, [language]):
        return None if pick_language(plain_language(test_set.references[0]) or named, [language]) else named
    return None


def _plainly_other(lines: Sequence[str], language: str) -> str | None:
    found = plain_language(lines)
    return found if found and found == other_language("\n".join(lines[:100]), language) else None
