"""Downloads, from a stand-in for the hub on this computer."""

import hashlib
import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from huggingface_hub import constants, hf_api, hf_hub_download
from huggingface_hub.utils.sha import git_hash

from engine import export
from engine.store import hub as store
from engine.store.loading import load_model
from engine.store.locate import describe, find_local, installed, locate
from engine.system.errors import Cancelled, ModelError, Unavailable

NAME = "someone/tiny"
COMMIT = "1" * 40
WEIGHTS = "model.safetensors"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        file = self.path.split("?")[0].rpartition("/")[2]
        hub.requests.append((self.command, file))
        if refusals := hub.refusals.get((self.command, file)):
            return self.refuse(*refusals.pop())
        if "Authorization" in self.headers:
            return self.refuse(401, {"X-Error-Message": 'User Access Token "mine" is expired'})
        if self.path.startswith(f"/api/models/{NAME}"):
            siblings = [{"rfilename": name} for name in hub.files]
            body = json.dumps({"id": NAME, "sha": COMMIT, "siblings": siblings}).encode()
        elif hub.gate:  # the hub lists a gated model's files, and refuses each
            return self.refuse(hub.gate, {"X-Error-Code": "GatedRepo"})
        elif self.path.startswith(f"/{NAME}/resolve/") and file in hub.files:
            body = hub.files[file]
        else:
            return self.send_error(404)
        start = int(self.headers.get("Range", "0").removeprefix("bytes=").strip("-")) if hub.takes_ranges else 0
        if (self.command, file) == ("GET", WEIGHTS):
            hub.starts.append(start)
        self.send_response(206 if start else 200)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", f'"{hashlib.sha256(body).hexdigest() if file == WEIGHTS else git_hash(body)}"')
        self.send_header("Content-Length", str(len(body) - start))
        self.end_headers()
        if self.command == "GET":
            end = hub.cuts.pop(0) if file == WEIGHTS and hub.cuts else None
            with suppress(ConnectionError):
                self.wfile.write((body[::-1] if file == hub.garbled else body)[start:end])
        return None

    def refuse(self, status, headers):
        self.send_response(status)
        for header in (headers | {"Content-Length": "0"}).items():
            self.send_header(*header)
        self.end_headers()

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tiny_model, tmp_path, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.files = {path.name: path.read_bytes() for path in export(tiny_model, tmp_path / "served").iterdir()}
    server.requests = []
    server.cuts = []  # where each of the next transfers of the weights ends
    server.garbled = None
    server.refusals = {}
    server.pauses = []
    server.gate = None
    server.takes_ranges = True
    server.starts = []
    address = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setattr(constants, "ENDPOINT", address)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}")
    monkeypatch.setattr(hf_api.api, "endpoint", address)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr("engine.store.hub._CHUNK_BYTES", 1 << 12)
    monkeypatch.setattr("time.sleep", server.pauses.append)
    thread = threading.Thread(target=server.serve_forever, args=(0.01,))
    thread.start()
    yield server
    stop(server)
    thread.join()


def stop(server):
    server.shutdown()
    server.server_close()


def test_a_download_reports_progress_and_then_works_offline(hub):
    reports = []
    hub.files |= dict.fromkeys(["pytorch_model.bin", "modeling.py"], b"not wanted")
    assert load_model(NAME, lambda *report: reports.append(report)).card.name == NAME
    (size,) = {total for _, _, total in reports if total}
    received = [done for _, done, total in reports if total]
    assert len(received) > 2 and received == sorted(received) and received[-1] == size > len(hub.files[WEIGHTS])
    assert not {"pytorch_model.bin", "modeling.py"} & {file for _, file in hub.requests}
    stop(hub)
    assert load_model(NAME).card.name == NAME
    assert [each.model for each in installed()] == ["starter", NAME]


def cancel_halfway(_, done, total):
    if done > 0.8 * total > 0:
        raise Cancelled


@pytest.mark.parametrize("takes_ranges", [True, False])
def test_a_cancelled_download_is_no_model_and_goes_on_where_it_stopped(hub, takes_ranges):
    hub.takes_ranges = takes_ranges
    with pytest.raises(Cancelled):
        load_model(NAME, cancel_halfway)
    assert find_local(NAME) is None
    assert load_model(NAME).card.name == NAME
    assert (find_local(NAME) / WEIGHTS).read_bytes() == hub.files[WEIGHTS]
    assert [start > 0 for start in hub.starts] == [False, takes_ranges]


def test_a_cut_download_is_no_model_and_goes_on_where_it_stopped(hub):
    hub.cuts = [20_000] * 20
    with pytest.raises(Unavailable, match="network"):
        load_model(NAME)
    assert find_local(NAME) is None
    hub.cuts = []
    assert load_model(NAME).card.name == NAME
    assert (find_local(NAME) / WEIGHTS).read_bytes() == hub.files[WEIGHTS]
    assert hub.starts[-1] > 0


def test_a_download_goes_on_by_itself_for_as_long_as_it_gains(hub):
    hub.cuts = list(range(8192, 90_000, 8192))
    expected = [0, *hub.cuts]
    assert (locate(NAME) / WEIGHTS).read_bytes() == hub.files[WEIGHTS]
    assert hub.starts == expected


@pytest.mark.parametrize("asked", [("GET", "tiny"), ("HEAD", WEIGHTS), ("GET", WEIGHTS)])
@pytest.mark.parametrize("refusal", [(429, {"Retry-After": "40"}), (503, {"RateLimit": '"api";r=0;t=40'})])
def test_a_busy_hub_is_waited_out(hub, asked, refusal):
    hub.refusals[asked] = [refusal] * 2
    assert (locate(NAME) / WEIGHTS).read_bytes() == hub.files[WEIGHTS]
    assert sum(hub.pauses) == pytest.approx(80, abs=1)


def test_the_wait_for_a_busy_hub_ends_and_can_be_cancelled(hub):
    def cancel_waiting(*_):
        if len(hub.pauses) > 3:
            raise Cancelled

    hub.refusals["GET", WEIGHTS] = [(429, {})] * 20
    with pytest.raises(Cancelled):
        locate(NAME, cancel_waiting)
    assert sum(hub.pauses) < 1
    with pytest.raises(Unavailable, match="too busy"):
        locate(NAME)


def test_an_expired_token_is_named(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", False)
    monkeypatch.setenv("HF_TOKEN", "hf_made_up")
    with pytest.raises(Unavailable, match=r"access token, which has expired.*HF_TOKEN"):
        locate(NAME)


@pytest.mark.parametrize("file", [WEIGHTS, "source.spm"])
@pytest.mark.parametrize("share", [0.5, 1, 1.5])
def test_a_damaged_partial_file_is_fetched_again(hub, file, share):
    folder = locate(NAME)
    for name in {file, WEIGHTS}:
        (folder / name).unlink()
    whole = hub.files[file]
    (folder / f".{file}.part").write_bytes((whole[:900] + bytes(200) + whole[1100:] * 2)[: int(share * len(whole))])
    assert (locate(NAME) / file).read_bytes() == whole


def test_weights_that_always_arrive_wrong_are_no_model(hub):
    hub.garbled = WEIGHTS
    with pytest.raises(ModelError, match="another hash") as raised:
        locate(NAME)
    assert find_local(NAME) is None and not isinstance(raised.value, Unavailable)


def test_two_downloads_at_once_fetch_the_weights_once(hub):
    with ThreadPoolExecutor() as pool:
        folders = set(pool.map(locate, [NAME, NAME]))
    assert [(folder / WEIGHTS).read_bytes() for folder in folders] == [hub.files[WEIGHTS]]
    assert hub.starts == [0]


def test_the_hubs_own_client_finds_the_download(hub):
    folder = locate(NAME)
    stop(hub)
    assert hf_hub_download(NAME, WEIGHTS, local_files_only=True) == str(folder / WEIGHTS)


@pytest.mark.parametrize(
    ("probe", "answer", "message"),
    [
        ("psutil.virtual_memory", SimpleNamespace(total=4e8), "needs about 70. MB of memory, .* has 340 MB to spare"),
        ("shutil.disk_usage", SimpleNamespace(free=50_000), "on the disk, .* Free some space"),
    ],
)
def test_a_model_too_large_is_refused_before_its_weights_are_fetched(hub, monkeypatch, probe, answer, message):
    monkeypatch.setattr(probe, lambda *_: answer)
    with pytest.raises(ModelError, match=message):
        load_model(NAME)
    assert ("GET", WEIGHTS) not in hub.requests


def test_deleting_frees_its_stated_size_and_spares_a_copy(hub, tmp_path):
    home = locate(NAME).parent.parent
    shutil.copytree(home, home.with_name("models--someone--copy"), symlinks=True)
    sizes = [path.lstat().st_size for path in home.rglob("*") if path.is_file() and not path.is_symlink()]
    assert store.stored_megabytes(NAME) == pytest.approx(sum(sizes) / 1e6)
    store.delete(NAME)
    assert not home.exists()
    assert [each.model for each in installed()] == ["starter", "someone/copy"]


def test_weights_in_a_subfolder_are_not_fetched(hub):
    hub.files["model/other.safetensors"] = b"not wanted"
    locate(NAME)
    assert "other.safetensors" not in {file for _, file in hub.requests}


@pytest.mark.parametrize("field", ["model_type", "activation_function"])
def test_a_config_that_cannot_be_used_is_refused_before_its_weights_are_fetched(hub, field):
    hub.files["config.json"] = json.dumps(json.loads(hub.files["config.json"]) | {field: "mamba"}).encode()
    with pytest.raises(ModelError, match="mamba"):
        load_model(NAME)
    assert ("GET", WEIGHTS) not in hub.requests


def test_a_download_keeps_its_name_when_it_is_opened_by_its_path(hub):
    found = describe(str(locate(NAME)))
    assert found.card.name == NAME and not found.is_downloaded and describe(NAME).is_downloaded


def test_an_unknown_name_and_no_network_are_told_apart(hub):
    with pytest.raises(ModelError, match="no public model"):
        load_model("someone/else")
    stop(hub)
    with pytest.raises(ModelError, match="network"):
        load_model(NAME)


@pytest.mark.parametrize("status", [401, 403], ids=["not signed in", "not granted"])
def test_a_gated_model_is_reported_with_the_way_in(hub, status):
    hub.gate = status
    with pytest.raises(ModelError, match=f"{NAME} is gated.* {constants.ENDPOINT}/{NAME}, .*hf auth login"):
        load_model(NAME)


def test_a_download_changes_no_setting_of_the_hubs_library(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", False)
    before = dict(vars(constants))
    unchanged = []
    load_model(NAME, lambda *_: unchanged.append(vars(constants) == before))
    assert len(unchanged) > 2 and all(unchanged)


def fetched_weights(hub):
    return {file for method, file in hub.requests if method == "GET" and file.endswith((".safetensors", ".bin"))}


def test_only_the_weights_that_are_loaded_are_fetched(hub):
    hub.files |= dict.fromkeys(["model.fp16.safetensors", "model-00001-of-00001.safetensors"], b"not wanted")
    locate(NAME)
    assert fetched_weights(hub) == {WEIGHTS}


def test_shards_are_those_that_the_index_names(hub):
    hub.files["part-1.safetensors"] = hub.files.pop(WEIGHTS)
    hub.files[f"{WEIGHTS}.index.json"] = json.dumps({"weight_map": {"any": "part-1.safetensors"}}).encode()
    hub.files["model-00001-of-00009.safetensors"] = b"left from an earlier upload"
    assert load_model(NAME).card.name == NAME
    assert fetched_weights(hub) == {"part-1.safetensors"}


def test_a_model_with_weights_for_other_programs_only_is_refused(hub):
    hub.files["tf_model.h5"] = hub.files.pop(WEIGHTS)
    with pytest.raises(ModelError, match="no weights that Beamscope reads"):
        locate(NAME)


def test_a_download_is_still_found_after_another_program_has_looked_at_a_newer_revision(hub, monkeypatch):
    folder = locate(NAME)
    monkeypatch.setitem(globals(), "COMMIT", "2" * 40)
    assert COMMIT in hf_hub_download(NAME, "config.json")
    stop(hub)
    assert locate(NAME) == folder


def test_a_model_with_a_broken_link_is_deleted_too(hub):
    folder = locate(NAME)
    (folder / "other.txt").symlink_to("../../blobs/gone")
    store.delete(NAME)
    assert not folder.parent.parent.exists()
