import json
import os
import shutil
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file

from engine import export
from engine.store.loading import load_model
from engine.system.errors import ModelError
from tests.engine.small_peers import split_into_older_files, write_encoder


@pytest.fixture
def ours(tiny_model, tmp_path):
    return shutil.copytree(tiny_model, tmp_path / "ours")


@pytest.fixture
def marian(tiny_model, tmp_path):
    return export(tiny_model, tmp_path / "marian")


@pytest.fixture
def pickled(marian):
    torch.save({k: v.clone() for k, v in load_file(marian / "model.safetensors").items()}, marian / "pytorch_model.bin")
    (marian / "model.safetensors").unlink()
    return marian


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_bytes()) | changes))


@pytest.mark.parametrize(
    ("kind", "file"),
    [
        *(("ours", file) for file in ("model.json", "model.safetensors", "source.spm")),
        *(("marian", file) for file in ("config.json", "model.safetensors", "vocab.json", "source.spm")),
        ("pickled", "pytorch_model.bin"),
    ],
)
@pytest.mark.parametrize("damage", ["cut", "empty", "noise", "pointer", "missing"])
def test_a_damaged_file_is_refused_in_plain_words(kind, file, damage, request):
    folder = request.getfixturevalue(kind)
    load_model(folder)
    whole = (folder / file).read_bytes()
    (folder / file).unlink()
    left = {"cut": whole[: len(whole) // 2 + 1], "empty": b"", "noise": bytes(range(255, 0, -1)) * 9}
    if damage != "missing":
        (folder / file).write_bytes(left.get(damage, b"version https://git-lfs.github.com/spec/v1\n"))
    with pytest.raises(ModelError, match=folder.name):
        load_model(folder)


def test_a_newer_format_asks_for_an_update(ours):
    edit(ours / "model.json", format_version=2, config={"family": "yet to come"})
    with pytest.raises(ModelError, match="Update Beamscope"):
        load_model(ours)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"d_ff": 64}, "shape"),
        ({"encoder_layers": 3}, "lack encoder.2"),
        ({"decoder_layers": 1}, "no place for decoder.1"),
        ({"heads": 5}, "5 heads"),
        ({"end_id": 9999}, "special token"),
        ({"d_model": "wide"}, "config.d_model"),
        ({"family": "mamba"}, "its family is 'mamba'"),
    ],
)
def test_a_card_that_does_not_fit_its_weights(ours, changes, cause):
    edit(ours / "model.json", config=json.loads((ours / "model.json").read_bytes())["config"] | changes)
    with pytest.raises(ModelError, match=cause):
        load_model(ours)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"model_type": "mamba"}, "unsupported architecture 'mamba'"),
        ({"model_type": "rwkv", "auto_map": {}}, "unsupported architecture 'rwkv'"),
        ({"model_type": None, "architectures": None}, "names no model_type"),
        ({"model_type": "t5"}, "lack the entry"),
        ({"model_type": "t5", "task_specific_params": 3}, "can't use"),
        ({"activation_function": "mish"}, "activation"),
        ({"encoder_layers": 3}, "is missing"),
        ({"encoder_layers": 1}, "no place for"),
        ({"pad_token_id": 9999}, "special token"),
        ({"vocab_size": 300}, "400 pieces"),
    ],
)
def test_a_hugging_face_config_that_cannot_be_used(marian, changes, cause):
    edit(marian / "config.json", **changes)
    with pytest.raises(ModelError, match=cause):
        load_model(marian)


@pytest.mark.parametrize("file", ["config.json", "tokenizer_config.json"])
def test_a_models_own_code_never_runs(marian, file, tmp_path):
    (marian / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    edit(marian / file, auto_map={"AutoModel": "own.Model"})
    with pytest.raises(ModelError, match="code of its own"):
        load_model(marian)
    assert not (tmp_path / "ran").exists()


def test_a_pickled_object_never_runs(pickled, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"weight": MakesAFolder()}, pickled / "pytorch_model.bin")
    with pytest.raises(ModelError, match="pickled object"):
        load_model(pickled)
    assert not (tmp_path / "ran").exists()


def test_weights_are_as_readable_as_any_other_file(tiny_model):
    assert (tiny_model / "model.safetensors").stat().st_mode == (tiny_model / "source.spm").stat().st_mode


def test_reading_a_card_imports_no_torch(ours, marian):
    program = (
        "import sys; from engine.store.locate import describe;"
        "print([describe(model).card.shape for model in sys.argv[1:]], 'torch' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", program, ours, marian], text=True)
    assert printed.strip() == f"{['Transformer, 2 + 2 layers, 4 heads, width 32'] * 2} False"


def test_generation_settings_in_quotes_mean_the_same(marian):
    edit(marian / "generation_config.json", do_sample="false", num_beams="2", top_p="0.5", temperature=None)
    found = load_model(marian).card.generation
    assert (found.sample, found.beam, found.top_p, found.temperature, found.top_k) == (False, 2, 0.5, 1, 0)
    edit(marian / "generation_config.json", num_beams="many")
    with pytest.raises(ModelError, match=r"num_beams: .*'many'"):
        load_model(marian)


@pytest.mark.parametrize(("model_type", "file"), [("bert", "vocab.txt"), ("roberta", "merges.txt")])
def test_an_editors_spaces_and_blank_lines_change_no_vocabulary(model_type, file, tmp_path):
    folder = write_encoder(tmp_path, model_type)
    if model_type == "bert":
        (folder / file).write_text("\n".join(load_model(folder).tokenizer.pieces), "utf-8")
    else:
        split_into_older_files(folder)
    before = load_model(folder).tokenizer
    lines = (folder / file).read_text("utf-8").splitlines()
    (folder / file).write_bytes("".join(f"{line} \r\n" for line in [*lines, "", "\t"]).encode("utf-8-sig"))
    after = load_model(folder).tokenizer
    assert after.pieces == before.pieces and after.encode("The big house.") == before.encode("The big house.")
    (folder / file).write_text("")
    with pytest.raises(ModelError, match="damaged"):
        load_model(folder)


def test_a_hub_model_that_was_moved_to_another_disk_keeps_its_name(marian, tmp_path):
    shutil.copytree(marian, tmp_path / "disk" / "snapshots" / "abc")
    (tmp_path / "models--acme--tiny").symlink_to(tmp_path / "disk")
    assert load_model(tmp_path / "models--acme--tiny" / "snapshots" / "abc").card.name == "acme/tiny"
