import gzip
import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from engine.corpora import downloads
from engine.corpora.reading import read_pairs
from engine.corpora.toy_language import RICH, toy_pairs, write_toy_corpus
from engine.system.errors import Cancelled, InputError
from tests.opus_mock import PAIRS, opus_mock


@pytest.fixture
def mirror(monkeypatch):
    """A loopback server with a one-line stand-in for each of Multi30k's files."""
    files = {name: gzip.compress(f"A line of {name}\n".encode()) for name in downloads.MULTI30K_SHA256}
    monkeypatch.setattr(downloads, "MULTI30K_SHA256", {k: hashlib.sha256(v).hexdigest() for k, v in files.items()})
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    lengths = {name: len(content) for name, content in files.items()}
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            name = self.path[1:]
            asked.append(name)
            self.send_response(200 if name in files else 404)
            self.send_header("Content-Length", lengths[name])
            self.end_headers()
            self.wfile.write(files.get(name, b""))

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        monkeypatch.setattr(downloads, "MULTI30K_URL", f"http://127.0.0.1:{server.server_port}")
        yield SimpleNamespace(files=files, asked=asked)
        server.shutdown()
        thread.join()


def test_multi30k_is_downloaded_once_and_only_a_damaged_file_again(mirror, tmp_path):
    splits = downloads.download_multi30k(tmp_path)
    assert list(splits) == ["train", "val", "test_2016_flickr"]
    (tmp_path / "val.de.gz").write_bytes(b"damaged")
    downloads.download_multi30k(tmp_path)
    assert mirror.asked == [*mirror.files, "val.de.gz"]
    assert list(read_pairs(splits["val"])) == [("A line of val.en.gz", "A line of val.de.gz")]


@pytest.mark.parametrize(("fault", "cause"), [("cut", "checksum"), ("changed", "checksum"), ("missing", "404")])
def test_a_bad_download_is_named_and_not_kept(mirror, tmp_path, fault, cause):
    right = mirror.files.pop("train.de.gz")
    if fault != "missing":
        mirror.files["train.de.gz"] = right[:-5] if fault == "cut" else right[::-1]
    with pytest.raises(InputError, match=rf"train\.de\.gz.*{cause}"):
        downloads.download_multi30k(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["train.en.gz"]


def test_the_toy_corpus_has_one_translation_a_source(tmp_path):
    pairs = list(read_pairs(write_toy_corpus(tmp_path)))
    assert pairs == toy_pairs(6000, grammar=RICH)
    assert len(dict(pairs)) == len(set(pairs)) > 5000


@pytest.fixture
def opus(monkeypatch):
    with opus_mock(monkeypatch) as state:
        yield state


def books():
    return downloads.list_opus(("English", "de"))[1]


def test_opus_lists_its_corpora_with_their_sizes_and_licences(opus):
    listed = downloads.list_opus(("en", "de"))
    assert [(each.corpus, each.alignment_pairs, round(each.megabytes)) for each in listed] == [
        ("Europarl", 1_961_119, 214),
        ("Books", 300, 0),
        ("Gone", None, 0),
    ]
    assert downloads.opus_licence(listed[1]) == "CC BY 2.0 FR"
    assert "not stated" in downloads.opus_licence(listed[0])
    with pytest.raises(InputError, match="no corpus of English and Thai"):
        downloads.list_opus(("en", "th"))


@pytest.mark.parametrize(
    ("language", "expected"),
    [
        ("zh", ["OpenSubtitles en-zh_CN", "TED2020 en-zh_cn", "Tatoeba cmn-en"]),
        ("zh-TW", ["TED2020 en-zh_tw"]),
        ("pt", ["OpenSubtitles en-pt", "TED2020 en-pt_br"]),
        ("pt-BR", ["OpenSubtitles en-pt_BR", "TED2020 en-pt_br"]),
        ("tl", ["QED en-tl"]),
    ],
)
def test_a_language_is_found_however_each_corpus_spells_it(opus, language, expected):
    assert [f"{each.corpus} {each.pair}" for each in downloads.list_opus((language, "en"))] == expected


def test_a_download_is_read_under_the_names_that_were_asked_for(opus, tmp_path):
    tatoeba = downloads.list_opus(("en", "zh"))[-1]
    assert list(read_pairs(downloads.download_opus(tatoeba, ("en", "zh"), tmp_path))) == PAIRS


@pytest.mark.parametrize("knows_ranges", [True, False])
def test_a_cut_download_goes_on_and_is_read_in_the_asked_direction(opus, tmp_path, knows_ranges):
    opus.sends, opus.knows_ranges = [5000], knows_ranges
    reports = []
    for _ in range(2):
        spec = downloads.download_opus(books(), ("en", "de"), tmp_path, lambda *report: reports.append(report))
    assert opus.starts == [0, 5000] and list(read_pairs(spec)) == PAIRS
    assert ("Downloading Books", len(opus.content), len(opus.content)) in reports


@pytest.mark.parametrize("whole", [False, True])
def test_a_cancelled_download_resumes(opus, tmp_path, whole):
    def cancel(*_):
        raise Cancelled

    opus.sends = [] if whole else [5000]
    with pytest.raises(Cancelled):
        downloads.download_opus(books(), ("de", "en"), tmp_path, cancel)
    (partial,) = tmp_path.iterdir()
    had = partial.stat().st_size
    assert next(read_pairs(downloads.download_opus(books(), ("de", "en"), tmp_path))) == PAIRS[0][::-1]
    assert opus.starts == [0, had] and had > 0


def test_a_damaged_or_missing_download_is_named_and_fetched_anew(opus, tmp_path):
    opus.sends = [5000, 0]
    with pytest.raises(InputError, match="goes on from where"):
        downloads.download_opus(books(), ("en", "de"), tmp_path)
    (partial,) = tmp_path.iterdir()
    partial.write_bytes(partial.read_bytes()[:4000] + bytes(1000))
    with pytest.raises(InputError, match="damaged"):
        downloads.download_opus(books(), ("en", "de"), tmp_path)
    assert list(read_pairs(downloads.download_opus(books(), ("en", "de"), tmp_path))) == PAIRS
    with pytest.raises(InputError, match=r"Gone.*404"):
        downloads.download_opus(downloads.list_opus(("en", "de"))[2], ("en", "de"), tmp_path)
