import json
import random

import pytest
import tokenizers
from tokenizers import decoders, models, normalizers, pre_tokenizers, processors, trainers

from engine.store.loading import load_model
from engine.store.locate import locate
from engine.system.errors import ModelError
from engine.text.scripts import squeeze
from engine.tokenizers.encoder_only import JsonEncoderTokenizer
from engine.tokenizers.tokenizer_json import Framing, JsonTokenizer, json_files
from tests.builders import PAIRS, transformer_config, write_random_model

CONTROLS = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
PARTS = [*'aZ9 .,!?"()\t\n🦊ß²，ำ\u0301', "The cat", " Hund ", "你好", "  ", "👨‍👩‍👧", "<0x41>"]


def random_texts(parts=PARTS):
    draw = random.Random(0)
    return ["".join(draw.choices(parts, k=draw.randrange(12))) for _ in range(200)]


def learned(kind):
    if kind == "unigram":
        peer = tokenizers.Tokenizer(models.Unigram())
        peer.pre_tokenizer = pre_tokenizers.Metaspace()
        peer.decoder = decoders.Metaspace()
        trainer = trainers.UnigramTrainer(special_tokens=CONTROLS, unk_token="<unk>", initial_alphabet=[*"</>"])
    elif kind == "bytes":
        peer = tokenizers.Tokenizer(models.BPE())
        peer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        peer.decoder = decoders.ByteLevel()
        trainer = trainers.BpeTrainer(special_tokens=CONTROLS, initial_alphabet=pre_tokenizers.ByteLevel.alphabet())
    else:  # as Llama 2
        peer = tokenizers.Tokenizer(models.BPE(unk_token="<unk>", byte_fallback=True))
        peer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
        trainer = trainers.BpeTrainer(special_tokens=[*CONTROLS, *(f"<0x{byte:02X}>" for byte in range(256))])
    peer.train_from_iterator([sentence for pair in PAIRS for sentence in pair], trainer)
    peer.post_processor = processors.TemplateProcessing(
        single="<s> $A </s>", pair="<s> $A </s> </s> $B </s>", special_tokens=[("<s>", 0), ("</s>", 2)]
    )
    document = json.loads(peer.to_str())
    document["added_tokens"] = document["added_tokens"][: len(CONTROLS)]
    return json.dumps(document)


@pytest.fixture(scope="module", params=["bytes", "fallback", "unigram", "FacebookAI/roberta-base"])
def folder(request, tmp_path_factory):
    if "/" in request.param:
        return locate(request.getfixturevalue("from_hub")(request.param))
    folder = tmp_path_factory.mktemp(request.param)
    (folder / "tokenizer.json").write_text(learned(request.param), "utf-8")
    return folder


@pytest.fixture(scope="module")
def ours(folder):
    return JsonTokenizer(json_files(folder, Framing(typed=("<mask>",))))


@pytest.fixture(scope="module")
def peer(folder):
    return tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))


def test_the_ids_are_the_librarys(ours, peer):
    texts = random_texts([*PARTS, " <mask>"])
    pairs = JsonEncoderTokenizer(ours.files)
    for text, second in zip(texts, reversed(texts), strict=True):
        assert list(ours.encode_source(text).ids) == peer.encode(squeeze(text)).ids
        assert list(pairs.encode(text, second)[0].ids) == peer.encode(text, second if second.strip() else None).ids
    assert ours.source.encode_many(texts) == [list(ours.source.encode(text).ids) for text in texts]


def test_spans_cover_every_visible_character_both_ways(ours):
    for text in random_texts():
        read = ours.encode_source(text)
        written = ours.decode(read.ids)
        if not read.unreadable:
            assert written.text == squeeze(text)
        for tokens in (read, written):
            covered = {at for span in tokens.spans if span for at in range(*span)}
            assert covered >= {at for at, character in enumerate(tokens.text) if not character.isspace()}
            assert covered <= set(range(len(tokens.text)))
            assert tokens.spans[0] is tokens.spans[-1] is None


def test_a_piece_is_spelled_as_the_text_under_it(ours):
    read = ours.encode_source("Ein  Hund 🦊 rennt.")
    for tokens in (read, ours.decode(read.ids)):
        for piece, span in zip(tokens.pieces[1:-1], tokens.spans[1:-1], strict=True):
            under = tokens.text[slice(*span)]
            if "<0x" in piece or piece == "<unk>":
                assert under in ("🦊", "⁇")
            else:
                assert under.split() == piece.replace("▁", " ").split()


@pytest.mark.parametrize("typed", ["</s>", "a <s> b", "\ufdd1</s>", "<pad>\ud800"])
def test_a_typed_control_token_stays_text(ours, typed):
    controls = {ours.source.controls[name] for name in ("<s>", "</s>", "<pad>")}
    assert not controls & set(ours.encode_source(typed).ids[1:-1])


def test_a_template_has_its_control_tokens(ours, peer):
    vocabulary = ours.source
    tokens = vocabulary.encode_between(vocabulary.with_controls("<s>Hi "), "a cat", vocabulary.with_controls("</s>"))
    assert tokens.ids[0] == vocabulary.controls["<s>"]
    assert list(tokens.ids[-1:]) == peer.encode("</s>", add_special_tokens=False).ids
    assert "".join(tokens.text[slice(*span)] for span in tokens.spans if span).replace(" ", "") == "acat"


def test_it_is_saved_with_a_model(tmp_path):
    (tmp_path / "tokenizer.json").write_text(learned("bytes"), "utf-8")
    tokenizer = JsonTokenizer(json_files(tmp_path, Framing()))
    config = transformer_config(tokenizer, pad_id=1, end_id=2, banned_ids=(1,))
    folder = write_random_model(tmp_path / "model", config, tokenizer=tokenizer)
    assert load_model(folder).tokenizer.encode_source("A cat 🦊") == tokenizer.encode_source("A cat 🦊")
    (folder / "tokenizer.json").write_text('{"model": {"vocab": 3}}')
    with pytest.raises(ModelError, match="damaged"):
        load_model(folder)
