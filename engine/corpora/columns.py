"""Which two columns of a table, or keys of a JSON record, hold the source and the target."""

import re
from collections.abc import Sequence
from itertools import islice, permutations

from engine.corpora.labels import is_plain_label, language_of, meaning_of
from engine.corpora.spec import MOST_CHOICES, CorpusReport, CorpusSpec, composed
from engine.system.errors import Ambiguous

_Chosen = tuple[int, int]
_ROLES = "source", "target"
_NUMBERING = "id", "no"
_CITING = "source", "src", "quelle", "ref", "reference"
# No letters at all, one word with a digit or an underscore in it, an address, or a licence.
_NOT_PROSE = re.compile(r"[\W\d_]*|[!-~]*[\d_][!-~]*|https?://\S+|CC[- ]BY\b.*", re.DOTALL)
_MAX_BOOKKEEPING_CHARS = 300
# At most three words in Latin letters, with no sentence's end: "News Crawl", or "Genesis 1:1".
_NAME = re.compile(r"(?:[!-~]+ ){0,2}[!-~]*(?<![.!?\"])")


def choose_columns(
    names: Sequence[str] | None, sample: Sequence[Sequence[str]], spec: CorpusSpec, report: CorpusReport
) -> _Chosen:
    """Return the zero-based source and target columns. The rows of `sample` are all of one width."""
    columns = [[cell.strip() for cell in column] for column in zip(*sample, strict=True)]
    names = [composed(name).strip() for name in names] if names else [""] * len(columns)
    table = _Table(names, columns or [[] for _ in names], spec)
    report.choices = [name or str(number) for number, name in enumerate(names, 1)]
    source, target = table.choose()

    report.chosen = source, target
    source_language = language_of(names[source])
    target_language = language_of(names[target])
    if source_language and target_language and not spec.languages:
        report.languages = source_language, target_language
        if not spec.columns:
            # JSON writers often sort their keys, so the order may be nobody's choice.
            report.note(
                "direction",
                f"Read as {source_language} to {target_language}. "
                f"`languages={target_language},{source_language}` reverses it.",
            )
    ignored = [name for index, name in enumerate(report.choices) if index not in (source, target)]
    if ignored:
        report.note(
            "columns",
            f"Read column {report.choices[source]} as the source and {report.choices[target]} as the target, "
            f"and ignored {', '.join(ignored)}. `columns=A,B` chooses others.",
        )
    return source, target


class _Table:
    """A column's name nominates it, but what it holds can rule it out. What is still open then is refused."""

    def __init__(self, names: list[str], columns: list[list[str]], spec: CorpusSpec) -> None:
        self._names = names
        self._columns = columns
        self._spec = spec
        self._meanings = list(map(meaning_of, names))
        # "id" and "no" number the rows, unless there is no other column or the spec's languages ask for them.
        self._languages = [
            None if len(names) > 2 and name.lower() in _NUMBERING else language_of(name) for name in names
        ]

    def choose(self) -> _Chosen:
        if self._spec.columns:
            source, target = map(self._called, self._spec.columns)
        else:
            named = self._named()
            source, target = self._by_language(named) or self._in_order(*(self._by_name(named) or self._by_content()))
        if source == target:
            raise self._unclear("and the same one was chosen twice. Choose two different ones with `columns=A,B`.")
        return source, target

    def _called(self, wanted: str) -> int:
        key = composed(wanted).strip().casefold()
        if key.isdecimal() and 1 <= int(key) <= len(self._names):
            return int(key) - 1
        folded = [name.casefold() for name in self._names]
        matches = [index for index, name in enumerate(folded) if key and name == key]
        matches = matches or [index for index, name in enumerate(folded) if name.endswith(f".{key}")]
        if len(matches) != 1:
            raise self._unclear(
                f"and {'several are' if matches else 'none is'} called {wanted!r}. "
                "Give `columns=…` two of those numbers or names."
            )
        return matches[0]

    def _named(self) -> list[int]:
        """Those named as a side. But `Source` may say where a sentence is from, and `Ref` may number it."""
        named = [index for index, meaning in enumerate(self._meanings) if meaning in _ROLES or self._languages[index]]
        texts = [index for index in self._prose() if not is_category(self._columns[index])]
        if sum(is_sentences(self._columns[index]) for index in named) >= 2:
            texts = [index for index in texts if not is_names(self._columns[index])]
        holding_text = [index for index in named if index in texts]
        if len(holding_text) >= 2:
            return holding_text
        is_doubted = any(self._may_be_a_citation(index) for index in named if index not in texts)
        if is_doubted and len(texts) >= 2:
            raise self._undecided()
        return named

    def _may_be_a_citation(self, index: int) -> bool:
        return self._names[index].casefold().rpartition(".")[2] in _CITING and any(self._columns[index])

    def _by_language(self, named: list[int]) -> _Chosen | None:
        if not self._spec.languages:
            return None
        sources, targets = (
            self._in_language(wanted) or [index for index in named if self._meanings[index] == role]
            for wanted, role in zip(self._spec.languages, _ROLES, strict=True)
        )
        if len(sources) == len(targets) == 1:
            return sources[0], targets[0]
        if sum(bool(self._languages[index]) for index in named) >= 2:
            raise self._other_languages()
        return None

    def _in_language(self, wanted: str) -> list[int]:
        tails = [name.casefold().rpartition(".")[2].replace("_", "-") for name in self._names]
        exact = [index for index, tail in enumerate(tails) if tail == wanted.casefold().replace("_", "-")]
        language = language_of(wanted)
        return exact or [index for index, name in enumerate(self._names) if language and language_of(name) == language]

    def _by_name(self, named: list[int]) -> _Chosen | None:
        languages = [self._names[index].rpartition(".")[2] for index in named if self._languages[index]]
        if len(languages) > 2:
            raise self._unclear(f"so choose two with `languages={','.join(languages[:2])}` or `columns=A,B`.")
        if len(named) > 2:
            raise self._undecided()
        return (named[0], named[1]) if len(named) == 2 and len(self._names) > 2 else None

    def _by_content(self) -> _Chosen:
        if len(self._names) == 2:
            first, second = map(self._is_no_side, (0, 1))
            if first != second:
                raise self._undecided()
            return 0, 1
        prose = self._prose()
        if len(prose) > 2:
            prose = [index for index in prose if not is_category(self._columns[index])]
        if len(prose) != 2:
            raise self._undecided()
        return prose[0], prose[1]

    def _is_no_side(self, index: int) -> bool:
        """Of a table's only two columns."""
        column = self._columns[index]
        is_plainly_named = [name.casefold() for name in self._names] in (["source", "target"], ["target", "source"])
        if is_plainly_named or (self._languages[index] and self._names[index].lower() not in _NUMBERING):
            return False
        if len(column) > 2 and (self._meanings[index] == "metadata" or self._may_be_a_citation(index)):
            return is_bookkeeping(column) or len(set(column)) == 1
        return is_row_number(column)

    def _prose(self) -> list[int]:
        return [
            index
            for index, column in enumerate(self._columns)
            if self._meanings[index] != "metadata" and not is_bookkeeping(column)
        ]

    def _in_order(self, first: int, second: int) -> _Chosen:
        found = self._languages[first], self._languages[second]
        if self._spec.languages and any(found):
            wanted = list(map(language_of, self._spec.languages))
            for pair, languages in (((first, second), found), ((second, first), found[::-1])):
                if all(not own or not asked or own == asked for own, asked in zip(languages, wanted, strict=True)):
                    return pair
            raise self._other_languages()
        roles = self._role(first), self._role(second)
        if roles[0] == roles[1] or (roles[0] != "target" and roles[1] != "source"):
            return first, second
        other = first if roles[0] is None else second
        is_known = all(roles) or self._languages[other] or is_plain_label(self._names[other])
        if len(self._names) == 2 and not is_known and not self._spec.header:
            raise Ambiguous(
                f"{self._spec.files[0]} starts with {self._names[0]!r} and {self._names[1]!r}, which may be a pair, "
                "or a header that puts the target first. `header=False` reads a pair, and `columns=2,1` a header.",
                {"The first row is a pair": {"header": False}, "The first row is a header": {"header": True}},
            )
        return second, first

    def _role(self, index: int) -> str | None:
        """Also of a name with a language in it, such as `target_de`."""
        if self._languages[index]:
            return next((role for role in _ROLES if role in self._names[index].lower()), None)
        return self._meanings[index] if self._meanings[index] in _ROLES else None

    def _other_languages(self) -> Ambiguous:
        return self._unclear(
            f"and `languages={','.join(self._spec.languages or ())}` doesn't single out two of them. "
            "Name two of its languages, or use `columns=A,B`."
        )

    def _undecided(self) -> Ambiguous:
        return self._unclear(
            "and it isn't clear which two hold the source and the target. `columns=1,2` takes the first two.",
            "undecided columns",
        )

    def _unclear(self, problem: str, kind: str = "columns") -> Ambiguous:
        labels = [
            f"{number} ({(name or next(filter(None, column), ''))[:30]!r})"
            for number, (name, column) in enumerate(zip(self._names, self._columns, strict=True), 1)
        ]
        prose = self._prose()
        pairs = islice(permutations(prose if len(prose) > 1 else range(len(labels)), 2), MOST_CHOICES)
        return Ambiguous(
            f"{self._spec.files[0]} has the columns {', '.join(labels[:40])}, {problem}",
            {f"{labels[a]} to {labels[b]}": {"columns": (str(a + 1), str(b + 1))} for a, b in pairs},
            kind,
        )


def is_row_number(column: list[str]) -> bool:
    return len(column) > 2 and all(cell.isdecimal() for cell in column)


def is_bookkeeping(column: list[str]) -> bool:
    return all(len(cell) <= _MAX_BOOKKEEPING_CHARS and _NOT_PROSE.fullmatch(cell) for cell in column)


def is_category(column: list[str]) -> bool:
    """Whether a column repeats one value, or a few one-word values, as a domain or a speaker does."""
    values = set(column) - {""}
    few_words = len(values) * 10 <= len(column) and all(value.isascii() and value.isalpha() for value in values)
    return few_words or (len(values) == 1 and len(column) > 1)


def is_names(column: list[str]) -> bool:
    return all(len(cell) <= _MAX_BOOKKEEPING_CHARS and _NAME.fullmatch(cell) for cell in column)


def is_sentences(column: list[str]) -> bool:
    """Whether most cells are, as opposed to terms."""
    return 2 * sum(cell.endswith(tuple(".!?。！？")) or cell.count(" ") > 3 for cell in column) > len(column)
