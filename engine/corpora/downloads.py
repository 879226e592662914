"""Downloading a corpus: Multi30k (Elliott et al., 2016), or any of OPUS (Tiedemann, 2012)."""

import errno
import hashlib
import html
import os
import re
import urllib.request
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse
from itertools import product
from pathlib import Path
from typing import Annotated
from urllib.error import HTTPError
from urllib.parse import quote, urlencode, urlsplit

from pydantic import BaseModel, BeforeValidator, ValidationError

from engine.corpora.spec import CorpusSpec, Pair
from engine.files.writing import write_file
from engine.system.errors import InputError
from engine.system.progress import Progress, quietly
from engine.text.languages import known_tag, label_fits, parts_of, variety_name
from engine.text.scripts import squeeze

MULTI30K_URL = (
    "https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw"
)
MULTI30K_SHA256 = {
    "train.en.gz": "d79cfa999dd4c51d2cb42499b6796d5a882c3a8a961923c25a898c90f8bbd56f",
    "train.de.gz": "726e39b2fa9eb9ffb6dc763fb35a179f80fae06ffc5d28b6ace5faa883de28a6",
    "val.en.gz": "14f7d25ddd868909a9213e361768460edcacdd6ab9d1e77b92560dc10c10dc28",
    "val.de.gz": "f0cba2f995189cf5770f29a8a9a537a3ad3f51657ad873405082ff6863a5e75a",
    "test_2016_flickr.en.gz": "611d361c6334bc7246101d48097c13cf5c4413c5befc793cc629934359d532d9",
    "test_2016_flickr.de.gz": "9204244e408ccb38d2a55cfcd344df15005fc42a07a6e55ca6c52b6ababb8cc8",
}
OPUS_API = "https://opus.nlpl.eu/opusapi/"
OPUS_INFO = "https://raw.githubusercontent.com/Helsinki-NLP/OPUS/main/corpus"
_MOST_BYTES = 5_000_000


def download_multi30k(folder: Path, progress: Progress = quietly) -> dict[str, CorpusSpec]:
    """English-German, by split: train, val and test_2016_flickr. Files that are already right are kept."""
    folder.mkdir(parents=True, exist_ok=True)
    for done, (name, checksum) in enumerate(MULTI30K_SHA256.items()):
        progress("Downloading Multi30k", done, len(MULTI30K_SHA256))
        path = folder / name
        if path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == checksum:
            continue
        with _fetching(f"Multi30k's {name}"), _open(f"{MULTI30K_URL}/{name}") as reply:
            content = reply.read(_MOST_BYTES)
        if hashlib.sha256(content).hexdigest() != checksum:
            raise InputError(f"Multi30k's {name} arrived cut off or changed: its checksum is wrong. Try again.")
        write_file(path, content, packs=False)
    splits = dict.fromkeys(name.partition(".")[0] for name in MULTI30K_SHA256)
    return {split: CorpusSpec(files=(folder / f"{split}.en.gz", folder / f"{split}.de.gz")) for split in splits}


class OpusCorpus(BaseModel, frozen=True):
    """One corpus's line-aligned files for a pair of languages, as OPUS's API lists them."""

    corpus: str
    version: str
    source: str  # OPUS puts the two in alphabetical order
    target: str
    url: str
    alignment_pairs: Annotated[int | None, BeforeValidator(lambda value: value or None)] = None
    size: Annotated[int, BeforeValidator(lambda value: value or 0)] = 0  # in kilobytes

    @property
    def pair(self) -> str:
        return f"{self.source}-{self.target}"

    @property
    def megabytes(self) -> float:
        return self.size * 1024 / 1e6


class _OpusReply(BaseModel):
    """It has the one list that was asked for."""

    corpora: list[OpusCorpus] = []
    languages: list[str] = []


def list_opus(languages: Pair, progress: Progress = quietly) -> list[OpusCorpus]:
    """The latest version of each corpus that has both languages, the largest first."""
    source, target = map(known_tag, languages)
    codes = _ask_opus(progress, languages="True").languages
    found: dict[str, OpusCorpus] = {}
    for one, other in product(_spellings(source, codes), _spellings(target, codes)):
        if one != other:
            reply = _ask_opus(progress, source=one, target=other, preprocessing="moses", version="latest")
            found = {each.corpus: each for each in reply.corpora} | found
    if not found:
        raise InputError(f"OPUS has no corpus of {variety_name(source)} and {variety_name(target)}.")
    return sorted(found.values(), key=lambda each: (-(each.alignment_pairs or 0), each.corpus))


def _spellings(tag: str, codes: list[str]) -> list[str]:
    """OPUS's codes for a language, the closest first. It matches them exactly, and its corpora don't agree on them.

    Chinese is `zh`, `cmn`, `zh_cn` or `zh_CN`. So a tag with no region also stands for its usual one.
    """
    wanted = parts_of(tag)
    regions: list[str | None] = [wanted.territory] if wanted.territory else [None, wanted.maximize().territory]
    alike = [code for code in codes if label_fits(code, tag) and parts_of(code).territory in regions]
    return sorted(alike, key=lambda code: (regions.index(parts_of(code).territory), code != tag))


def _ask_opus(progress: Progress, **query: str) -> _OpusReply:
    progress("Asking OPUS", 0, 0)
    address = f"{os.environ.get('BEAMSCOPE_OPUS_API', OPUS_API)}?{urlencode(query)}"
    with _fetching("OPUS's list of corpora"), _open(address) as reply:
        content = reply.read(_MOST_BYTES)
    try:
        return _OpusReply.model_validate_json(content)
    except ValidationError as cause:
        raise InputError("OPUS didn't answer with a list of corpora. Try again later.") from cause


def opus_licence(corpus: OpusCorpus, progress: Progress = quietly) -> str:
    """The API has none, so it comes from the corpus's description in OPUS's repository."""
    progress("Asking OPUS", 0, 0)
    address = f"{os.environ.get('BEAMSCOPE_OPUS_INFO', OPUS_INFO)}/{quote(corpus.corpus, safe='')}/info.yaml"
    with suppress(InputError), _fetching("the licence"), _open(address) as reply:
        description = reply.read(_MOST_BYTES).decode(errors="replace")
        stated = re.search(r"^license:[ >|]*(.*(?:\n +.*)*)", description, re.MULTILINE)
        licence = squeeze(html.unescape(re.sub(r"<[^<>]*>|\\n", "", stated[1]))).strip("'\"") if stated else ""
        if licence not in ("", "empty", "unknown"):
            return licence
    return "not stated here; see the README in the download"


def download_opus(corpus: OpusCorpus, languages: Pair, folder: Path, progress: Progress = quietly) -> CorpusSpec:
    """It goes on from where an earlier try ended, and keeps a file that is already there."""
    name = re.sub(r"[^\w.-]", "_", f"{corpus.corpus}-{corpus.version}.{corpus.pair}").lstrip(".")
    path, partial = folder / f"{name}.zip", folder / f"{name}.zip.part"
    folder.mkdir(parents=True, exist_ok=True)
    if not path.is_file():
        _fetch_the_rest(corpus, partial, progress)
        progress(f"Checking {corpus.corpus}", 0, 0)
        if not _is_sound_zip(partial):
            partial.unlink()
            raise InputError(f"{corpus.corpus} arrived damaged: its checksums are wrong. Try again.")
        partial.replace(path)
    source, target = map(known_tag, languages)
    return CorpusSpec(files=(path,), languages=(source, target))


def _fetch_the_rest(corpus: OpusCorpus, partial: Path, progress: Progress) -> None:
    """A connection that is cut is taken up again, for as long as each one brings something."""
    with partial.open("ab") as file, _fetching(corpus.corpus, "A new try goes on from where this one ended."):
        while True:
            had = file.tell()
            try:
                with _open(corpus.url, {"Range": f"bytes={had}-"} if had else {}) as reply:
                    start = had if reply.status == HTTPStatus.PARTIAL_CONTENT else file.truncate(0)
                    file.seek(start)
                    total = start + reply.length if reply.length is not None else 0
                    while block := reply.read1(2**16):
                        file.write(block)
                        progress(f"Downloading {corpus.corpus}", file.tell(), total)
                if file.tell() < total:
                    raise ConnectionError("the connection was cut")
                return
            except (OSError, HTTPException) as error:
                if isinstance(error, HTTPError) and error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                    return  # it is whole already
                if file.tell() <= had or getattr(error, "errno", None) == errno.ENOSPC:
                    raise


def _is_sound_zip(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError):
        return False


def _open(address: str, headers: dict[str, str] | None = None) -> HTTPResponse:
    if urlsplit(address).scheme not in ("http", "https"):
        raise InputError(f"{address} is no web address.")
    return urllib.request.urlopen(urllib.request.Request(address, headers=headers or {}), timeout=30)


@contextmanager
def _fetching(what: str, advice: str = "Check the network.") -> Iterator[None]:
    try:
        yield
    except (OSError, HTTPException) as cause:
        raise InputError(f"Can't download {what} ({cause}). {advice}") from cause
