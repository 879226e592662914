"""Translates real documents, and has each copy built or parsed by its own tool: MkDocs, Hugo, MDX, Jinja or msgfmt.

A copy is damaged if its tool refuses it, or finds other markup in it than in the original. To find prose that is left
unreported, a second copy gets Cyrillic for every letter that a model would be given: any two English words in a row
that the tool still shows, outside code, must be in a warning.

The documents are drawn by the hash of their names from Debian's and npm's packages, which are fetched into FOLDER with
the tools. Every second one is of the half that the code was not developed on. Needs apt, npm and gettext.
"""

import argparse
import hashlib
import html
import json
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

import html5lib
import jinja2
import polib

from engine import Translator, translate_document
from engine.documents.finishing import written
from engine.formats.base import Target
from engine.formats.opening import open_document
from engine.system.runtime import tune_process
from engine.text.protected import protected_spans
from engine.text.spans import masked

DEBIAN_SOURCES = "mkdocs-material", "hugo", "flask", "sphinx", "grep", "sed", "diffutils", "findutils"
NPM_SOURCES = "create-docusaurus@3.10.2", "@plone/volto@18.33.1"
NPM_TOOLS = "@mdx-js/mdx@3", "remark-directive@3", "remark-frontmatter@5", "remark-gfm@4", "@messageformat/parser@5"
PYTHON_TOOLS = "mkdocs", "pymdown-extensions"
MKDOCS_EXTENSIONS = """
    abbr admonition attr_list def_list footnotes md_in_html pymdownx.arithmatex pymdownx.caret pymdownx.details
    pymdownx.emoji pymdownx.inlinehilite pymdownx.keys pymdownx.mark pymdownx.superfences pymdownx.tabbed
    pymdownx.tasklist pymdownx.tilde
"""
READ_MDX = """
import {createProcessor} from '@mdx-js/mdx'; import {readFileSync} from 'fs';
const plugins = await Promise.all(['directive', 'frontmatter', 'gfm'].map(name => import('remark-' + name)));
const tree = createProcessor({remarkPlugins: plugins.map(each => each.default)}).parse(readFileSync(0, 'utf8'));
console.log(JSON.stringify(tree, (key, value) => ['position', 'data'].includes(key) ? undefined : value));
"""
READ_ICU = """
const {parse} = require('@messageformat/parser');
const names = parts => parts.flatMap(each => [each.arg, ...names((each.cases || []).flatMap(one => one.tokens))]);
const read = text => { try { return [...new Set(names(parse(text)))].filter(Boolean).sort() } catch { return null } };
console.log(JSON.stringify(JSON.parse(require('fs').readFileSync(0, 'utf8')).map(read)));
"""
CYRILLIC = str.maketrans("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ", "абцдефгхийклмнопярстувшжыз" * 2)
WORDS = re.compile(r"(?<![\w/.:-])[A-Za-z][a-z]+(?: [A-Za-z][a-z]*)+(?![\w/(-]|\.\w)")
INLINE = "a img em strong code span kbd abbr sup sub mark ins del small b i".split()  # noqa: SIM905


class Seen(NamedTuple):
    """What a tool makes of a document."""

    blocks: list[str]  # in order
    inline: Counter[str]
    prose: str


def run(*command: object, folder: Path, given: str | None = None) -> str:
    done = subprocess.run(list(map(str, command)), cwd=folder, input=given, capture_output=True, text=True)
    if done.returncode:
        raise ValueError(done.stderr.strip()[-600:])
    return done.stdout


def fetch(folder: Path) -> None:
    """Debian's sources need a list of their own, so the system's settings are left alone."""
    (folder / "apt" / "lists" / "partial").mkdir(parents=True, exist_ok=True)
    targets = run("apt-get", "indextargets", "--format", "$(REPO_URI) $(RELEASE)", "Label: Debian", folder=folder)
    (folder / "apt" / "sources.list").write_text(f"deb-src {min(targets.splitlines(), key=len)} main\n")
    places = {"Etc::SourceList": "sources.list", "Etc::SourceParts": "none", "State::Lists": "lists", "Cache": ""}
    apt = ["apt-get", *(f"-oDir::{name}={folder / 'apt' / place}" for name, place in places.items())]
    run(*apt, "update", folder=folder)
    run(*apt, "source", "--download-only", *DEBIAN_SOURCES, folder=folder)
    run("npm", "pack", *NPM_SOURCES, folder=folder)
    for archive in (*folder.glob("*.orig.tar.?z"), *folder.glob("*.tgz")):
        with tarfile.open(archive) as file:
            wanted = (each for each in file if each.isfile() and each.name.endswith((".md", ".mdx", ".html", ".pot")))
            file.extractall(folder / "sources" / re.split(r"[_-]\d", archive.name)[0], wanted, filter="data")
    run("npm", "install", "--prefix", folder, "--ignore-scripts", *NPM_TOOLS, folder=folder)
    run(sys.executable, "-m", "pip", "install", "--target", "python", *PYTHON_TOOLS, folder=folder)
    run("apt-get", "download", "hugo", "libsass1", "libwebp7", folder=folder)
    for package in folder.glob("*.deb"):
        run("dpkg-deb", "--extract", package, "programs", folder=folder)


def is_code(element: Element) -> bool:
    return element.tag in ("code", "pre", "script", "style") or element.get("class") == "arithmatex"


def seen_in_html(page: str) -> Seen:
    seen = Seen([], Counter(), "")
    prose = []
    root = html5lib.parse(page, namespaceHTMLElements=False)
    within_code = {each for code in root.iter() if is_code(code) for each in code.iter()}
    for each in (each for each in root.iter() if isinstance(each.tag, str)):
        said = [each.get(name, "") for name in ("class", "href", "src", "data-call")]
        mark = " ".join([each.tag, *said, "".join(each.itertext()) * (each.tag == "code")])
        if each.get("charset"):  # a page that was ASCII may need one now
            continue
        if each.tag not in INLINE and each.tag != "x-call":
            seen.blocks.append(mark)
        elif not (each.tag == "a" and each.get("id") and not each.get("href")):  # an anchor for a heading's old name
            seen.inline[mark] += 1
        if each not in within_code and each.get("class") != "footnote-backref":  # the tool's own words
            prose += [each.text or "", each.get("alt", ""), each.get("title", ""), each.get("data-said", "")]
    prose += (child.tail or "" for parent in root.iter() if parent not in within_code for child in parent)
    return seen._replace(prose="\n".join(prose))


def by_mkdocs(text: str, tools: Path, site: Path) -> Seen:
    files = {"docs/index.md": text, "theme/main.html": "{{ page.title }}<hr>{{ page.content }}"}
    files |= {f"theme/{name}": files["theme/main.html"] for name in re.findall(r"^template: (\S+)", text, re.MULTILINE)}
    settings = {"site_name": "a", "theme": {"name": None, "custom_dir": "theme"}, "plugins": []}
    write(site, files | {"mkdocs.yml": json.dumps(settings | {"markdown_extensions": MKDOCS_EXTENSIONS.split()})})
    run("env", f"PYTHONPATH={tools / 'python'}", sys.executable, "-m", "mkdocs", "build", folder=site)
    return seen_in_html((site / "site" / "index.html").read_text())


def by_hugo(text: str, tools: Path, site: Path) -> Seen:
    """Each of the site's own shortcodes is one that shows how it was called."""
    files = {
        "content/a.md": text,
        "layouts/_default/single.html": "{{ .Title }}<hr>{{ .Description }}<hr>{{ .Content }}",
    }
    files["config.toml"] = "[markup.goldmark.renderer]\nunsafe = true"
    for sign, name in re.findall(r"\{\{([<%])\s*([\w-][\w/-]*)", text):
        is_pair = re.search(rf"\{{\{{[<%]\s*/\s*{name}\b", text)
        inner = "" if not is_pair else "\n\n{{ .Inner }}\n\n" if sign == "%" else "{{ .Inner | markdownify }}"
        inner = (
            "<pre><code>{{ .Inner }}</code></pre>" if is_pair and re.search("code|highlight|output", name) else inner
        )
        call = f'<x-call data-call="{name} {{{{ .Params | jsonify | md5 }}}}" data-said="{{{{ .Params | jsonify }}}}">'
        address = "{{ .Params | jsonify | md5 }}"
        files[f"layouts/shortcodes/{name}.html"] = address if name in ("ref", "relref") else f"{call}</x-call>{inner}"
    write(site, files)
    libraries = ":".join(map(str, (tools / "programs" / "usr" / "lib").glob("*")))
    hugo = "env", f"LD_LIBRARY_PATH={libraries}", tools / "programs" / "usr" / "bin" / "hugo"
    run(*hugo, "--buildDrafts", "--buildFuture", "--buildExpired", folder=site)
    pages = (each.read_text() for each in sorted((site / "public").rglob("*.html")))
    return seen_in_html(max(pages, key=len))


def by_mdx(text: str, tools: Path, site: Path) -> Seen:
    seen = Seen([], Counter(), "")
    prose = []
    waiting = [json.loads(run("node", "--input-type=module", "-e", READ_MDX, folder=tools, given=text))]
    while waiting:
        node = waiting.pop()
        waiting += node.pop("children", [])
        if node.get("name") in ("em", "strong") and not node["attributes"]:  # where stars can't say it
            node = {"type": {"em": "emphasis"}.get(node["name"], "strong")}
        prose += [node.pop(name, "") or "" for name in ("alt", "title", *["value"] * (node["type"] == "text"))]
        prose += [node["value"]] if node["type"] == "yaml" else []
        if re.search("[a-z]Text|^text|^inline|link|image|emphasis|strong|delete|break|Reference", node["type"]):
            seen.inline[json.dumps(node)] += node["type"] != "text"
        else:
            seen.blocks.append(json.dumps(node))
    return seen._replace(inline=+seen.inline, prose="\n".join(prose))


def by_jinja(text: str, tools: Path, site: Path) -> Seen:
    environment = jinja2.Environment(extensions=["jinja2.ext.i18n"])
    try:
        tree = environment.parse(text)
    except jinja2.TemplateSyntaxError as error:
        raise ValueError(error) from error
    tokens = [(kind, value) for _, kind, value in environment.lex(text)]
    page = seen_in_html("".join(value if kind == "data" else "§" * kind.endswith("_begin") for kind, value in tokens))
    statements = [type(each).__name__ for each in tree.find_all(jinja2.nodes.Stmt) if type(each).__name__ != "Output"]
    page.inline.update(value for kind, value in tokens if kind != "data")
    strings = [value for kind, value in tokens if kind == "string"]
    return Seen([*statements, *page.blocks], page.inline, "\n".join([html.unescape(page.prose), *strings]))


def by_gettext(text: str, tools: Path, site: Path) -> Seen:
    """msgfmt checks printf's and Python's directives, and an ICU parser the messages with a choice."""
    catalogue = polib.pofile(text)
    if catalogue.metadata.get("Language"):  # a template's header is blank
        run("msgfmt", "--check-format", "--use-fuzzy", "-o", "a.mo", "-", folder=site, given=text)
    shown = [entry.msgstr or entry.msgstr_plural.get(0) or entry.msgid for entry in catalogue]
    choices = [
        each for each, entry in zip(shown, catalogue, strict=True) if re.search(r", *(plural|select)", entry.msgid)
    ]
    names = json.loads(run("node", "-e", READ_ICU, folder=tools, given=json.dumps(choices)))
    prose = (masked(each, (part.span for part in protected_spans(each))) for each in shown if each not in choices)
    return Seen([*(entry.msgid for entry in catalogue), *map(str, names)], Counter(), "\n".join(prose))


Tool = Callable[[str, Path, Path], Seen]
# Each with its files, and how many are drawn.
SETS: dict[str, tuple[Tool, list[str], int]] = {
    "MkDocs": (by_mkdocs, ["mkdocs-material/*/docs/**/*.md"], 20),
    "Hugo": (by_hugo, ["hugo/*/docs/content/en/[cght]*/**/*.md"], 24),
    "MDX": (by_mdx, ["create-docusaurus/**/*.mdx"], 12),
    "Jinja": (by_jinja, ["flask/*/examples/**/*.html", "sphinx/*/sphinx/themes/**/*.html"], 20),
    "gettext": (by_gettext, ["*/*/po/*.pot", "sphinx/*/sphinx/locale/*.pot", "plone-volto/*/locales/*.pot"], 6),
}


def write(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def drawn(folder: Path, patterns: list[str], count: int, half: int) -> list[Path]:
    found = [file for pattern in patterns for file in folder.glob(pattern)]
    sized = (file for file in found if file.suffix == ".pot" or 400 < file.stat().st_size < 16_000)
    return sorted(sized, key=lambda file: hashlib.sha256(bytes(file.relative_to(folder))).digest())[half:count:2]


def in_cyrillic(text: str) -> str:
    prose = masked(text, (each.span for each in protected_spans(text)))
    return "".join(own if seen == "\ufffc" else own.translate(CYRILLIC) for own, seen in zip(text, prose, strict=True))


def differences(before: Seen, after: Seen) -> Iterator[str]:
    if before.blocks != after.blocks:
        pairs = zip_longest(before.blocks, after.blocks)
        yield f"blocks: {next(pair for pair in pairs if pair[0] != pair[1])}"
    yield from (f"lost {each}" for each in before.inline - after.inline)
    yield from (f"gained {each}" for each in after.inline - before.inline)


def judge(file: Path, tool: Tool, translator: Translator, tools: Path) -> tuple[int, int, list[str], list[str]] | None:
    """Its units, those that kept their source, its damage and its unreported prose. None if its tool refuses it."""

    def seen(text: str) -> Seen:
        with tempfile.TemporaryDirectory() as site:
            return tool(text, tools, Path(site))

    try:
        before = seen(file.read_text())
    except ValueError:
        return None
    copy = tools / "copies" / file.relative_to(tools / "sources")
    copy.parent.mkdir(parents=True, exist_ok=True)
    warnings = translate_document(translator, file, copy, overwrite=True).warnings
    content = open_document(file).content
    marked, _ = written(content, {unit.id: Target(in_cyrillic(unit.text)) for unit in content.units()}, "ru")
    reported = " ".join(" ".join(each.text for each in content.leftovers()).split())
    try:
        damage = list(differences(before, seen(copy.read_text())))
        left = [words for words in WORDS.findall(seen(marked.decode()).prose) if words not in reported]
    except ValueError as error:
        damage, left = [f"refused: {error}"], []
    return len(content.units()), sum("the file's structure" in each for each in warnings), damage, left


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="where the packages are, or will be; the copies go there too")
    parser.add_argument("--half", choices=("seen", "unseen"), default="unseen")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--model", default="starter")
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    tools = arguments.folder.resolve()
    if not (tools / "programs").exists():
        fetch(tools)
    tune_process()
    translator = Translator(arguments.model, "de", threads=arguments.threads)
    shutil.rmtree(tools / "copies", ignore_errors=True)
    print(
        "| tool | documents | units | kept their source | damaged | with unreported prose |\n|---|---|---|---|---|---|"
    )
    for name in arguments.sets:
        tool, patterns, count = SETS[name]
        totals = [0] * 5
        for file in drawn(tools / "sources", patterns, count, arguments.half == "unseen"):
            result = judge(file, tool, translator, tools)
            units, kept, damage, left = result or (0, 0, [], [])
            for finding in [*damage, *(f"unreported: {each}" for each in left)] if result else ["its tool refuses it"]:
                print(f"{file.relative_to(tools / 'sources')}: {finding[:300]}", file=sys.stderr)
            totals = [
                sum(pair) for pair in zip(totals, (bool(result), units, kept, bool(damage), bool(left)), strict=True)
            ]
        print(f"| {name} | {' | '.join(f'{each:,}' for each in totals)} |", flush=True)


if __name__ == "__main__":
    main()
