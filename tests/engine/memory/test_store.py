import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from engine.corpora.spec import CorpusReport, CorpusSpec
from engine.memory.database import FORMAT_VERSION
from engine.memory.entry import Entry
from engine.memory.store import Memory, open_memory
from engine.system.errors import Cancelled, InputError

ROOT = Path(__file__).parents[3]
FIXTURES = ROOT / "tests" / "fixtures" / "memories"
EN_DE = "en", "de"


@pytest.fixture
def memory(tmp_path):
    with Memory(tmp_path / "client #1?.db") as memory:
        yield memory


def pairs_of(memory, languages=EN_DE):
    return [(entry.source, entry.target) for entry in memory.entries(languages)]


def write(path, text):
    path.write_text(text, encoding="utf-8")
    return path


def program(code, *arguments):
    start = "import sys; from engine.memory.store import Memory; memory = Memory(sys.argv[1])\n"
    command = [sys.executable, "-c", start + code, *map(str, arguments)]
    return subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True)


def test_a_pair_outlasts_a_restart_and_belongs_to_its_languages(memory):
    memory.add("A nut.", "Eine Mutter.", ("English", "de-DE"))
    memory.add("A nut.", "Un écrou.", ("en", "fr"))
    memory.close()
    assert [path.name for path in memory.path.parent.iterdir()] == [memory.path.name]
    with Memory(memory.path) as again:
        assert again.exact("A nut.", ("eng", "German")).target == "Eine Mutter."
        assert again.exact("A nut.", ("de", "en")) is None
        assert again.language_pairs() == {EN_DE: 1, ("en", "fr"): 1}


def test_taking_confirmations_back_leaves_the_memory_as_it_was(memory, tmp_path):
    memory.import_corpus(write(tmp_path / "a.tsv", "A nut.\tEine Nuss.\nA nut.\tEine Mutter.\n"), EN_DE)

    def state():
        return [match.entry[1:] for match in memory.matches("A nut.", EN_DE)], memory.count(EN_DE)

    steps = [(state(), memory.confirm("A nut.", text, EN_DE)) for text in ("Eine Nuss.", "Ein Kern.", "Ein Kern.")]
    for before, confirmation in reversed(steps):
        memory.take_back(confirmation)
        assert state() == before
    assert memory.exact("A nut.", EN_DE).target == "Eine Mutter."
    overtaken = memory.confirm("A nut.", "Eine Nuss.", EN_DE)
    later = memory.add("A nut.", "Ein Spinner.", EN_DE)
    memory.take_back(overtaken)
    assert memory.exact("A nut.", EN_DE) == later


def test_confirming_again_replaces_the_correction(memory):
    first = memory.add("A nut.", "Eine Nuss.", EN_DE)
    revision = memory.revision
    assert memory.add("A nut.", "Eine Nuss.", EN_DE) == first
    assert memory.revision == revision
    memory.add("A  nut.", "Eine Mutter.", EN_DE)
    assert pairs_of(memory) == [("A  nut.", "Eine Mutter.")]
    assert memory.revision > revision


@pytest.mark.parametrize(("one", "other"), [("pt-BR", "pt_pt"), ("zh", "zh-TW"), ("sr-Latn", "sr-Cyrl")])
def test_another_variety_is_kept_and_is_a_close_match_at_most(memory, one, other):
    first = memory.add("The bus came.", "first", ("en", one))
    assert memory.exact("The bus came.", ("en", other)) is None
    assert [match.percent for match in memory.matches("The bus came.", ("en", other))] == [99]
    assert memory.neighbours("The bus left.", ("en", other)) == ()
    second = memory.add("The bus came.", "second", ("en", other))
    for language, entry in ((one, first), (other, second)):
        assert memory.exact("The bus came.", ("en", language)) == entry
        assert memory.neighbours("The bus left.", ("en", language)) == (entry,)


def test_each_context_has_its_own_entry(memory):
    verb, state = memory.in_context("verb"), memory.in_context("state")
    verb.add("Open", "Öffnen", EN_DE)
    assert state.exact("Open", EN_DE) is None and memory.exact("Open", EN_DE) is None
    state.add("Open", "Geöffnet", EN_DE)
    memory.add("Open", "Offen", EN_DE)
    views = verb, state, memory, memory.in_context("new")
    assert [view.exact("Open", EN_DE).target for view in views] == ["Öffnen", "Geöffnet", "Offen", "Offen"]
    assert [match.percent for match in verb.matches("Open", EN_DE)] == [100, 99, 99]
    assert memory.contexts() == {"verb", "state"}


def test_decomposed_letters_are_stored_composed(memory, tmp_path):
    memory.add("We must.", "Wir mu\u0308ssen.", EN_DE)
    memory.import_corpus(write(tmp_path / "a.tsv", "The cafe\u0301.\tDas Cafe\u0301.\n"), EN_DE)
    assert pairs_of(memory) == [("We must.", "Wir müssen."), ("The café.", "Das Café.")]


def test_a_memory_that_was_cut_to_nothing_is_named_and_left_alone(tmp_path):
    with pytest.raises(InputError, match=r"a\.db is damaged: it is empty"):
        Memory(write(tmp_path / "a.db", ""))
    assert not (tmp_path / "a.db").stat().st_size
    (tmp_path / "b.db").write_bytes((FIXTURES / "version-2.db").read_bytes()[:-100])
    with pytest.raises(InputError, match=r"b\.db is damaged"):
        Memory(tmp_path / "b.db")


def test_entries_under_a_models_own_code_are_found_under_their_language(tmp_path):
    path = shutil.copy(FIXTURES / "version-1.db", tmp_path)
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("UPDATE entries SET target_language = 'pob' WHERE id = 1")
    with Memory(path) as memory:
        found = [memory.exact("The café is open.", ("en", each)) for each in ("pob", "pt-BR", "pt-PT")]
    assert [each and each.id for each in found] == [1, 1, None]


@pytest.mark.parametrize("read_only", [True, False])
def test_a_memory_of_c227303_opens_whole(tmp_path, read_only):
    path = Path(shutil.copy(FIXTURES.parent / "c227303" / "memories" / "Acme.db", tmp_path))
    before = path.read_bytes()
    with Memory(path, read_only=read_only) as memory:
        assert memory.exact("We must go.", ("en", "de-DE")).target == "Wir müssen gehen."
        if not read_only:
            assert memory.add("The bus.", "O autocarro.", ("en", "pt-PT")).id == 4  # 3 was deleted
            assert not memory.import_corpus(write(tmp_path / "a.tsv", "We must go.\tWir müssen gehen.\n"), EN_DE)
        assert memory.exact("The bus.", ("en", "pt-BR")).target == "O ônibus."
    assert (path.read_bytes() == before) == read_only


def test_an_import_never_overrules_a_person(memory, tmp_path):
    own = memory.add("A nut.", "Eine Mutter.", EN_DE)
    corpus = write(tmp_path / "a.tsv", "A nut.\tEine Nuss.\nA nut.\tEine Mutter.\nA nut.\tEin Spinner.\n")
    assert memory.import_corpus(corpus, EN_DE) == 2
    assert memory.import_corpus(corpus, EN_DE) == 0
    assert memory.exact("A nut.", EN_DE) == own
    assert memory.neighbours("The nut.", EN_DE) == (own,)
    memory.delete(own)
    assert memory.exact("A nut.", EN_DE).target == "Ein Spinner."


def test_a_correction_is_kept_even_if_its_entry_is_gone(memory):
    entry = memory.add("A nutt.", "Eine Nuss.", EN_DE)
    entry = memory.correct(entry, "A nut.", "Eine Nuss.", EN_DE)
    assert pairs_of(memory) == [("A nut.", "Eine Nuss.")]
    memory.delete(entry)
    assert memory.count(EN_DE) == 0
    memory.correct(entry, "A nut.", "Eine Mutter.", EN_DE)
    assert pairs_of(memory) == [("A nut.", "Eine Mutter.")]


@pytest.mark.parametrize(("target", "message"), [(" \n", "needs both"), ("x" * 20_001, "at most 20,000")])
def test_a_refused_correction_leaves_the_entry(memory, target, message):
    entry = memory.add("A nut.", "Eine Mutter.", EN_DE)
    with pytest.raises(InputError, match=message):
        memory.correct(entry, "A nut.", target, EN_DE)
    assert list(memory.entries(EN_DE)) == [entry]


def test_an_exact_match_takes_the_tag_numbers_of_its_sentence(memory):
    memory.add("Turn <1>the café</1> <2/> for {name}.", "<2/> <1>das Café</1> für {name} drehen.", EN_DE)
    found = memory.exact("Turn <2>the cafe\u0301</2>\u00a0<3/> for {name}.", EN_DE)
    assert found.target == "<3/> <2>das Café</2> für {name} drehen."
    for other in ("Turn the <1>café</1> <2/> for {name}.", "turn <1>the café</1> <2/> for {name}."):
        assert memory.exact(other, EN_DE) is None


def test_search_reads_both_sides_in_pages_and_takes_text_as_text(memory):
    for number in range(5):
        memory.add(f"Street {number}", f"Die <1>STRASSE</1> Ö{number}", EN_DE)
    odd = memory.add("100% of a_b'; --\0 \ud83d", "x", EN_DE)
    page = memory.search("die straße ö", EN_DE, offset=1, limit=2)
    assert ([entry.source for entry in page.entries], page.total) == (["Street 3", "Street 2"], 5)
    assert memory.search("street 4", EN_DE).total == 1
    assert [memory.search(text, EN_DE).entries for text in ("%", "_", "'; --", "\ud83d")] == [[odd]] * 4
    assert memory.search("", EN_DE).total == 6


def test_a_cancelled_or_broken_import_adds_nothing(memory, tmp_path):
    lines = "".join(f'{{"en": "Line {number}", "de": "Zeile {number}"}}\n' for number in range(2500))

    def cancel_late(activity, done, total):
        memory.add("Meanwhile", "Inzwischen", EN_DE)  # the memory isn't locked
        if done > 1000:
            raise Cancelled

    with pytest.raises(Cancelled):
        memory.import_corpus(write(tmp_path / "a.jsonl", lines), progress=cancel_late)
    with pytest.raises(InputError, match="line 2,501"):
        memory.import_corpus(write(tmp_path / "b.jsonl", lines + "{"))
    assert pairs_of(memory) == [("Meanwhile", "Inzwischen")]


def test_an_import_takes_the_right_columns_and_accounts_for_each_row(memory, tmp_path):
    table = write(tmp_path / "a.csv", f"fr,de,en\nUn,Eins,One\nDeux,,Two\nLong,{'x' * 20_001},Long\n")
    report = CorpusReport()
    memory.import_corpus(CorpusSpec(files=(table,)), EN_DE, report)
    assert pairs_of(memory) == [("One", "Eins")]
    assert (report.read, report.kept, sum(report.dropped.values())) == (3, 1, 2)
    with pytest.raises(InputError, match=r"no sentence pair.*empty target"):
        memory.import_corpus(write(tmp_path / "c.csv", "en,de\nOne,\nTwo,\n"), EN_DE)
    with pytest.raises(InputError, match="doesn't name its languages"):
        memory.import_corpus(write(tmp_path / "b.tsv", "A dog runs.\tEin Hund rennt.\n"))


def test_a_translators_memory_is_only_read(memory):
    memory.add("A nut.", "Eine Mutter.", EN_DE)
    before = memory.path.read_bytes()
    with open_memory(memory.path, EN_DE) as opened:
        with pytest.raises(InputError, match="read-only"):
            opened.add("A bolt.", "Eine Schraube.", EN_DE)
        scratch = opened.copy()
    scratch.add("A bolt.", "Eine Schraube.", EN_DE)
    assert (scratch.count(EN_DE), memory.path.read_bytes()) == (2, before)


def test_other_files_are_refused_and_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "other.db")) as other:
        other.execute("CREATE TABLE accounts (name)")
    for path in (tmp_path / "other.db", write(tmp_path / "pairs.tsv", "A dog runs.\tEin Hund rennt.\n" * 20)):
        before = path.read_bytes()
        with pytest.raises(InputError, match="isn't a Beamscope memory"):
            Memory(path)
        assert path.read_bytes() == before
    with pytest.raises(InputError, match="can't be opened"):
        Memory(tmp_path / "missing" / "a.db")
    (tmp_path / "cut.db").write_bytes((FIXTURES / "version-1.db").read_bytes()[:5000])
    with pytest.raises(InputError, match="damaged"):
        open_memory(tmp_path / "cut.db", EN_DE).count(EN_DE)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_every_version_opens_whole_and_a_newer_one_is_refused(tmp_path, version):
    assert {path.name for path in FIXTURES.iterdir()} == {f"version-{n + 1}.db" for n in range(FORMAT_VERSION)}
    path = shutil.copy(FIXTURES / f"version-{version}.db", tmp_path)
    nut = Entry(2, "Tighten the <1>nuts</1> now.", "Die <1>Muttern</1> jetzt anziehen.", True)
    with Memory(path) as memory:
        assert list(memory.entries(EN_DE)) == [Entry(1, "The café is open.", "Das Café ist offen.", False), nut]
        assert memory.exact(nut.source, EN_DE) == nut
        assert [match.percent for match in memory.matches("The café is shut.", EN_DE)] == [75]
        assert memory.neighbours("One nut", EN_DE) == (nut,)
        assert memory.search("猫", ("zh", "en")).entries[0].target == "A cat."
        assert memory.language_pairs() == {EN_DE: 2, ("zh", "en"): 1}
        assert memory.add("A bolt.", "Eine Schraube.", EN_DE).id > 3
    with closing(sqlite3.connect(path)) as connection:
        connection.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    with pytest.raises(InputError, match="Update Beamscope"):
        Memory(path)


def test_processes_and_threads_write_at_once(tmp_path):
    path = tmp_path / "new.db"
    writing = "for n in range(25): memory.add(f'{sys.argv[2]} line {n}', 'x', ('en', 'de'))"
    with program(writing, path, "first") as first, program(writing, path, "second") as second:
        memory = Memory(path)

        def work(number):
            memory.add(f"thread line {number}", "x", EN_DE)
            return memory.matches(f"thread line {number}", EN_DE)[0].percent

        with ThreadPoolExecutor(4) as threads:
            assert set(threads.map(work, range(40))) == {100}
    assert (first.returncode, second.returncode, memory.count(EN_DE), memory.revision) == (0, 0, 90, 90)
    assert memory.matches("Second line 24", EN_DE)[0].entry.source == "second line 24"


def test_opening_a_memory_again_leaves_the_locks_of_a_write_in_place(memory):
    trying = "import sqlite3, sys; sqlite3.connect(sys.argv[1], 0).execute('BEGIN IMMEDIATE')"
    with closing(sqlite3.connect(memory.path, isolation_level=None)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        open_memory(memory.path, EN_DE).close()
        with pytest.raises(InputError, match="export it as TMX"):
            Memory().import_corpus(memory.path, EN_DE)
        other = subprocess.run([sys.executable, "-c", trying, memory.path], capture_output=True, text=True, check=False)
    assert "database is locked" in other.stderr


def test_a_kill_loses_no_confirmed_pair(tmp_path):
    path = tmp_path / "a.db"
    endless = "for n in range(10**6): print(memory.add(f'Line {n}', 'x', ('en', 'de')).source, flush=True)"
    with program(endless, path) as writer:
        confirmed = [writer.stdout.readline().strip() for _ in range(20)]
        writer.kill()
    assert [source for source, _ in pairs_of(Memory(path))[:20]] == confirmed


def test_a_kill_in_the_middle_of_an_import_leaves_none_of_it(memory, tmp_path):
    memory.add("A nut.", "Eine Mutter.", EN_DE)
    size = memory.path.stat().st_size
    corpus = write(tmp_path / "a.tsv", "".join(f"Line {number}\t{'Zeile ' * 300}\n" for number in range(1500)))
    stalling = (
        "import time; from engine.memory import database as rows; insert = rows.insert\n"
        "rows.insert = lambda *a, **k: (insert(*a, **k), print(flush=True), time.sleep(60))\n"
        "memory.import_corpus(sys.argv[2], ('en', 'de'))"
    )
    with program(stalling, memory.path, corpus) as importer:
        importer.stdout.readline()
        importer.kill()
    assert memory.path.stat().st_size > size  # it had begun to write
    assert pairs_of(Memory(memory.path, read_only=True)) == [("A nut.", "Eine Mutter.")]


def test_storing_loads_nothing_heavy(tmp_path):
    code = "memory.add('a', 'b', ('en', 'de')); print({'torch', 'numpy', 'pydantic'} & set(sys.modules))"
    assert program(code, tmp_path / "a.db").communicate()[0] == "set()\n"


@pytest.mark.skipif(sys.platform == "win32", reason="Windows deletes no open file")
def test_a_memory_that_another_window_deleted_says_so(memory):
    memory.path.unlink()
    with pytest.raises(InputError, match="moved or deleted"):
        memory.add("A nut.", "Eine Mutter.", EN_DE)


def test_an_import_with_no_room_for_its_scratch_file_says_so(memory, tmp_path, monkeypatch):
    def cramped(path, connect=sqlite3.connect, **options):
        connection = connect(path, **options)
        connection.execute("PRAGMA max_page_count = 3")
        return connection

    monkeypatch.setattr(sqlite3, "connect", cramped)
    with pytest.raises(InputError, match="Free some space"):
        memory.import_corpus(write(tmp_path / "a.tsv", "A dog runs.\tEin Hund rennt.\n" * 500), EN_DE)


@pytest.mark.parametrize(("language", "target"), [("pt_BR", "O ônibus."), ("pt-PT", "O autocarro.")])
def test_of_a_tmx_files_varieties_the_one_that_is_asked_for_is_imported(tmp_path, language, target):
    texts = {"en-US": "The bus.", "pt-BR": "O ônibus.", "pt-PT": "O autocarro."}
    unit = "".join(f"<tuv xml:lang='{tag}'><seg>{text}</seg></tuv>" for tag, text in texts.items())
    path = write(tmp_path / "a.tmx", f"<tmx><body><tu>{unit}</tu></body></tmx>")
    assert pairs_of(open_memory(path, ("en-GB", language)), ("en", "pt")) == [("The bus.", target)]


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        (
            "<bpt i='5' x='9'>[b]</bpt>Red<ept i='5'>[/b]</ept> car<ph x='2'>[<sub>a <hi>b</hi></sub>]</ph>",
            "<ph x='2'/>Auto <ph x='7'/><bpt i='1' x='9'/>rojo<ept i='1'/>",
            ("<1>Red</1> car<2/>", "<2/>Auto <1>rojo</1>"),
        ),
        ("<ph>%s</ph> has <ph>%d</ph>", "<ph>%d</ph> de <ph>%s</ph>", ("<1/> has <2/>", "<2/> de <1/>")),
        (
            "<it pos='end'/><hi>a <hi>b</hi></hi>",
            "<hi>c <hi>d</hi></hi>",
            ("<1/><2>a <3>b</3></2>", "<2>c <3>d</3></2>"),
        ),
    ],
)
def test_the_codes_of_tmx_become_tags(tmp_path, source, target, expected):
    unit = "<tu><tuv xml:lang='en'><seg>{}</seg></tuv><tuv xml:lang='de'><seg>{}</seg></tuv></tu>"
    path = write(
        tmp_path / "a.tmx", f"<tmx><body>{unit.format(source, target)}{unit.format('a', '<ph/>')}</body></tmx>"
    )
    assert pairs_of(open_memory(path, EN_DE)) == [expected]


def test_entries_that_were_kept_under_a_models_own_code_are_found(tmp_path):
    path = shutil.copy(FIXTURES / "version-1.db", tmp_path)
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("UPDATE entries SET target_language = 'pob' WHERE target_language = 'de'")
    with Memory(path) as memory:
        assert memory.exact("The café is open.", ("en", "pob")).target == "Das Café ist offen."


@pytest.mark.parametrize(
    ("message", "written", "stored"),
    [
        ("_Open…", "Ö_ffnen…", ("Open…", "Öffnen…")),
        ("_Open…", "開く(_O)…", ("Open…", "開く…")),
        ("&Open %(file_name)s", "%(file_name)s &öffnen", ("Open %(file_name)s", "%(file_name)s öffnen")),
        ("_Start research", "F&E _starten", ("Start research", "F&E starten")),
        ("&Start research", "F&&E &starten", ("Start research", "F&&E starten")),
    ],
)
def test_a_menus_access_key_is_no_part_of_its_entry(tmp_path, message, written, stored):
    path = write(tmp_path / "a.po", f'msgid "{message}"\nmsgstr "{written}"\n')
    assert pairs_of(open_memory(path, EN_DE)) == [stored]
