"""Finding the corpus in a zip file."""

import re
from collections import defaultdict
from itertools import chain, islice, permutations
from pathlib import Path

from engine.corpora.labels import language_by_suffix
from engine.corpora.spec import MOST_CHOICES, CorpusReport, CorpusSpec, Pair
from engine.files.archives import listed, member_names, open_zip
from engine.files.text_files import unpacked_suffix
from engine.system.errors import Ambiguous, InputError
from engine.text.languages import language_code, same_language

_ABOUT = re.compile(r"(?:readme|licen[cs]e|copying|_about)(?:\.\w+)?|thumbs\.db|desktop\.ini", re.IGNORECASE)
# Books.de-en.de, beside Books.de-en.en and a file of links
_OPUS_MEMBER = re.compile(r"(?P<corpus>.+\.(?P<first>\w+)-(?P<second>\w+))\.(?P=first)")
_MANYTHINGS_MEMBER = re.compile(r"([a-z]{3})\.txt")


def corpus_inside(spec: CorpusSpec, report: CorpusReport) -> CorpusSpec:
    """The same spec, for the one corpus that its zip file holds."""
    archive = spec.files[0]
    with open_zip(archive) as opened:
        everything = member_names(opened)
    names = [name for name in everything if not _ABOUT.fullmatch(Path(name).name)]
    if not names:
        raise InputError(f"{archive} holds no corpus.")

    opus = [found for found in map(_OPUS_MEMBER.fullmatch, names) if found]
    if len(opus) == 1 and all(name.startswith(f"{opus[0]['corpus']}.") for name in names):
        files = {language: archive / f"{opus[0]['corpus']}.{language}" for language in opus[0].group("first", "second")}
        return _by_language(files, spec, report)
    if len(names) == 1:
        if "_about.txt" in everything and (manythings := _MANYTHINGS_MEMBER.fullmatch(names[0])):
            spec = _english_first(language_code(manythings[1]) or manythings[1], spec, report)
        return spec.model_copy(update={"files": (archive / names[0],)})

    groups = _aligned_groups([Path(name) for name in names])
    if len(groups) == 1 and len(groups[0]) == len(names):
        files = {unpacked_suffix(member)[1:]: archive / member for member in groups[0]}
        named = [word for word in re.split(r"[-_.]", archive.stem.lower()) if word in files]
        if spec.languages or len(set(named)) == len(files) == 2:
            return _by_language({language: files[language] for language in [*named, *files]}, spec, report)
    raise _which_of(names, groups, archive)


def _by_language(files: dict[str, Path], spec: CorpusSpec, report: CorpusReport) -> CorpusSpec:
    """`files` are by language, in the order of the name."""
    if spec.languages:
        source, target = (_matching(wanted, list(files)) for wanted in spec.languages)
        if not source or not target or source == target:
            raise Ambiguous(
                f"{spec.files[0]} has the languages {', '.join(files)}. Give `languages=…` two of them.",
                {" to ".join(pair): {"languages": pair} for pair in islice(permutations(files, 2), MOST_CHOICES)},
            )
    else:
        source, target = files
        report.note(
            "direction",
            f"Read as {source} to {target}, the order in its name. `languages={target},{source}` reverses it.",
        )
    return spec.model_copy(
        update={"files": (files[source], files[target]), "languages": spec.languages or (source, target)}
    )


def _matching(wanted: str, languages: list[str]) -> str | None:
    exact = [each for each in languages if each.casefold() == wanted.casefold().replace("-", "_")]
    alike = exact or [each for each in languages if same_language(each, wanted)]
    return alike[0] if len(alike) == 1 else None


def _english_first(other: str, spec: CorpusSpec, report: CorpusReport) -> CorpusSpec:
    """manythings.org's `deu-eng.zip` has English in its first column, whatever its name suggests."""
    if spec.columns:
        return spec
    if not spec.languages:
        report.note(
            "direction", f"Read as en to {other}, the order of its columns. `languages={other},en` reverses it."
        )
    languages: Pair = spec.languages or ("en", other)
    columns = ("2", "1") if language_code(languages[1]) == "en" else ("1", "2")
    return spec.model_copy(update={"languages": languages, "columns": columns})


def _aligned_groups(members: list[Path]) -> list[list[Path]]:
    """The files whose names differ only in their language."""
    groups = defaultdict(list)
    for member in filter(language_by_suffix, members):
        groups[str(member).lower().rpartition(unpacked_suffix(member))[0]].append(member)
    return [group for group in groups.values() if len(group) > 1]


def _which_of(names: list[str], groups: list[list[Path]], archive: Path) -> Ambiguous:
    grouped = set(chain(*groups))
    pairs = (pair for group in groups for pair in permutations(group, 2))
    singles = ((member,) for member in map(Path, names) if member not in grouped)
    corpora: list[tuple[Path, ...]] = list(islice(chain(pairs, singles), MOST_CHOICES))
    example = " and ".join(str(archive / member) for member in corpora[0])
    return Ambiguous(
        f"{archive} holds {listed(names)}. Name the corpus inside it as in a folder, such as {example}.",
        {" to ".join(map(str, each)): {"files": tuple(archive / member for member in each)} for each in corpora},
    )
