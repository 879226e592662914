"""How far a model is from `transformers`, which reads the same folder with its own tokenizer. All in float32."""

from typing import NamedTuple

import numpy as np
import torch
import transformers

from engine import SearchOptions, Translator, fill_masks, inspect
from tests.engine.peers import open_peer

PAIRS = [
    ("Hi.", "Hallo."),
    ("The house is small, but the garden is large.", "Das Haus ist klein, aber der Garten ist groß."),
]
AWKWARD = ["5 m², Straße… l'été", "The 🦊 sleeps.", "แมว 你好，", "ﬁn", "x=1+1 & <b>"]
MOST_ATTENTION = 1e-4
MOST_SCORE = 1e-3


class Differences(NamedTuple):
    ids: list[str]  # the texts that got other ids
    attention: float  # the largest of any weight
    texts: list[str]  # the sources that got another greedy text, or other words for their mask
    score: float  # the largest of a score, or of the log-probability of a word for a mask

    @property
    def are_small(self):
        return not self.ids and not self.texts and self.attention < MOST_ATTENTION and self.score < MOST_SCORE


class Told(NamedTuple):
    """How a model is asked for a pair of languages: in our words, and then in theirs."""

    source: str | None = None
    target: str | None = None
    source_code: str | None = None
    target_code: str | None = None
    prompt: str = ""


UNTOLD = Told()


@torch.no_grad()
def translator_differences(name, told=UNTOLD, extra_length=3, own_folder=None):
    settings = {"task": "translate", "device": "cpu", "precision": "float32", "raw": True}
    ours = Translator(own_folder or name, told.target, source=told.source, **settings)
    peer = open_peer(name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    if told.source_code:
        tokenizer.src_lang = told.source_code
        tokenizer.tgt_lang = told.target_code

    def source_ids(text):
        return tokenizer(told.prompt + text).input_ids

    def target_ids(text):
        ids = tokenizer(text_target=text).input_ids
        return ids[: ids.index(tokenizer.eos_token_id) + 1]  # the first mBART's language, which follows, is its start

    def teacher_forced(source, target):
        inputs = torch.tensor([[start_id, *target[:-1]]])
        return peer(torch.tensor([source]), decoder_input_ids=inputs, output_attentions=True)

    start_id, forced_id = _opening(peer, tokenizer, told)
    other_ids = [
        text
        for text in (*AWKWARD, *(side for pair in PAIRS for side in pair))
        if list(ours.direction.encode_source(text).ids) != source_ids(text)
        or list(ours.direction.tokenizer.encode_target(text).ids) != target_ids(text)
    ]
    attention = score = 0.0
    other_texts = []
    options = SearchOptions(beam=1, extra_length=extra_length)
    for source, target in PAIRS:
        ids = source_ids(source)
        found = inspect(ours, source, target, options).weights
        theirs = teacher_forced(ids, target_ids(target))
        for kind in ("encoder", "decoder", "cross"):
            attention = max(attention, np.abs(found[kind] - torch.cat(theirs[f"{kind}_attentions"]).numpy()).max())
        best = ours.translate(source, options, split=False).sentences[0].candidates[0]
        peer.generation_config = transformers.GenerationConfig(
            decoder_start_token_id=start_id,
            forced_bos_token_id=forced_id,
            eos_token_id=tokenizer.eos_token_id,
            pad_token_id=tokenizer.pad_token_id,
            max_new_tokens=len(ids) + extra_length,
            suppress_tokens=list(ours.card.config.banned_ids),
        )
        written = peer.generate(torch.tensor([ids]))[0, 1:].tolist()
        text = tokenizer.decode(written, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        if list(best.tokens.ids) != written or best.text.replace("⁇", "").split() != text.split():
            other_texts.append(source)
        log_prob = teacher_forced(ids, written).logits[0].log_softmax(1)[range(len(written)), written].sum().item()
        score = max(score, abs(best.score - log_prob / ((5 + len(written)) / 6) ** 0.6))
    return Differences(other_ids, float(attention), other_texts, score)


@torch.no_grad()
def encoder_differences(name):
    ours = Translator(name, device="cpu")
    peer = transformers.AutoModelForMaskedLM.from_pretrained(name, attn_implementation="eager", dtype=torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    mask = tokenizer.mask_token
    texts = [(f"The {mask} is small, but the garden is {mask}.",), ("Hi.", f"{mask} has a red chair.")]
    other_ids = [
        each[0]
        for each in (*texts, *zip(AWKWARD), *PAIRS)
        if list(ours.model.inference.tokenizer.encode(*each)[0].ids) != tokenizer(*each).input_ids
    ]
    attention = score = 0.0
    other_texts = []
    for each in texts:
        inputs = tokenizer(*each, return_tensors="pt")
        theirs = peer(**inputs, output_attentions=True)
        found = inspect(ours, *each)
        attention = max(attention, np.abs(found.weights["encoder"] - torch.cat(theirs.attentions).numpy()).max())
        best = theirs.logits[inputs.input_ids == tokenizer.mask_token_id].log_softmax(1).topk(5)
        for masks in (found.masks, fill_masks(ours, *each)):
            if [[guess.id for guess in mask.guesses[:5]] for mask in masks] != best.indices.tolist():
                other_texts.append(each[0])
            log_probs = np.log([[guess.probability for guess in mask.guesses[:5]] for mask in masks])
            score = max(score, np.abs(log_probs - best.values.numpy()).max())
    return Differences(other_ids, float(attention), other_texts, float(score))


def _opening(peer, tokenizer, told):
    """The decoder's start token and its forced first token, as each model's page tells its users to set them."""
    stated = peer.generation_config
    if not told.target_code:
        return stated.decoder_start_token_id, stated.forced_bos_token_id
    first, *_, last = tokenizer(text_target="a").input_ids
    return (stated.decoder_start_token_id, first) if last == tokenizer.eos_token_id else (last, None)
