import bz2
import csv
import gzip
import io
import lzma
import os
import random
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from engine.files import archives
from engine.files import text_files as files
from engine.files.text_files import read_lines, read_text
from engine.files.writing import csv_cell, replacing, write_csv, writing_lines
from engine.system.errors import BeamscopeError, Cancelled, InputError

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes, links and devices")


@pytest.fixture
def write(tmp_path):
    def write(content, name="ข้อความ 1.txt"):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return write


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_byte_order_mark_decides_the_encoding(write, encoding):
    path = write("\ufeffA café.\r\n".encode(encoding))
    assert list(read_lines(path)) == list(read_lines(path, "gbk")) == ["A café."]
    assert read_text(path) == "A café.\n"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("Größe €", "windows-1252"), ("Größe", "latin-1"), ("แมวนอน", "tis-620"), ("你好，世界", "gbk")],
)
def test_other_encodings_need_the_option(write, text, encoding):
    path = write(f"ok\n{text}\n".encode(encoding))
    with pytest.raises(InputError, match=rf"{path.name}.*line 2.*encoding="):
        list(read_lines(path))
    assert list(read_lines(path, encoding)) == ["ok", text]


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("", []),
        ("\n", [""]),
        ("a\n\n  \nb", ["a", "", "  ", "b"]),
        *[(f"Red{mark}car\n", [f"Red{mark}car"]) for mark in "\r\u2028\u2029\x85\v\f\x1c"],
    ],
)
def test_only_line_feeds_end_lines(text, lines):
    assert list(read_lines(io.BytesIO(text.encode()))) == lines


@pytest.mark.parametrize("count", [2, 300_000])
@pytest.mark.parametrize("last", ["", "\r"])
def test_carriage_returns_end_the_lines_of_a_file_with_no_line_feed(write, count, last):
    path = write(("\r".join(["A cat."] * count) + last).encode())
    assert list(read_lines(path)) == read_text(path, limit=10**7).removesuffix("\n").split("\n") == ["A cat."] * count


@pytest.mark.parametrize("seed", range(20))
def test_lines_survive_any_chunk_boundary(write, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(files, "_CHUNK_BYTES", rng.randint(1, 9))
    lines = ["".join(rng.choices("a é🦊ก\r\u2028\t", k=rng.randrange(8))).rstrip("\r") for _ in range(30)]
    text = "\ufeff" + "".join(line + rng.choice(["\n", "\r\n"]) for line in lines)
    content = text.encode(rng.choice(["utf-8", "utf-16-le", "utf-16-be"]))
    path = write(gzip.compress(content), "a.GZ") if seed % 2 else write(content)
    assert list(read_lines(path)) == lines
    assert read_text(path) == "".join(f"{line}\n" for line in lines)


def test_a_line_from_a_pipe_arrives_before_the_pipe_closes():
    read_end, write_end = os.pipe()
    with os.fdopen(read_end, "rb") as reader, os.fdopen(write_end, "wb", buffering=0) as writer:
        writer.write(b"A cat.\n")
        assert next(read_lines(reader)) == "A cat."


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", b"ab\0\0\0", "NUL"),
        ("a.txt", "A cat.".encode("utf-16-le"), "encoding=utf-16le"),
        ("a.txt", "café".encode()[:-1], "encoding="),
    ],
    ids=["binary", "UTF-16 without a mark", "cut character"],
)
def test_unreadable_content_is_named(write, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        list(read_lines(write(content, name)))


def test_wrong_paths_and_encodings_are_named(tmp_path, write):
    with pytest.raises(InputError, match="missing doesn't exist"):
        list(read_lines(tmp_path / "missing"))
    with pytest.raises(InputError, match="is a folder"):
        read_text(tmp_path)
    with pytest.raises(InputError, match="Unknown encoding 'hex'"):
        read_text(write(b"abc"), "hex")


def test_line_and_text_limits_are_exact(write):
    longest = "a" * files.MAX_LINE_CHARS
    assert list(read_lines(write(f"b\n{longest}\n".encode()))) == ["b", longest]
    with pytest.raises(InputError, match="line 2 is longer"):
        list(read_lines(write(f"b\n{longest}a\n".encode())))
    assert read_text(write(b"ab\r\n"), limit=3) == "ab\n"
    with pytest.raises(InputError, match="limit of 3"):
        read_text(write(b"abcd"), limit=3)


PACKERS = pytest.mark.parametrize(("suffix", "packer"), [("gz", gzip), ("bz2", bz2), ("XZ", lzma)])


@PACKERS
def test_packed_files_are_read_to_their_end_also_when_joined(write, suffix, packer):
    path = write(packer.compress("A cat.\nแมว".encode()) + packer.compress(b"\nEnd\n"), f"a.TSV.{suffix}")
    assert list(read_lines(path)) == ["A cat.", "แมว", "End"]
    assert files.unpacked_suffix(path) == ".tsv"


@PACKERS
def test_a_damaged_packed_file_is_named(write, suffix, packer):
    whole = packer.compress("".join(f"{number} cats\n" for number in range(1000)).encode())
    for content in (b"plain text, and quite long", whole[:-12], whole[:40] + bytes(20) + whole[60:]):
        with pytest.raises(InputError, match=f"a.{suffix} is damaged, cut off or not in"):
            list(files.read_chunks(write(content, f"a.{suffix}")))


@PACKERS
def test_unpacking_is_limited(write, monkeypatch, suffix, packer):
    path = write(packer.compress(bytes(2**20)) * 64, f"bomb.{suffix}")
    with pytest.raises(InputError, match="times its size"):
        sum(map(len, files.read_chunks(path)))
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="more than the limit"):
        next(files.read_chunks(path))


def test_a_file_can_be_replaced_while_it_is_read(write):
    path = write(b"a\nb\n")
    with replacing(path) as temporary:
        assert (temporary.parent, temporary.suffix) == (path.resolve().parent, ".txt")
        temporary.write_text("".join(read_lines(path)))
    assert path.read_text() == "ab"
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("failure", "seen"),
    [
        (Cancelled(), Cancelled),
        (KeyboardInterrupt(), KeyboardInterrupt),
        (OSError(28, "Full"), BeamscopeError),
    ],
)
def test_a_failed_write_keeps_the_earlier_file(write, failure, seen):
    path = write(b"earlier")
    with pytest.raises(seen), replacing(path) as temporary:
        temporary.write_text("half")
        raise failure
    assert path.read_text() == "earlier"
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("name", ["missing/out.txt", "."])
def test_an_unwritable_path_fails_before_the_work(tmp_path, name):
    with pytest.raises(BeamscopeError, match=f"Can't write .*{tmp_path.name}"), replacing(tmp_path / name):
        pytest.fail("the work started")


@posix_only
def test_replacing_keeps_modes_and_links(tmp_path, write):
    private = write(b"old")
    link = tmp_path / "link.txt"
    new = tmp_path / "new.txt"
    ordinary_mode = private.stat().st_mode
    private.chmod(0o600)
    link.symlink_to(private)
    for path in (link, new):
        with replacing(path) as temporary:
            temporary.write_text("new")
    assert link.is_symlink() and private.read_text() == "new"
    assert stat.S_IMODE(private.stat().st_mode) == 0o600
    assert new.stat().st_mode == ordinary_mode


@PACKERS
def test_an_output_is_compressed_as_its_name_asks(tmp_path, suffix, packer):
    path = tmp_path / f"a.json.{suffix}"
    with replacing(path) as claimed, replacing(claimed) as temporary:
        assert temporary.suffix == ".json"
        temporary.write_text("whole")
    assert packer.decompress(path.read_bytes()) == b"whole"
    with writing_lines(path) as write_line:
        write_line("แมว")
    assert packer.decompress(path.read_bytes()).decode().splitlines() == ["แมว"]
    with pytest.raises(Cancelled), writing_lines(path) as write_line:
        write_line("half")
        raise Cancelled
    assert (list(read_lines(path)), list(tmp_path.iterdir())) == (["แมว"], [path])


def test_zstandard_is_written_and_read(tmp_path):
    with writing_lines(tmp_path / "a.zst") as write_line:
        write_line("A cat.")
    assert (tmp_path / "a.zst").read_bytes().startswith(bytes.fromhex("28b52ffd"))
    assert list(read_lines(tmp_path / "a.zst")) == ["A cat."]


@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz", "a.XLSX"])
def test_text_is_not_written_under_an_archives_name(tmp_path, name):
    with pytest.raises(BeamscopeError, match="no archives or workbooks"), replacing(tmp_path / name):
        pytest.fail("the work started")


@posix_only
@pytest.mark.parametrize("through_a_link", [False, True])
def test_an_open_file_is_appended_to(tmp_path, write, through_a_link):
    log = write(b"earlier\n")
    with log.open("ab") as file:
        path = Path(f"/dev/fd/{file.fileno()}")
        if through_a_link:
            (tmp_path / "link").symlink_to(path)
            path = tmp_path / "link"
        with replacing(path) as temporary:
            temporary.write_text("whole\n")
        with writing_lines(path) as write_line:
            write_line("line")
            assert log.read_text() == "earlier\nwhole\nline\n"


@posix_only
def test_a_named_pipe_is_written_to_and_stays_one(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_csv(pipe, ["a", "b"], [])
        assert reader.read().decode("utf-8-sig") == "a,b\r\n"
    assert pipe.is_fifo()


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\tx", "\rx", " =1"])
def test_formulas_are_guarded(text):
    assert csv_cell(text) == f"'{text}"


def test_csv_guards_text_but_not_numbers(tmp_path):
    path = tmp_path / "scores.csv"
    write_csv(path, ["text", "score"], [["=1+1", -0.5], ['<b>ก</b>, "x"\ny', 2]])
    assert path.read_bytes().startswith(b"\xef\xbb\xbftext,score\r\n")
    with path.open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file))[1:] == [["'=1+1", "-0.5"], ['<b>ก</b>, "x"\ny', "2"]]


def test_the_next_save_clears_what_a_killed_one_left_but_not_a_running_ones(tmp_path, monkeypatch):
    killed = "import os, sys, pathlib\nfrom engine.files.writing import replacing\n"
    killed += "with replacing(pathlib.Path(sys.argv[1])): os._exit(9)"
    subprocess.run([sys.executable, "-c", killed, tmp_path / "a.txt"], check=False)
    (tmp_path / ".partial-0123456789ab.docx").touch()
    (tmp_path / ".partial-notes").touch()
    assert len(list(tmp_path.iterdir())) == 3
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_ino))
    with replacing(tmp_path / "a.txt") as running:
        running.write_text("a")
        with replacing(tmp_path / "b.txt") as temporary:
            temporary.write_text("b")
    assert sorted(each.name for each in tmp_path.iterdir()) == [".partial-notes", "a.txt", "b.txt"]
    assert {each.stat().st_ino for each in (tmp_path, tmp_path / "a.txt", tmp_path / "b.txt")} <= set(synced)
