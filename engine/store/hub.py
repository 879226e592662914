"""Models on the Hugging Face hub. What was downloaded once is found again without a network."""

import hashlib
import os
import re
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from http import HTTPStatus
from pathlib import Path

import huggingface_hub as hub
from filelock import FileLock, Timeout
from huggingface_hub import constants, errors, utils

from engine.models.huggingface import CONFIG_FILE, GENERATION_SETTINGS, TOKENIZER_SETTINGS
from engine.store.capacity import Size, require_disk, require_fit, this_computer
from engine.store.huggingface_folder import (
    WEIGHTS_FILES,
    hub_name_of,
    importer_for,
    importers,
    read_huggingface_card,
    stored_bits,
    weight_files,
)
from engine.system.errors import BeamscopeError, Cancelled, ModelError, Unavailable
from engine.system.progress import Progress

_FETCHED_HERE = ".beamscope"  # marks a revision that was the main one when it was downloaded
_CHUNK_BYTES = 1 << 16
_TICK_SECONDS = 0.2  # between two reports while waiting, at each of which the user may cancel
_PAUSES = (1, 2, 4, 8, 15)  # seconds before each further try. They start again once more bytes have arrived
_LONGEST_PAUSE = 600


class _NoBar(utils.tqdm):
    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        """The hub's client would draw on standard error."""


def is_hub_name(name: str) -> bool:
    try:
        utils.validate_repo_id(name)
    except errors.HFValidationError:
        return False
    return True


def cached_folder(name: str) -> Path | None:
    """The main revision or, if another program has since fetched only a part of a newer one, the one fetched here."""
    config = hub.try_to_load_from_cache(name, CONFIG_FILE)
    main = [Path(config).parent] if isinstance(config, str) else []
    marks = sorted(_home_of(name).glob(f"snapshots/*/{_FETCHED_HERE}"), key=lambda mark: -mark.stat().st_mtime)
    return next(filter(_is_whole, (*main, *(mark.parent for mark in marks))), None)


def _is_whole(folder: Path) -> bool:
    """Weights come last in a download, so a folder that has them has the rest."""
    weights = weight_files(folder)
    has_weights = bool(weights) and all(map(Path.exists, weights))
    has_vocabulary = any((folder / file).exists() for importer in importers() for file in importer.vocabulary_files)
    return has_weights and has_vocabulary


def cached_names() -> list[str]:
    folders = sorted(Path(constants.HF_HUB_CACHE).glob("models--*"))
    return list(map(hub_name_of, folders))


def download(name: str, progress: Progress) -> Path:
    try:
        return _Download(name, progress).run()
    except (BeamscopeError, Cancelled):
        raise
    except Exception as cause:  # the HTTP client's errors share no base class with OSError
        raise _explained(name, cause) from cause


def _explained(name: str, cause: Exception) -> ModelError:
    if isinstance(cause, OSError) and cause.filename:
        return ModelError(f"Can't save {name} to {cause.filename}: {cause.strerror}.")
    refusal = _refusal(cause)
    if refusal is None:
        return Unavailable(
            f"{name} is not on this computer, and downloading it from the Hugging Face hub failed ({cause}). "
            "Check the name, the network and the free disk space."
        )
    status = refusal.response.status_code
    # A token that the hub accepts gets 403 or 404 instead.
    if status == HTTPStatus.UNAUTHORIZED and "authorization" in refusal.response.request.headers:
        cure = "Replace or unset HF_TOKEN" if os.environ.get("HF_TOKEN") else "Run `hf auth login` or `hf auth logout`"
        return Unavailable(
            f"The Hugging Face hub refused your access token, which has expired or was revoked. {cure}, "
            f"and download {name} again."
        )
    if isinstance(refusal, errors.GatedRepoError):
        return Unavailable(
            f"{name} is gated: its owner decides who may download it. Ask for access at {constants.ENDPOINT}/{name}, "
            "then sign in with `hf auth login` or set HF_TOKEN, and try again."
        )
    if _is_passing(status):
        return Unavailable(f"The Hugging Face hub is too busy to send {name} (HTTP {status}). Try again later.")
    reason = "has no public model of that name" if status in (401, 404) else f"refused it (HTTP {status})"
    return Unavailable(f"{name} is not a folder here, and the Hugging Face hub {reason}.")


def _refusal(error: BaseException | None) -> errors.HfHubHTTPError | None:
    """The hub's answer behind `error`. None if it gave none."""
    return error if error is None or isinstance(error, errors.HfHubHTTPError) else _refusal(error.__cause__)


def _is_passing(status: int) -> bool:
    return status in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.REQUEST_TIMEOUT) or status >= 500


class _Download:
    """Goes on after a cut connection, and waits out a busy hub."""

    def __init__(self, name: str, progress: Progress) -> None:
        self._name = name
        self._progress = progress
        self._is_reached = False  # with no network at all, there is nothing to wait for
        self._files: list[_File] = []

    def run(self) -> Path:
        failures = furthest = 0
        while True:
            try:
                return self._try()
            except (BeamscopeError, Cancelled):
                raise
            except Exception as error:
                received = sum(file.received for file in self._files)
                failures = 0 if received > furthest else failures + 1
                furthest = max(furthest, received)
                pause = self._pause_after(error, failures)
                if pause is None:
                    raise
            for _ in range(round(pause / _TICK_SECONDS)):
                self._report("Waiting for the hub to go on with")
                time.sleep(_TICK_SECONDS)

    def _pause_after(self, error: Exception, failures: int) -> float | None:
        """None where another try wouldn't help."""
        if failures >= len(_PAUSES) or getattr(error, "filename", None):
            return None
        refusal = _refusal(error)
        if refusal is None:
            return _PAUSES[failures] if self._is_reached else None
        headers = refusal.response.headers
        asked = re.search(r"^\d+$|(?<=\bt=)\d+", headers.get("Retry-After") or headers.get("RateLimit", ""))
        pause = max(int(asked[0]) if asked else 0, _PAUSES[failures])
        return pause if _is_passing(refusal.response.status_code) and pause <= _LONGEST_PAUSE else None

    def _try(self) -> Path:
        name = self._name
        self._report()
        offered = [file.rfilename for file in hub.model_info(name, timeout=20).siblings or []]
        self._is_reached = True
        if CONFIG_FILE not in offered:
            raise ModelError(f"{name} has no {CONFIG_FILE}, so it isn't a model that Beamscope can open.")
        folder = Path(str(hub.hf_hub_download(name, CONFIG_FILE, tqdm_class=_NoBar))).parent
        importer = importer_for(folder, name)
        wanted = dict.fromkeys(("README.md", TOKENIZER_SETTINGS, GENERATION_SETTINGS, *importer.vocabulary_files))
        weights = [_File.of(name, file, folder) for file in _weights_among(offered, name, folder)]
        require_fit(name, Size(sum(each.size for each in weights) / 1e6, stored_bits(folder)), this_computer())
        small_files = [_File.of(name, file, folder) for file in wanted if file in offered]
        self._files = [*small_files, *weights]
        require_disk(name, sum(each.size - each.received for each in self._files) / 1e6, folder)
        for file in small_files:
            file.fetch(self._report)
        read_huggingface_card(folder, name)  # refuses a config that can't be used before the weights are fetched
        for file in weights:
            file.fetch(self._report)
        self._report()
        (folder / _FETCHED_HERE).touch()
        return folder

    def _report(self, doing: str = "Downloading") -> None:
        files = self._files
        self._progress(f"{doing} {self._name}", sum(file.received for file in files), sum(file.size for file in files))


def _weights_among(files: list[str], name: str, folder: Path) -> list[str]:
    """Those that will be loaded. A model may also offer them in other precisions, or both whole and in shards."""
    for whole in WEIGHTS_FILES:
        if whole in files:
            return [whole]
        if (index := f"{whole}.index.json") in files:
            hub.hf_hub_download(name, index, revision=folder.name, tqdm_class=_NoBar)
            return [shard.name for shard in weight_files(folder)]
    raise ModelError(f"{name} has no weights that Beamscope reads: no {', no '.join(WEIGHTS_FILES)}, and no shards.")


def stored_megabytes(name: str) -> float:
    """All that the cache holds of a model: any other revisions, and files that other programs fetched, too."""
    files = {path.resolve() for path in _home_of(name).rglob("*")}
    return sum(file.stat().st_size for file in files if file.is_file()) / 1e6


def delete(name: str) -> None:
    cache = hub.scan_cache_dir(constants.HF_HUB_CACHE)
    for repo in cache.repos:
        if repo.repo_path == _home_of(name).resolve():
            commits = (revision.commit_hash for revision in repo.revisions)
            # This model alone, since a copy under another name has the same commits.
            replace(cache, repos=frozenset([repo])).delete_revisions(*commits).execute()
    if _home_of(name).exists():  # the scan passes over a model that has a broken link
        shutil.rmtree(_home_of(name))


def _home_of(name: str) -> Path:
    return Path(constants.HF_HUB_CACHE, f"models--{name.replace('/', '--')}")


@dataclass(frozen=True)
class _File:
    """The hub's own client starts a cancelled or cut download all over. This one goes on."""

    url: str  # names the commit, so that two parts are always of one file
    path: Path
    size: int
    etag: str = ""

    @classmethod
    def of(cls, name: str, file: str, snapshot: Path) -> "_File":
        """`snapshot` is the model's folder in the hub's cache, which is named after its commit."""
        url = hub.hf_hub_url(name, file, revision=snapshot.name)
        path = snapshot / file
        if path.exists():
            return cls(url, path, path.stat().st_size)
        stated = hub.get_hf_file_metadata(url)
        return cls(url, path, stated.size or 0, stated.etag or "")

    @property
    def received(self) -> int:
        for path in (self._part, self.path):
            with suppress(FileNotFoundError):
                return path.stat().st_size
        return 0

    @property
    def _part(self) -> Path:
        return self.path.with_name(f".{self.path.name}.part")

    def fetch(self, report: Callable[[], None]) -> None:
        """`report` may raise. What has arrived is then kept."""
        lock = FileLock(self.path.with_name(".download.lock"))
        while not self.path.exists():
            report()
            with suppress(Timeout), lock.acquire(_TICK_SECONDS):  # another download of it may be under way
                if not self.path.exists():
                    self._fetch_checked(report)

    def _fetch_checked(self, report: Callable[[], None]) -> None:
        for _ in range(2):
            if not self._part.exists() or self.received != self.size:
                self._fetch_rest(report)
            if self._is_intact(report):
                self._part.replace(self.path)
                return
            self._part.unlink()
        raise ModelError(f"{self.path.name} arrived twice with another hash than the hub states. Check the proxy.")

    def _fetch_rest(self, report: Callable[[], None]) -> None:
        headers = utils.build_hf_headers() | {"Accept-Encoding": "identity"}
        if 0 < self.received < self.size:
            headers["Range"] = f"bytes={self.received}-"
        request = hub.get_session().stream(
            "GET", self.url, headers=headers, follow_redirects=True, timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT
        )
        with request as response:
            utils.hf_raise_for_status(response)
            with self._part.open("ab" if response.status_code == HTTPStatus.PARTIAL_CONTENT else "wb") as part:
                for chunk in response.iter_bytes(_CHUNK_BYTES):
                    part.write(chunk)
                    report()
        if self.received != self.size:
            raise ConnectionError(f"{self.received:,} of {self.size:,} bytes arrived")

    def _is_intact(self, report: Callable[[], None]) -> bool:
        """The ETag is a large file's SHA-256, or a small one's id in git. A mirror's may be neither."""
        digest = hashlib.sha1(b"blob %d\0" % self.size) if len(self.etag) == 40 else hashlib.sha256()
        with self._part.open("rb+") as part:
            os.fsync(part.fileno())  # or a power cut could damage it after this check
            while chunk := part.read(_CHUNK_BYTES << 6):
                digest.update(chunk)
                report()
        return digest.hexdigest() == self.etag or not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", self.etag)
