"""Input far past a limit is refused before it can use up memory or time: each runs under a cap on both."""

import gzip
import subprocess
import sys

import pytest

resource = pytest.importorskip("resource")
MEGABYTE = 1 << 20
LAUGHS = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10 if n else "ha"}">' for n in range(12))


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (500 * MEGABYTE,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


def bomb(start, unit):
    """Two gigabytes, unpacked: gzip reads joined members as one file."""
    return gzip.compress(start) + gzip.compress(unit * (MEGABYTE // len(unit))) * 2000


CASES = {
    "line.txt.gz": (("translate", "-i"), lambda: bomb(b"", b"red "), "1,000,000"),
    "lines.tsv.gz": (("corpus",), lambda: bomb(b"", b"a" * 100_000 + b"\tb\n"), "unpack"),
    "cell.csv.gz": (("corpus",), lambda: bomb(b'en,de\na,"', b"never closed\n"), "quot"),
    "unit.tmx.gz": (("corpus",), lambda: bomb(b'<tmx><body><tu><tuv xml:lang="en"><seg>', b"red\n"), "4,000,000"),
    "laughs.tmx": (("corpus",), lambda: f"<!DOCTYPE tmx [{LAUGHS}]><tmx>&e11;</tmx>".encode(), "entit"),
}


@pytest.mark.parametrize("name", CASES)
def test_refused_within_the_caps(name, tmp_path):
    command, content, cause = CASES[name]
    (path := tmp_path / name).write_bytes(content())
    done = subprocess.run(
        [sys.executable, "-m", "main", *command, path], preexec_fn=cap, capture_output=True, text=True
    )
    assert done.returncode == 1 and not done.stdout
    assert name in done.stderr and cause in done.stderr and "Traceback" not in done.stderr
