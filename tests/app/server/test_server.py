"""The server, on the loopback address, asked as each client's own source asks."""

import http.client
import json
import logging
import re
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace
from urllib.error import HTTPError
from urllib.parse import quote_plus, urlencode, urlsplit

import pytest
from libretranslatepy import LibreTranslateAPI

from app.server.server import MOST_BYTES, Access, Server
from engine import Memory, Translator
from engine.service import batcher as limits
from engine.service.batcher import Batcher, OfferedModel
from engine.service.passages import translate_passages
from engine.service.requests import ModelChoice, Passage
from engine.service.worker import Worker
from engine.system.errors import SettingError
from tests.engine.training.small_runs import ROOT, child_environment

DOG, HUND = "Tom has a dog.", "Tom hat einen Hund."
LIBRE = {"q": DOG, "source": "en", "target": "de"}


@pytest.fixture(scope="module")
def starter():
    return Translator()


@contextmanager
def serving(translator, before_batch=lambda passages: None, **access):
    def handle(job):
        before_batch(job.request.passages)
        return translate_passages(translator, job.request.passages, job.progress)

    worker = Worker(handle)
    server = Server(
        Batcher(worker, lambda: [OfferedModel(translator.card, ModelChoice(("starter",)))]), Access(0, **access)
    )
    server.start()
    yield server.url
    server.stop()
    worker.close(5)


@pytest.fixture(scope="module")
def url(starter):
    with serving(starter) as address:
        yield address


def ask(url, path, body=None, **headers):
    """The status, the reply and its headers. A `body` that isn't bytes goes as JSON."""
    connection = http.client.HTTPConnection("127.0.0.1", urlsplit(url).port, timeout=60)
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    if body is not None:
        headers.setdefault("Content-Type", "application/json")
        body = body if isinstance(body, bytes) else json.dumps(body)
    connection.request("GET" if body is None else "POST", path, body, headers)
    reply = connection.getresponse()
    text = reply.read().decode()
    connection.close()
    return reply.status, json.loads(text) if "json" in reply.getheader("content-type", "") else text, reply.headers


def test_libretranslates_own_client(url):
    client = LibreTranslateAPI(url)
    assert client.translate(DOG, "en", "de") == client.translate(DOG, "en-GB", "de-AT") == HUND
    assert client.translate("Tom has a dog", "auto", "de").startswith("Tom hat einen Hund")
    assert client.detect("Ich habe heute keine Zeit für dich.")[0]["language"] == "de"
    assert client.languages() == [
        {"code": "en", "name": "English", "targets": ["de"]},
        {"code": "de", "name": "German", "targets": []},
    ]
    french = "Je n'ai pas le temps de te parler aujourd'hui, mon ami."
    for arguments in [(DOG, "en", "fr"), (HUND, "de", "en"), (french, "auto", "de"), (DOG, "en", "nonsense")]:
        with pytest.raises(HTTPError) as refusal:
            client.translate(*arguments)
        assert refusal.value.code == 400 and "No open model" in json.load(refusal.value)["error"]


def test_weblates_list_keeps_each_text_apart(url, starter):
    texts = ["```\nan open fence", DOG, "", "We eat.\n\nYou sing.", "%s has a dog."]
    reply = ask(url, "/translate", LIBRE | {"q": texts, "api_key": ""})[1]
    assert reply == {"translatedText": [starter.translate(text).text for text in texts]}
    assert reply["translatedText"][1] == HUND


@pytest.mark.parametrize(
    ("sent", "wanted"),
    [
        ("[X0X] has a dog.", "[X0X] hat einen Hund."),  # Weblate
        ("Tom is [X7X]tired[X15X].", "Tom ist [X7X]müde[X15X]."),
        ("- Where is Tom?<br />- He is tired.", "- Wo ist Tom?<br />- Er ist müde."),  # Subtitle Edit
        ("<i>Tom has<br />a dog.</i>", "<i>Tom hat<br />einen Hund.</i>"),
        ("Tom<br />has a<br />dog.", "Tom<br />hat einen<br />Hund."),
        ("{\\an8}I am tired.", "{\\an8}Ich bin müde."),
        ("We eat.\\nTom has a dog.", "Wir essen.\\nTom hat einen Hund."),
        ("\x1b[1mWe eat.\x1b[0m", "\x1b[1mWir essen.\x1b[0m"),
        ("Tom has a <f0>dog</f0><x1/>.", "Tom hat einen <f0>Hund</f0><x1/>."),  # OmegaT
    ],
)
def test_each_clients_own_codes_come_through(url, sent, wanted):
    assert ask(url, "/translate", LIBRE | {"q": sent})[1] == {"translatedText": wanted}


def test_the_rest_of_libretranslate(url):
    german = "Ich habe heute leider keine Zeit für dich, mein Freund."
    reply = ask(url, "/translate", {"q": [german], "source": "auto", "target": "de", "alternatives": 3})[1]
    assert (reply["translatedText"], reply["alternatives"]) == ([german], [[]])
    assert reply["detectedLanguage"] == ask(url, "/detect", {"q": [german]})[1]
    unescaped = b'{"q": "We eat.\tWe eat.", "source": "en", "target": "de"}'  # as Subtitle Edit sends a tab
    assert ask(url, "/translate", unescaped)[1] == {"translatedText": "Wir essen.\tWir essen."}


def test_a_form_is_read_as_utf_8_or_refused(url):
    def form(text):
        kind = {"Content-Type": "application/x-www-form-urlencoded"}
        return ask(url, "/translate", b"source=en&target=de&q=" + text, **kind)[:2]

    wanted = 200, {"translatedText": "Tom hat `ü`."}
    assert form(b"Tom+has+`%C3%BC`.") == form("Tom has `ü`.".encode()) == wanted
    assert form(b"J%FCrgen") == form(b"J\xfcrgen") == (400, {"error": "The request is not in UTF-8."})
    parts = [f'--b\r\nContent-Disposition: form-data; name="{name}"\r\n\r\n{LIBRE[name]}\r\n' for name in LIBRE]
    kind = {"Content-Type": "multipart/form-data; boundary=b"}
    assert ask(url, "/translate", "".join([*parts, "--b--"]).encode(), **kind)[1] == {"translatedText": HUND}


def test_a_script_that_the_model_lacks_is_refused(starter):
    chinese = starter.card.model_copy(update={"prompts": {"zho_Hans": "", "por_BR": ""}})
    offer = OfferedModel(chinese, ModelChoice(("chinese",)))
    assert offer.between("en", "zh").language == offer.between("en", "zh-CN").language == "zho_Hans"
    assert offer.between("en", "zh-TW") is offer.between("en", "zh-Hant") is None
    with serving(SimpleNamespace(card=chinese)) as url:
        pairs = ask(url, "/listPairs")[1]["responseData"]
    assert [pair["targetLanguage"] for pair in pairs] == ["zh_Hans", "pt_BR"]


def test_html_keeps_its_markup(url):
    page = '<meta charset="latin-1"><p title="">Tom is <b>tired</b>.</p><script>the(dog < 1)</script>'
    assert ask(url, "/translate", LIBRE | {"q": page, "format": "html"})[1] == {
        "translatedText": '<meta charset="latin-1"><p title="">Tom ist <b>müde</b>.</p><script>the(dog < 1)</script>'
    }


def test_one_bad_page_fails_no_other_passage(starter):
    passages = [Passage(DOG), Passage("<b>" * 5000 + DOG, is_html=True), Passage(DOG, is_html=True)]
    first, refusal, last = translate_passages(starter, passages, lambda *_: None)
    assert first.text == last.text == HUND and isinstance(refusal, Exception)


def test_a_text_that_breaks_the_engine_fails_alone_and_is_told_to_no_one(starter, monkeypatch, caplog):
    preprocess = starter.preprocess
    monkeypatch.setattr(starter, "preprocess", lambda text, on_step: preprocess({DOG: DOG}[text], on_step))
    first, failure = translate_passages(starter, [Passage(DOG), Passage("A secret.")], lambda *_: None)
    assert first.text == HUND and "KeyError" in str(failure) and "secret" not in str(failure) + caplog.text


def test_omegat(url):
    def omegat(text, pair):
        return ask(url, f"/translate?q={quote_plus(text)}&markUnknown=no&langpair={pair}&key=")[:2]

    assert omegat("Tom has a <g0>dog</g0>.", "en_US|de") == (
        200,
        {
            "responseData": {"translatedText": "Tom hat einen <g0>Hund</g0>."},
            "responseDetails": None,
            "responseStatus": 200,
        },
    )
    status, refusal = omegat(DOG, "eng|fra")
    assert status == refusal["code"] == refusal["responseStatus"] == 400 and "fra" in refusal["explanation"]


@pytest.mark.parametrize("service", ["MtRestService/TranslateJson", "MTRestService/translatejson"])
def test_memoq_can_put_its_tags_back(url, service):
    query = f'tokenCode=0&input={quote_plus(DOG + " We eat.")}&srcLangCode=eng-GB&trgLangCode=ger&modelTag=""'
    reply = ask(url, f"/{service}?{query}")[1]
    sources, targets = reply["SegmentedSourceSentence"], reply["SegmentedTranslation"]
    assert reply["translation"] == "".join(targets).replace("▁", " ") == HUND + " Wir essen."
    for source, target in [("▁dog", "▁Hund"), ("▁eat", "▁essen")]:
        assert reply["SegmentedAlignmentSourceToTarget"][str(sources.index(source))] == [targets.index(target)]


def test_the_rest_of_opus_cat(url):
    query = urlencode({"input": DOG, "srcLangCode": "en", "trgLangCode": "de"})
    assert ask(url, "/MtRestService/ListSupportedLanguagePairs?tokenCode=0")[1] == ["en-de"]
    assert ask(url, f"/MtRestService/Translate?{query}")[1] == HUND
    assert ask(url, f"/MtRestService/TranslatePost?{query}", {})[1] == {"translation": HUND}
    assert ask(url, f"/MtRestService/PreOrderBatch?{query}", [DOG])[0] == 200
    assert ask(url, f"/MtRestService/TranslateJson?{query[:-2]}fi")[0] == 400
    for target, said in [("de", "is open"), ("fi", "No open model")]:  # Trados parses it as JSON
        status, reply, headers = ask(url, f"/MtRestService/CheckModelStatus?srcLangCode=en&trgLangCode={target}")
        assert status == 200 and said in reply and headers["content-type"] == "application/json; charset=utf-8"
    empty = ask(url, "/MtRestService/TranslateJson?srcLangCode=en&trgLangCode=de")[1]
    assert empty["translation"] == "" and empty["SegmentedAlignmentSourceToTarget"] == {"0": [0]}


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"{", 400),
        (b"\xff", 400),
        (b"[" * 100_000, 400),
        (b'{"q": "\\ud800", "source": "en", "target": "de"}', 400),
        (LIBRE | {"q": 3}, 400),
        (LIBRE | {"q": [DOG, None]}, 400),
        (LIBRE | {"format": "pdf"}, 400),
        ({"q": DOG}, 400),
        (LIBRE | {"q": "a" * (limits.MOST_CHARACTERS + 1)}, 413),
        (LIBRE | {"q": ["a"] * (limits.MOST_WAITING + 1)}, 413),
        (b" " * (MOST_BYTES + 1), 413),
    ],
)
def test_a_bad_request_is_refused_in_words(url, body, status):
    got, reply, _ = ask(url, "/translate", body)
    assert got == status and reply["error"]


def test_a_request_that_is_cut_off_leaves_no_trace(url, caplog):
    caplog.set_level(logging.DEBUG)
    with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as connection:
        connection.sendall(b"POST /translate HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n")
        connection.sendall(b'Content-Length: 99\r\n\r\n{"q": "Tom')
    assert ask(url, "/translate?langpair=en|de&q=Tom")[0] == 200
    assert "Tom" not in caplog.text and not [record for record in caplog.records if record.levelno > logging.INFO]


def test_a_web_page_is_refused_unless_it_was_allowed(url, starter):
    page = "https://example.org"
    assert ask(url, "/languages", Host="example.org:8500")[0] == 403
    assert ask(url, "/languages", Host="127.0.0.1.example.org")[0] == 403
    assert ask(url, "/languages", Host="[::1]:8500")[0] == 200
    assert ask(url, "/translate", LIBRE, Origin=page)[0] == ask(url, "/translate", LIBRE, Origin="null")[0] == 403
    assert ask(url, "/languages", Sec_Fetch_Site="cross-site")[0] == 403
    with serving(starter, origins=(page,)) as other:
        status, _, headers = ask(other, "/translate", LIBRE, Origin=page, Sec_Fetch_Site="cross-site")
        assert (status, headers["access-control-allow-origin"]) == (200, page)
        assert ask(other, "/translate", LIBRE, Origin=page + ".test")[0] == 403


def test_another_address_needs_a_key_which_each_protocol_can_bring(starter):
    with pytest.raises(SettingError, match="needs a key"):
        Access(0, "0.0.0.0")
    with serving(starter, key="sesam") as url:
        assert LibreTranslateAPI(url, "sesam").translate(DOG, "en", "de") == HUND
        assert (ask(url, "/languages")[0], ask(url, "/translate", LIBRE)[0]) == (200, 403)  # as Weblate expects
        for path in ("/translate?q=a&langpair=en|de&key=", "/MtRestService/ListSupportedLanguagePairs?tokenCode="):
            assert [ask(url, path + key)[0] for key in ("sesam", "", "s%C3%A9sam")] == [200, 403, 403]


def test_requests_that_wait_share_a_batch_and_a_full_queue_refuses_at_once(starter, monkeypatch):
    texts = [f"Tom has {number} dogs." for number in range(2, 8)]
    alone = [starter.translate(text).text for text in texts]
    starter.model.clear()
    monkeypatch.setattr(limits, "MOST_WAITING", len(texts))
    sizes, gate = [], threading.Event()

    def hold(passages):
        sizes.append(len(passages))
        gate.wait(60)

    def client(text):
        status, reply, _ = ask(url, "/translate", LIBRE | {"q": text})
        if status == 429:  # so all the others are waiting
            gate.set()
        return reply.get("translatedText", status)

    with serving(starter, hold) as url, ThreadPoolExecutor(7) as pool:
        replies = list(pool.map(client, [*texts, texts[0]]))
    assert replies.count(429) == 1 and len(sizes) <= 2 and sum(sizes) == len(texts)
    assert all(reply in (own, 429) for reply, own in zip(replies, [*alone, alone[0]], strict=True))


def test_what_a_client_gave_up_on_is_not_translated(starter):
    seen, begun, gate = [], threading.Event(), threading.Event()

    def hold(passages):
        seen.extend(each.text for each in passages)
        begun.set()
        gate.wait(60)

    with serving(starter, hold) as url, ThreadPoolExecutor(1) as pool:
        first = pool.submit(ask, url, "/translate", LIBRE)
        begun.wait(60)
        with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as connection:
            connection.sendall(b"GET /translate?langpair=en|de&q=Gone HTTP/1.1\r\nHost: localhost\r\n\r\n")
            ask(url, "/languages")  # by now the server has read it
        ask(url, "/languages")  # and has seen it leave
        gate.set()
        assert first.result()[0] == ask(url, "/translate", LIBRE | {"q": "We eat."})[0] == 200
    assert seen == [DOG, "We eat."]


@pytest.mark.skipif(sys.platform == "win32", reason="it sends SIGINT")
def test_the_command_uses_a_glossary_and_only_reads_a_memory(tmp_path):
    (tmp_path / "terms.tsv").write_text("dog\tKöter\n", encoding="utf-8")
    memory = Memory(tmp_path / "client.db")
    memory.add("We eat.", "Mahlzeit!", ("en", "de"))
    command = [sys.executable, ROOT / "main.py", "serve", "--port=0", "--glossary=terms.tsv", "--memory=client.db"]
    with subprocess.Popen(command, cwd=tmp_path, env=child_environment(), stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(found[0] for line in process.stderr if (found := re.search(r"http://localhost:\d+", line)))
            reply = ask(url, "/translate", LIBRE | {"q": [DOG, "We eat."]})[1]
        finally:
            process.send_signal(signal.SIGINT)
        assert process.stderr.read() == "" and process.wait() == 0
    assert reply["translatedText"] == ["Tom hat einen Köter.", "Mahlzeit!"]
    assert memory.count(("en", "de")) == 1
