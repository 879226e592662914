import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from engine.documents.finishing import write_translation
from engine.documents.outline import outline
from engine.documents.segments import Segmentation
from engine.documents.work import Draft, SegmentEntry, Work
from engine.documents.work_store import FORMAT_VERSION, InUse, WorkFile, WorkStore, read_work
from engine.system.errors import InputError

FIXTURES = Path(__file__).parents[2] / "fixtures" / "works"
WORDS = ["Tom. ", "Wir essen. ", "\n", "🦊", "\udc80", "'); DROP TABLE entries; --", "\0", "แมว"]


def split(work, text):
    found = outline(text, "en", unwrap=True, raw=False)
    edited = work.segmentation.edited(text, len(text))
    work.segmentation = edited.split(found.pieces, found.frame, work.sources_written_for())


@pytest.mark.parametrize("seed", range(3))
def test_after_any_changes_the_file_holds_the_work(tmp_path, seed):
    chance = random.Random(seed)
    work = Work(language="de")
    with closing(WorkFile(tmp_path / "a.beamscope")) as file:
        for _ in range(40):
            text = "".join(chance.choices(WORDS, k=chance.randrange(8)))
            id = chance.randrange(6)
            match chance.randrange(5):
                case 0:
                    split(work, text)
                case 1:
                    work.put({id: SegmentEntry("Tom.", text, chance.random() < 0.5)})
                case 2:
                    work.put({id: None})
                case 3:
                    work.drafts[id] = Draft("Tom.", text, "starter")
                case 4:
                    work.position = id
            file.save(work)
            assert vars(read_work(file.path)) == vars(work)


def test_one_holder_has_a_work_at_a_time(tmp_path):
    first = WorkFile(tmp_path / "a.beamscope")
    first.save(Work(Segmentation("Mine.")))
    with closing(WorkFile(first.path)) as second:
        with pytest.raises(InUse):
            second.load()
        first.close()
        assert second.load().segmentation.text == "Mine."


def test_every_version_has_a_fixture():
    assert {path.stem for path in FIXTURES.iterdir()} == {f"version-{n + 1}" for n in range(FORMAT_VERSION)}


def test_version_1_opens_whole_and_is_finished_without_its_source_file(tmp_path):
    with closing(WorkFile(Path(shutil.copy(FIXTURES / "version-1.beamscope", tmp_path)))) as file:
        work = file.load()
    assert [(each.source, work.state_of(each)) for each in work.segments] == [
        ("We eat.", "confirmed"),
        ("Tom has a <1>dog</1>.", "edited"),
        ("No,", "machine"),
        ("thanks.", "machine"),
    ]
    assert list(work.set_aside().values()) == [SegmentEntry("It rains.", "Es schüttet.")]
    assert (work.language, work.position) == ("de", 8)
    write_translation(work, tmp_path / "page.html", "de")
    assert (tmp_path / "page.html").read_text() == (
        '<html lang="de"><h1>Wir speisen.</h1><p>Tom hat einen <b>Dackel</b>. Nein, thanks.</p></html>'
    )


def test_version_2_opens_whole(tmp_path):
    work = read_work(Path(shutil.copy(FIXTURES / "version-2.beamscope", tmp_path)))
    assert (work.memory, work.glossary, work.info_of(work.segments[0]).context) == ("Acme", "Acme terms", "verb")
    assert work.entries == {0: SegmentEntry("Open", "Öffnen", True), 1: SegmentEntry("Open", "Öffnen", True, leader=0)}
    assert work.drafts == {2: Draft("We eat.", "Wir speisen.", "0123", "Acme 1 True", is_match=True)}


def test_the_works_of_c227303_open_whole_and_become_one_file_each(tmp_path):
    """The first was killed with its last edit in the log. The second's format now finds other units."""
    store = WorkStore(shutil.copytree(FIXTURES.parent / "c227303" / "work", tmp_path / "work"))
    for name in ("menu", "guide"):
        work, file = store.take(store.folder / f"{name}.beamscope")
        work.position = 1
        with closing(file):
            file.save(work)
    assert {path.suffix for path in store.folder.iterdir()} <= {".beamscope", ".lock"}
    menu, guide = (read_work(store.folder / f"{name}.beamscope") for name in ("menu", "guide"))
    found = [(menu.info_of(each).context, menu.text_of(each)) for each in menu.segments]
    assert found == [("verb", "Öffnen"), ("state", None), ("", "Wir essen.")]
    assert menu.drafts[2][2:4] == ("0123456789ab", "Acme 3 True")
    write_translation(guide, tmp_path / "guide.md", "de")
    source = guide.original.decode()
    expected = source.replace("We eat", "Wir speisen").replace("It rains.", "Es schüttet.")
    assert (tmp_path / "guide.md").read_text(encoding="utf-8") == expected and not guide.set_aside()


def test_a_copy_of_the_one_file_is_the_whole_work_and_a_deleted_file_is_written_again(tmp_path):
    work = Work(Segmentation("Mine."))
    with closing(WorkFile(tmp_path / "a.beamscope")) as file:
        for id in range(50):
            work.put({id: SegmentEntry("Mine.", "Meins.")})
            file.save(work)
        assert len(read_work(file.path.rename(tmp_path / "copy.beamscope")).entries) == 50
        work.position = 1
        file.save(work)
        assert vars(read_work(file.path)) == vars(work)


def test_a_newer_version_is_refused_and_left_as_it_is(tmp_path):
    path = Path(shutil.copy(FIXTURES / "version-1.beamscope", tmp_path))
    with closing(sqlite3.connect(path)) as database:
        database.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    before = path.read_bytes()
    with pytest.raises(InputError, match="Update Beamscope"):
        WorkFile(path).load()
    assert path.read_bytes() == before


@pytest.mark.parametrize("is_a_database", [True, False])
def test_another_programs_file_is_left_as_it_is_and_not_held(tmp_path, is_a_database):
    path = tmp_path / "other.beamscope"
    if is_a_database:
        with closing(sqlite3.connect(path)) as database:
            database.execute("CREATE TABLE accounts (name)")
    else:
        path.write_text("Some text. " * 20)
    before = path.read_bytes()
    for file in [WorkFile(path), WorkFile(path)]:
        with pytest.raises(InputError, match="Can't use"):
            file.load()
    assert path.read_bytes() == before


def test_looking_for_a_work_makes_no_file(tmp_path):
    with pytest.raises(InputError):
        read_work(tmp_path / "gone #1?.beamscope")
    assert not list(tmp_path.iterdir())


def test_a_work_that_is_saved_meanwhile_is_read_as_it_was(tmp_path, monkeypatch):
    def save_and_split(*fields):
        file.save(Work(Segmentation("New."), {0: SegmentEntry("New.", "Neu.")}))
        return Segmentation(*fields)

    with closing(WorkFile(tmp_path / "a #1?.beamscope")) as file:
        file.save(Work(Segmentation("Old."), {0: SegmentEntry("Old.", "Alt.")}))
        monkeypatch.setattr("engine.documents.work_store.Segmentation", save_and_split)
        work = read_work(file.path)
    assert (work.segmentation.text, work.entries[0].text) == ("Old.", "Alt.")


def test_a_first_save_that_fails_leaves_no_damaged_work(tmp_path, monkeypatch):
    store = WorkStore(tmp_path)
    work, file = store.add(Work(Segmentation("Text.")))
    monkeypatch.setattr("engine.documents.work_store._SCHEMA", ("the disk is full",))
    with closing(file), pytest.raises(InputError):
        file.save(work)
    assert not list(store.listed())
