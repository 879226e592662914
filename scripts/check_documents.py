"""Translates every DOCX and PO file under a folder. LibreOffice must open each DOCX, and msgfmt accept each PO.

A fault that the original has too is named, but doesn't count.

Needs Debian's libreoffice-writer and gettext.
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from engine import Translator, translate_document
from engine.formats import format_name
from engine.store.locate import STARTER_NAME
from engine.system.errors import BeamscopeError
from engine.system.runtime import tune_process

_PATIENCE = 120  # seconds


def office_faults(file: Path, scratch: Path) -> list[str]:
    """LibreOffice exits with 0 whatever happens, so the PDF that it leaves beside the file is the proof."""
    pdf = file.with_suffix(".pdf")
    pdf.unlink(missing_ok=True)
    command = [
        "soffice",
        f"-env:UserInstallation={(scratch / 'profile').as_uri()}",  # or an open LibreOffice would take the job
        "--headless",
        "--infilter=MS Word 2007 XML",  # or it would open a damaged file as plain text
        *("--convert-to", "pdf", "--outdir", str(file.parent), str(file)),
    ]
    subprocess.run(command, capture_output=True, timeout=_PATIENCE)
    return [] if pdf.exists() else ["LibreOffice can't open it"]


def gettext_faults(file: Path, scratch: Path) -> list[str]:
    """Without their line numbers, which translating shifts."""
    command = ["msgfmt", "--check", "--use-fuzzy", "-o", str(scratch / "messages.mo"), str(file)]
    result = subprocess.run(command, capture_output=True, errors="replace", timeout=_PATIENCE)
    if not result.returncode:
        return []
    messages = re.findall(rf"^(?:msgfmt: )?{re.escape(str(file))}[:0-9]*: (?!warning)(.*)", result.stderr, re.MULTILINE)
    return messages or [result.stderr.strip()]


CHECKS = {"docx": ("soffice", office_faults), "po": ("msgfmt", gettext_faults)}


def faults_of(original: Path, translated: Path, name: str, scratch: Path) -> tuple[list[str], list[str]]:
    """The copy's faults: those that are new, and those that the original has too."""
    find = CHECKS[name][1]
    found = Counter(find(translated, scratch))
    before = Counter(find(shutil.copyfile(original, scratch / original.name), scratch) if found else ())
    return list(found - before), list(found & before)


def check(folder: Path, output: Path, scratch: Path, model: str, language: str | None) -> int:
    """Returns the number of files that failed."""
    kinds = {file: name for file in sorted(folder.rglob("*")) if (name := format_name(file)) in CHECKS}
    if not kinds:
        sys.exit(f"{folder} has no DOCX or PO file.")
    if missing := {CHECKS[name][0] for name in kinds.values() if not shutil.which(CHECKS[name][0])}:
        sys.exit(f"Can't find {' and '.join(sorted(missing))}. Install libreoffice-writer and gettext.")
    translator = Translator(model, language)
    failures = 0
    broken = 0
    for file, name in kinds.items():
        translated = output / file.relative_to(folder)
        translated.parent.mkdir(parents=True, exist_ok=True)
        try:
            translate_document(translator, file, translated)
            new, old = faults_of(file, translated, name, scratch)
        except (BeamscopeError, subprocess.TimeoutExpired) as error:
            new = [str(error)]
            old = []
        verdicts = [
            f"{kind}: {'; '.join(each)}" for kind, each in (("FAILED", new), ("as in the original", old)) if each
        ]
        print(f"{file.relative_to(folder)}: {', and '.join(verdicts) or 'ok'}", flush=True)
        failures += bool(new)
        broken += bool(old and not new)
    print(f"Of {len(kinds)} files, {failures} failed, and {broken} have only faults that their originals have.")
    return failures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default=STARTER_NAME)
    parser.add_argument("--to", help="the target language")
    parser.add_argument("--keep", type=Path, help="a folder for the translations, and a PDF of each DOCX")
    arguments = parser.parse_args()
    tune_process()
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        output = arguments.keep or scratch / "translations"
        failures = check(arguments.folder, output, scratch, arguments.model, arguments.to)
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
