"""Spelling, by the system's Hunspell dictionaries. `DICPATH` names other folders, as it does for Hunspell itself."""

import os
import threading
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from itertools import islice
from pathlib import Path

import regex

from engine.text.check import Check, quoted
from engine.text.word_lists import word_list

_FOLDERS = (
    "~/.local/share/hunspell", "/usr/share/hunspell", "/usr/share/myspell", "/usr/local/share/hunspell",
    "~/Library/Spelling", "/Library/Spelling", "~/AppData/Roaming/hunspell",
)  # fmt: skip
_WORD = regex.compile(r"(?<![\w'’])[\p{Latin}\p{Cyrillic}\p{Greek}][\p{L}\p{M}]{1,60}+(?:['’]\p{L}{1,60}+)*+(?!\w|-\W)")
_MOST_VARIETIES = 3
_MOST = 20  # checks of one sentence
_LOCK = threading.Lock()  # the window checks in two threads


def spelling_checks(source: str, target: str, language: str) -> list[Check]:
    """A word is right if any variety of the language has it. What the source has too is a name."""
    if not _dictionaries(language):
        return []
    names = {word.casefold() for word in regex.findall(r"\w+", source)}
    wrong = (found for found in _WORD.finditer(target) if not _is_right(found[0], language))
    unnamed = (found for found in wrong if names.isdisjoint(_as_names(found[0])) and not found[0].isupper())
    return [
        Check("spelling", f"{quoted(found[0])} isn't in the dictionary.", None, found.span())
        for found in islice(unnamed, _MOST)
    ]


def _as_names(word: str) -> Iterator[str]:
    """It may follow an elided article, or have a genitive's s."""
    for part in regex.split("['’]", word.casefold()):
        yield from (part, part.removesuffix("s")) if len(part) > 1 else ()


@lru_cache(maxsize=2**15)
def _is_right(word: str, language: str) -> bool:
    # "usw." is listed with its dot.
    spellings = word.replace("’", "'"), f"{word}.", max(regex.split("['’]", word), key=len)
    with _LOCK:
        is_known = any(knows(spelling) for spelling in spellings for knows in _dictionaries(language))
    return is_known or word_list(language).is_compound(word)  # of which Hunspell lacks many


@cache
def _dictionaries(language: str) -> list[Callable[[str], bool]]:
    named = os.environ.get("DICPATH")
    folders = _FOLDERS if named is None else filter(None, named.split(os.pathsep))
    files = (file for folder in folders for file in Path(folder).expanduser().glob("*.dic"))
    own = {file.resolve() for file in files if file.stem.replace("-", "_").partition("_")[0] == language}
    # The main variety first: de_DE, or en_US.
    ranked = sorted(own, key=lambda file: (file.stem[-2:].lower() not in (language, "us", "gb"), file.stem))
    usable = [file for file in ranked if file.with_suffix(".aff").is_file()][:_MOST_VARIETIES]
    if not usable:
        return []
    from hunspell import Hunspell

    return [Hunspell(file.stem, hunspell_data_dir=str(file.parent)).spell for file in usable]
