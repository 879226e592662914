"""Every feature's seconds through the API, the command and the window, on a small and a large input.

xvfb-run -a -s "-screen 0 1920x1080x24" python benchmarks/features.py ../shared/data [-m MODEL] [--only WORD]...

The API and the window each run in a process of their own, with the model open. A command's time includes its start.
In the window, the clock runs until all is translated and drawn, and a document is checked.
Its attribution includes the occlusion that it shows beside each method.
"""

import argparse
import gzip
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import chdir
from functools import partial
from itertools import chain, islice, permutations
from multiprocessing import get_context
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import urlopen

import docx
from measuring import seconds_of

ROOT = Path(__file__).resolve().parents[1]
SIZES = "small", "large"
DOCUMENTS = "docx", "html", "md", "xlf", "po", "srt"
FEATURES = {
    "text": "1; 100 news lines",
    "file": "the same",
    "sample": "the same, sampled",
    "serve": "as many, as requests from 8 clients",
    "docx": "1; 30 paragraphs with bold words",
    **dict.fromkeys(DOCUMENTS[1:], "the same"),
    "glossary": "the news lines, with 10; 20,000 terms",
    "import": "into a memory: 100; 169,197 pairs",
    "memory": "the news lines, with those memories",
    "check": "1; 300 pairs",
    "attention": "a sentence of 9; 40 words",
    "tree": "the same",
    "gradient": "the same: why its full stop?",
    "integrated": "the same",
    "occlusion": "the same",
    "alti": "the same",
    "matrix": "the same: every token's gradient",
    "lens": "the same",
    "heads": "the same",
    "patching": "the same",
    "page": "the same, as a web page",
    "align": "1; 200 pairs",
    "contrast": "a study of 2; 200 rows",
    "ablation": "a study of every head, on 1; 8 rows",
    "evaluate": "2; 100 sentences",
    "sweep": "15 searches of 1; 8 sentences",
    "score": "two outputs of 2; 3,003 lines",
    "corpus": "screening 100; 169,197 pairs",
    "train": "20 steps of `tiny` on those corpora",
    "average": "that run's checkpoints",
    "export": "that average, as a Marian folder",
    "fill": "BERT, 1; 200 lines",
}
METHODS = "gradient", "integrated", "occlusion", "alti"
BERT = "google-bert/bert-base-uncased"
STEPS = 20
MOST_SECONDS = 100


def write_inputs(data: Path, folder: Path, is_large: bool) -> None:
    def lines(name: str, small: int, large: int, start: int = 0) -> list[str]:
        with (gzip.open if name.endswith(".gz") else open)(data / name, "rt", encoding="utf-8-sig") as file:
            return file.read().split("\n")[start : start + (large if is_large else small)]

    def news(small: int, large: int, start: int) -> list[tuple[str, str]]:
        return list(zip(*(lines(f"wmt14/en-de.{side}", small, large, start) for side in ("en", "de")), strict=True))

    def write(name: str, *rows: str) -> None:
        (folder / name).write_text("".join(f"{row}\n" for row in rows), encoding="utf-8")

    folder.mkdir()
    for name, pairs in {
        "news": news(1, 100, 2500),
        "check": news(1, 300, 2100),
        "test": news(2, 100, 2700),
        "sweep": news(1, 8, 2900),
        "served": news(1, 100, 2600),
    }.items():
        write(f"{name}.en", *(source for source, _ in pairs))
        write(f"{name}.de", *(target for _, target in pairs))
    entries = (f'msgid "{a}"\nmsgstr "{b}"\n' for a, b in (map(_escaped, each) for each in news(1, 300, 2100)))
    write("check.po", 'msgid ""\nmsgstr "Language: de\\nContent-Type: text/plain; charset=UTF-8\\n"\n', *entries)
    references = lines("wmt14/en-de.de", 2, 3003)
    write("all.de", *references)
    write("first.de", *(" ".join(line.split()[1:]) for line in references))
    write("second.de", *(" ".join(line.split()[:-1]) for line in references))
    write("align.txt", *(" ||| ".join(pair) for pair in news(1, 200, 1800)))
    write("masks.txt", *(f"[MASK] {line.partition(' ')[2]}" for line, _ in news(1, 200, 1600)))
    rows = [f"{a}\t{b}\t{' '.join(b.split()[::-1])}" for a, b in news(2, 200, 1400) if '"' not in a + b]
    write("contrast.tsv", "source\ttarget\trival", *rows)
    write("ablation.tsv", "source\ttarget\trival", *rows[: 8 if is_large else 1])
    words = " ".join(line.rstrip(".") + "," for line in lines("wmt14/en-fr.en", 1, 9, 2000)).split()
    write("sentence.txt", " ".join(words[: 40 if is_large else 9]).rstrip(",") + ".")

    pairs = [line.split("\t")[:2] for line in lines("tatoeba/en-de.tsv.gz", 100, 169_197, 0 if is_large else 90_000)]
    write("pairs.en-de.tsv", *map("\t".join, pairs))
    terms = {a.split()[-1].strip(".?!"): b.split()[-1].strip(".?!") for a, b in pairs}
    rare = [a for a, b in terms.items() if len(a) > 8 and b.istitle() and (a + b).isalpha()]
    compounds = (f"{a} {b}\t{terms[a]}{terms[b].lower()}" for a, b in permutations(rare, 2))
    simple = (f"{a}\t{terms[a]}" for a in rare)
    write("terms.tsv", "en\tde", *islice(chain(simple, compounds), 20_000 if is_large else 10))

    for number, suffix in enumerate(DOCUMENTS):  # each has its own lines, which no cache holds
        paragraphs = [re.split(r"<[^>]*>", line) for line in lines("markup/glossary.en", 1, 30, 30 * number)]
        write_document(folder / f"law.{suffix}", paragraphs)


def write_document(path: Path, paragraphs: list[list[str]]) -> None:
    """Every second part of a paragraph is bold."""

    def marked(opening: str = "<b>", closing: str = "</b>") -> list[str]:
        return ["".join(f"{opening}{x}{closing}" if at % 2 else x for at, x in enumerate(each)) for each in paragraphs]

    if path.suffix == ".docx":
        document = docx.Document()
        for parts in paragraphs:
            paragraph = document.add_paragraph()
            for place, part in enumerate(parts):
                paragraph.add_run(part).bold = place % 2 == 1
        document.save(str(path))
        return
    units = (
        f'<trans-unit id="{at}"><source>{x}</source></trans-unit>' for at, x in enumerate(marked('<g id="1">', "</g>"))
    )
    blocks = {
        ".html": [f"<p>{each}</p>" for each in marked()],
        ".md": marked("**", "**"),
        ".xlf": ['<xliff version="1.2"><file source-language="en"><body>', *units, "</body></file></xliff>"],
        ".po": [f'msgid "{_escaped(each)}"\nmsgstr ""' for each in dict.fromkeys(marked())],
        ".srt": [f"{at}\n00:{at:02}:00,000 --> 00:{at:02}:09,000\n{each}" for at, each in enumerate(marked(), 1)],
    }
    path.write_text("\n\n".join(blocks[path.suffix]) + "\n", encoding="utf-8")


def _escaped(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"')


def text_of(name: str) -> str:
    return Path(name).read_text(encoding="utf-8").rstrip("\n")


def other_sentence() -> str:
    return "They " + text_of("sentence.txt").partition(" ")[2]


def ask_server(url: str) -> None:
    def ask(line: str) -> bytes:
        with urlopen(f"{url}/translate", urlencode({"q": line, "source": "en", "target": "de"}).encode()) as reply:
            return reply.read()

    with ThreadPoolExecutor(8) as clients:
        list(clients.map(ask, text_of("served.en").split("\n")))


def commands(model: str) -> dict[str, Callable[[], float]]:
    from server import started

    def run(line: str) -> None:
        arguments = [each.format(model=model, sentence=text_of("sentence.txt")) for each in line.split()]
        done = subprocess.run([sys.executable, ROOT / "main.py", *arguments], capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(done.stderr)

    translate = "translate -m {model} -i"
    lines = {
        "file": f"{translate} news.en -o command.txt",
        "sample": f"{translate} news.en --sample",
        **{name: f"{translate} law.{name} -o command.{name}" for name in DOCUMENTS},
        "glossary": f"{translate} news.en --glossary terms.tsv",
        "memory": f"{translate} news.en --memory api.db",
        "check": "check -m {model} --source check.en --translation check.de",
        "attention": "attention -m {model} --source {sentence} -o heads.png",
        **{
            name: f"explain -m {{model}} --source {{sentence}} --word . --method {name} -o why.npz"
            for name in (*METHODS, "lens")
        },
        "matrix": "explain -m {model} --source {sentence} --method gradient -o why.npz",
        "page": "attention -m {model} --source {sentence} -o page.html",
        "align": "align -m {model} -i align.txt",
        "contrast": "study contrast contrast.tsv -m {model}",
        "ablation": "study heads ablation.tsv -m {model}",
        "evaluate": "evaluate -m {model} --source test.en --reference test.de",
        "sweep": "evaluate -m {model} --source sweep.en --reference sweep.de --sweep",
        "score": "evaluate --reference all.de --hypothesis first.de second.de",
        "corpus": "corpus pairs.en-de.tsv",
        "train": f"train -o command-run --corpus pairs.en-de.tsv --steps {STEPS}",
        "average": "average command-run -o command-model",
        "export": "export -m command-model -o command-marian",
        "fill": f"fill -m {BERT} -i masks.txt",
    }

    def serve() -> float:
        with started(ROOT / "main.py", "serve", "-m", model, "--port", 0) as (port, _):
            return seconds_of(ask_server, f"http://127.0.0.1:{port}")

    return {name: partial(seconds_of, run, line) for name, line in lines.items()} | {"serve": serve}


def api(model: str) -> dict[str, Callable[[], float]]:
    import beamscope

    translator = beamscope.Translator(model)
    translator.translate("Austria exports oil.")

    def lines(name: str) -> list[str]:
        return text_of(name).split("\n")

    def corpus() -> beamscope.CorpusSpec:
        return beamscope.CorpusSpec(files=[Path("pairs.en-de.tsv")])

    def why() -> beamscope.Why:
        return translator.why(text_of("sentence.txt"), word=".")

    def train() -> None:
        config = beamscope.RunConfig(corpus=corpus(), settings=beamscope.make_settings("tiny", {"steps": STEPS}))
        beamscope.train(beamscope.create_run("api-run", config).folder)

    def fill() -> object:
        encoder = beamscope.Translator(BERT)
        return [beamscope.fill_masks(encoder, line) for line in lines("masks.txt")]

    actions = {
        "text": lambda: translator.translate(text_of("news.en")),
        "file": lambda: list(translator.translate_lines(lines("news.en"))),
        "sample": lambda: translator.translate(text_of("news.en"), beamscope.SearchOptions(sample=True)),
        **{name: partial(beamscope.translate_document, translator, f"law.{name}", f"api.{name}") for name in DOCUMENTS},
        "glossary": lambda: translator.into("de", glossary="terms.tsv").translate(text_of("news.en")),
        "import": lambda: beamscope.Memory("api.db").import_corpus(corpus(), ("en", "de")),
        "memory": lambda: translator.into("de", memory="api.db").translate(text_of("news.en")),
        "check": lambda: list(translator.check_pairs(list(zip(lines("check.en"), lines("check.de"), strict=True)))),
        "attention": lambda: beamscope.inspect(translator, text_of("sentence.txt")),
        "tree": lambda: beamscope.trace_search(translator, text_of("sentence.txt")),
        **{name: lambda name=name: why().attribution(name) for name in METHODS},
        "matrix": lambda: translator.why(text_of("sentence.txt")).attribution("gradient"),
        "lens": lambda: why().lens(),
        "heads": lambda: why().heads(),
        "patching": lambda: why().patching(other_sentence()),
        "page": lambda: beamscope.web_page(translator, text_of("sentence.txt")).save("api-page.html"),
        "align": lambda: list(beamscope.align_pairs(translator, [line.split(" ||| ") for line in lines("align.txt")])),
        "contrast": lambda: beamscope.run_study(translator, beamscope.Study("contrast", "contrast.tsv")),
        "ablation": lambda: beamscope.run_study(translator, beamscope.Study("heads", "ablation.tsv")),
        "evaluate": lambda: beamscope.evaluate(
            [translator], list(zip(lines("test.en"), lines("test.de"), strict=True))
        ),
        "sweep": lambda: beamscope.sweep(translator, beamscope.read_test_set("sweep.en", "sweep.de")),
        "score": lambda: beamscope.evaluate(
            [beamscope.Output.read(Path(name)) for name in ("first.de", "second.de")],
            beamscope.read_test_set(None, "all.de"),
        ),
        "train": train,
        "average": lambda: beamscope.average(beamscope.Run("api-run").last_checkpoints(5), "api-model"),
        "export": lambda: beamscope.export("api-model", "api-marian"),
        "fill": fill,
    }

    def timed_action(name: str) -> float:
        translator.model.clear()  # of the translations that it keeps
        return seconds_of(actions[name])

    return {name: partial(timed_action, name) for name in actions}


def window(model: str) -> dict[str, Callable[[], float]]:
    from PySide6.QtWidgets import QApplication
    from window import wait

    from app.preferences import Preferences
    from app.shell.main_window import MainWindow, share_interpreter
    from engine.corpora.spec import CorpusSpec
    from engine.system.runtime import Runtime
    from engine.training.presets import make_settings

    QApplication([]).setStyle("Fusion")
    main = MainWindow(Runtime(), Preferences(welcomed=True))
    share_interpreter(main)
    main.show()
    page, inspector = main.translate, main.translate.inspector

    def rest(until: Callable[[], object] = lambda: True) -> None:
        began = time.monotonic()
        # Checks wait for a pause in typing, which only a document's time includes.
        parts = main.bridge, main.inspection, main.document.drafts, *[page.checks] * main.document.work.is_document
        wait(2)
        while any(part.busy for part in parts) or not until():
            if (seconds := time.monotonic() - began) > MOST_SECONDS:
                raise TimeoutError
            wait(2 + int(20 * min(seconds, 3)))  # each look takes a core from the model

    def type_in(name: str) -> None:
        page.editors.source.replace_text(text_of(name))
        page.editors.source.move_cursor(0)

    def begin(name: str) -> None:
        """Untimed: puts the window where a person would be, just before."""
        main.show_page("translate")
        if name in ("tree", *METHODS, "matrix", "lens", "heads", "patching", "page"):
            main.document.autosave.show_example(text_of("sentence.txt"))
        else:
            main.document.autosave.start_anew()
        page.inspect("attention")
        main.model.set_options(sample=name == "sample")
        main.serving.action.setChecked(name == "serve")
        if name in ("glossary", "import"):
            state = main.document.glossary if name == "glossary" else main.document.memory
            state.create(Path.cwd().name)
        elif name == "memory":
            main.document.memory.choose(Path.cwd().name)
        elif main.document.glossary.value or name == "check":
            main.document.glossary.create(f"none-{name}-{Path.cwd().name}")
            main.document.memory.create(f"none-{name}-{Path.cwd().name}")
        rest(lambda: not page.checks.busy)

    def serve() -> None:
        with ThreadPoolExecutor(1) as thread:
            asking = thread.submit(ask_server, main.serving.server.url)
            rest(asking.done)
            asking.result()

    def with_terms() -> None:
        page.glossary.files.import_file(Path("terms.tsv").resolve())
        rest()
        type_in("news.en")

    def ask(view: str, method: str = "", form: str = "text") -> None:
        tab = inspector.why
        tab.chooser.buttons[view].click()
        methods = tab.attribution.sides[0].methods
        if method:
            methods.setCurrentIndex(methods.findData(method))
        tab.attribution.forms.buttons[form].click()
        main.inspection.set_view(token=len(main.inspection.attention.target.tokens) - 2)
        page.inspect("why")
        if view == "patching":
            tab.patching.other.setText(other_sentence())
            tab.patching.start.click()
        rest(lambda: tab.view.found)

    def study(kind: str, name: str) -> None:
        main.show_page("study")
        main.study.form.choose(kind)
        main.study.form.set_files(Path(name).resolve())
        main.study.start()

    def evaluate(source: str, reference: str, *outputs: str) -> None:
        main.show_page("evaluate")
        systems = main.evaluate.systems
        files = [Path(name).resolve() for name in outputs]
        systems.add_outputs(*files)
        wanted = files or [(model,)]
        ticked = {at for at, each in enumerate(systems.offered) if getattr(each, "models", each) in wanted}
        systems.table.set_rows(systems.table.rows, ticked=ticked)
        main.evaluate.test_set.first.setText(source and str(Path(source).resolve()))
        main.evaluate.test_set.second.setText(str(Path(reference).resolve()))
        (main.evaluate.sweep if source == "sweep.en" else main.evaluate.evaluate)()
        rest()
        assert not main.evaluate.activity.notice.text, main.evaluate.activity.notice.text

    def screen() -> None:
        main.show_page("train")
        main.train.show_form()
        main.train.form.corpus.set_files(Path("pairs.en-de.tsv").resolve())
        rest(lambda: main.train.form.doubts.screening.result)

    def train() -> None:
        screen()
        form, view = main.train.form, main.train.view
        form.form.show_settings(make_settings("tiny", {"steps": STEPS}))
        before = view.monitor
        form.start()
        rest(lambda: view.monitor is not before and view.monitor.state == "finished")

    def average() -> None:
        main.show_page("train")
        main.train.view.checkpoints.average.click()

    main.model.open(model)
    page.editors.source.replace_text("Austria exports oil.")
    rest()
    actions = {
        "text": partial(type_in, "news.en"),
        "file": lambda: page.files.translate_file(Path("news.en").resolve(), Path("window.txt").resolve()),
        "sample": partial(type_in, "news.en"),
        "serve": serve,
        **{
            name: lambda name=name: main.document.autosave.open_file(Path(f"law.{name}").resolve())
            for name in DOCUMENTS
        },
        "glossary": with_terms,
        "import": lambda: page.memory.managing.import_corpus(CorpusSpec(files=(Path("pairs.en-de.tsv").resolve(),))),
        "memory": partial(type_in, "news.en"),
        "check": lambda: main.document.autosave.open_file(Path("check.po").resolve()),
        "attention": partial(type_in, "sentence.txt"),
        "tree": partial(page.inspect, "search"),
        **{name: partial(ask, "attribution", name) for name in METHODS},
        "matrix": partial(ask, "attribution", "gradient", "matrix"),
        **{name: partial(ask, name) for name in ("lens", "heads", "patching")},
        "contrast": partial(study, "contrast", "contrast.tsv"),
        "ablation": partial(study, "heads", "ablation.tsv"),
        "evaluate": partial(evaluate, "test.en", "test.de"),
        "sweep": partial(evaluate, "sweep.en", "sweep.de"),
        "score": partial(evaluate, "", "all.de", "first.de", "second.de"),
        "corpus": screen,
        "train": train,
        "average": average,
    }

    def timed_action(name: str) -> float:
        begin(name)
        return seconds_of(lambda: (actions[name](), rest(), rest()))

    return {name: partial(timed_action, name) for name in actions}


def measure(front: str, model: str, names: list[str], sizes: list[str]) -> dict[tuple[str, str], float]:
    actions = FRONTS[front](model)
    seconds = {}
    for name in filter(actions.__contains__, names):
        for size in sizes:
            with chdir(size):
                seconds[name, size] = actions[name]()
            print(f"{front}, {name}, {size}: {seconds[name, size]:.2f}", file=sys.stderr)
    return seconds


FRONTS = {"API": api, "command": commands, "window": window}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=lambda name: Path(name).resolve())
    parser.add_argument("-m", "--model", default="google-t5/t5-small")
    parser.add_argument("--only", nargs="+", choices=FEATURES, default=list(FEATURES))
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
    parser.add_argument("--fronts", nargs="+", choices=FRONTS, default=list(FRONTS))
    arguments = parser.parse_args()
    columns = {}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch, chdir(scratch):
        os.environ |= {"BEAMSCOPE_HOME": f"{scratch}/home", "PYTHONDONTWRITEBYTECODE": "", "PYTHONPATH": str(ROOT)}
        for size in SIZES:
            write_inputs(arguments.data, Path(size), size == "large")
        for front in arguments.fronts:
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                columns[front] = process.submit(
                    measure, front, arguments.model, arguments.only, arguments.sizes
                ).result()
    print("| feature | small; large |", " | ".join(columns), "|\n|---|---|" + "---|" * len(columns))
    for name in arguments.only:
        cells = (
            "; ".join(f"{each[name, size]:.2f}" for size in SIZES if (name, size) in each) for each in columns.values()
        )
        print(f"| {name} | {FEATURES[name]} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
