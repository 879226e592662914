"""OPUS on the loopback address: its API as Helsinki-NLP/OPUS-API answers, its corpora's descriptions, and zips."""

import io
import json
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

PAIRS = [(f"This is sentence number {number}.", f"Das ist der Satz Nummer {number}.") for number in range(300)]

# The name, the two codes in sorted order, the pairs and the kilobytes. A figure that OPUS lacks is an empty string.
CORPORA = [
    ("Gone", "de", "en", "", ""),
    ("Books", "de", "en", 300, 20),
    ("Europarl", "de", "en", 1_961_119, 209_000),
    ("Tatoeba", "cmn", "en", 300, 20),
    ("TED2020", "en", "zh_cn", 400, 20),
    ("TED2020", "en", "zh_tw", 400, 20),
    ("OpenSubtitles", "en", "zh_CN", 500, 20),
    ("OpenSubtitles", "en", "ze_zh", 500, 20),
    ("OpenSubtitles", "en", "pt_BR", 500, 20),
    ("OpenSubtitles", "en", "pt", 500, 20),
    ("TED2020", "en", "pt_br", 400, 20),
    ("QED", "en", "tl", 400, 20),
]


def _archive(stem, source, target):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for language, lines in zip((source, target), zip(*PAIRS, strict=True), strict=True):
            archive.writestr(f"{stem}.{language}", "\n".join(lines) + "\n")
        for name in ("README", "LICENSE", f"{stem}.xml"):
            archive.writestr(name, "about")
    return content.getvalue()


@contextmanager
def opus_mock(monkeypatch):
    """`sends` limits the bytes of each reply to come, and `starts` lists where each download was asked to begin."""
    state = SimpleNamespace(content=_archive("Books.de-en", "en", "de"), sends=[], starts=[], knows_ranges=True)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            address = urlsplit(self.path)
            if address.path == "/opusapi/":
                self.reply(200, json.dumps(answer(dict(parse_qsl(address.query)))).encode())
            elif address.path == "/corpus/Books/info.yaml":
                self.reply(200, b'name: Books\nlicense: <a href="x">CC BY 2.0 FR</a>\nwebsite: y\n')
            elif address.path == "/OPUS-Tatoeba/v1/moses/cmn-en.txt.zip":
                self.reply(200, _archive("Tatoeba.cmn-en", "en", "cmn"))
            elif address.path == "/OPUS-Books/v1/moses/de-en.txt.zip":
                start = int(self.headers.get("Range", "bytes=0-")[6:-1])
                state.starts.append(start)
                start *= state.knows_ranges
                status = 416 if start >= len(state.content) else 206 if start else 200
                self.reply(status, state.content[start:], state.sends.pop(0) if state.sends else None)
            else:
                self.reply(404, b"")

        def reply(self, status, content, sent=None):
            self.send_response(status)
            self.send_header("Content-Length", len(content))
            self.end_headers()
            self.wfile.write(content[:sent])

        def log_message(self, *_):
            pass

    def answer(query):
        if "languages" in query:
            return {"languages": ["", "sr@latin", *dict.fromkeys(code for each in CORPORA for code in each[1:3])]}
        assert (query["preprocessing"], query["version"]) == ("moses", "latest")
        listed = [
            {"corpus": name, "alignment_pairs": pairs, "size": size, "source": first, "target": second, "version": "v1"}
            | {"url": f"{url}/OPUS-{name}/v1/moses/{first}-{second}.txt.zip", "latest": "True", "documents": ""}
            for name, first, second, pairs, size in CORPORA
            if [first, second] == sorted([query["source"], query["target"]])
        ]
        return {"corpora": listed}

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("BEAMSCOPE_OPUS_API", f"{url}/opusapi/")
        monkeypatch.setenv("BEAMSCOPE_OPUS_INFO", f"{url}/corpus")
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        try:
            yield state
        finally:
            server.shutdown()
            thread.join()
