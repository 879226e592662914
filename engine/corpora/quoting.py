"""Whether the quotes in a tab-separated file are a spreadsheet's, or its sentences' own.

A spreadsheet puts quotes around a cell that holds a quote, a line break or a list separator, and doubles those inside.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from engine.corpora.spec import CorpusReport, Quotes
from engine.system.errors import Ambiguous
from engine.text.spaces import squeeze

# How many lines are looked at, from the first that has a quote.
JUDGED_LINES = 5000

_QUOTED_CELL = re.compile(r'(?<![^\t\n])"((?:[^"]|"")*+)"(?![^\t\n])')
_CUT_CELL = re.compile(r'(?<![^\t\n])"(?:[^"]|"")*+\Z')
_REASON_TO_QUOTE = re.compile('[,;"\t\n]')


def judge_quotes(lines: Sequence[str], first_line: int, path: Path, report: CorpusReport) -> Quotes:
    """`lines` begin with the file's line number `first_line`. Where both readings fit, it refuses."""
    text = "\n".join(lines).replace("\ufeff", "")
    quoted = list(_QUOTED_CELL.finditer(text))
    if not quoted:
        return "text"
    unquoted = _QUOTED_CELL.sub("", text)
    if len(lines) == JUDGED_LINES:
        unquoted = _CUT_CELL.sub("", unquoted)
    doubtful = next((cell for cell in quoted if _would_be_quoted(cell)), None)
    example = doubtful or quoted[0]
    line = first_line + text.count("\n", 0, example.start())

    is_all_quoted = len(quoted) > 1 and not any(map(str.isalpha, unquoted))
    if '"' in unquoted or not (doubtful or is_all_quoted):
        report.note(
            "quotes",
            f"Quotes were kept as text, as on line {line:,}, since a spreadsheet would have placed them otherwise. "
            "`quotes=csv` removes them.",
        )
        return "text"
    if (is_all_quoted and "\n" in unquoted) or any(map(_is_only_a_spreadsheets, quoted)):
        report.note("quotes", f"Removed a spreadsheet's quotes, as on line {line:,}. `quotes=text` keeps them.")
        return "csv"
    shown = f'"{squeeze(example[1])[:60]}"'
    raise Ambiguous(
        f"{path}: line {line:,} has a cell in quotes, {shown}, which may be a spreadsheet's or the "
        "sentence's own. `quotes=csv` removes such quotes, and `quotes=text` keeps them.",
        {"Remove a spreadsheet's quotes": {"quotes": "csv"}, "Keep the quotes as text": {"quotes": "text"}},
    )


def _would_be_quoted(cell: re.Match[str]) -> bool:
    """Whether it holds a reason for quotes, and no cell beside it does without them for the same."""
    reasons = set(_REASON_TO_QUOTE.findall(cell[1]))
    return bool(reasons and reasons - set(_QUOTED_CELL.sub("", _lines_of(cell)).replace("\t", "")))


def _is_only_a_spreadsheets(cell: re.Match[str]) -> bool:
    """Whether it doubles its quotes, or runs through a line that would be no row by itself."""
    has_broken_row = (
        "\n" in cell[1] and "\t" not in cell[1] and any("\t" not in each for each in _lines_of(cell).split("\n"))
    )
    return '""' in cell[1] or has_broken_row


def _lines_of(cell: re.Match[str]) -> str:
    start = cell.string.rfind("\n", 0, cell.start()) + 1
    end = cell.string.find("\n", cell.end())
    return cell.string[start : end if end >= 0 else None]
