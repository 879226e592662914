"""As `comparing.py`, for a model that continues a text or summarises one."""

import numpy as np
import torch
import transformers

from engine import SearchOptions, Translator, inspect, inspect_reading
from tests.engine.causal_peers import continued, open_causal_peer, prompt_ids
from tests.engine.comparing import AWKWARD, Differences
from tests.engine.peers import open_peer

STARTS = ["Hi.", "The house is small, but the garden"]
PASSAGE = (
    "The town council voted on Monday to close the old bridge for repairs. Work starts in May and will last "
    "six months.\nDrivers must use the ring road until then. The mayor said that the bridge was no longer safe."
)


@torch.no_grad()
def decoder_only_differences(name):
    ours = Translator(name, device="cpu", precision="float32")
    peer = open_causal_peer(name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    other_ids = [
        text
        for text in (*AWKWARD, *STARTS)
        if list(ours.direction.encode_source(text).ids) != prompt_ids(tokenizer, text)
    ]
    attention = score = 0.0
    other_texts = []
    options = SearchOptions(beam=1, extra_length=12)
    for text in STARTS:
        ids = prompt_ids(tokenizer, text)
        size = len(ids)
        written = continued(peer, ids, size + options.extra_length)
        best = ours.translate(text, options).sentences[0].candidates[0]
        if (
            best.tokens.ids != written
            or best.text.split() != tokenizer.decode(written, skip_special_tokens=True).split()
        ):
            other_texts.append(text)
        theirs = peer(torch.tensor([[*ids, *written[:-1]]]), output_attentions=True)
        log_prob = theirs.logits[0, size - 1 :].log_softmax(1)[range(len(written)), list(written)].sum().item()
        score = max(score, abs(best.score - log_prob / ((5 + len(written)) / 6) ** 0.6))
        whole = torch.cat(theirs.attentions).numpy()
        alone = torch.cat(peer(**tokenizer(text, return_tensors="pt"), output_attentions=True).attentions).numpy()
        found = inspect(ours, text, written).weights
        parts = [
            (found["encoder"], whole[:, :, :size, :size]),
            (found["cross"], whole[:, :, size - 1 :, :size]),
            (found["decoder"], whole[:, :, size - 1 :, size - 1 :]),
            (inspect_reading(ours, text).weights["decoder"], alone),
        ]
        attention = max(attention, *(np.abs(own - expected).max() for own, expected in parts))
    return Differences(other_ids, float(attention), other_texts, score)


@torch.no_grad()
def summary_differences(name):
    """By beam search, with the model's own settings."""
    ours = Translator(name, task="summarise", device="cpu", precision="float32")
    peer = open_peer(name)
    settings = dict(peer.config.task_specific_params["summarization"])
    text = " ".join(PASSAGE.split())
    ids = transformers.AutoTokenizer.from_pretrained(name)(settings.pop("prefix", "") + text).input_ids
    expected = peer.generate(torch.tensor([ids]), **settings, return_dict_in_generate=True, output_scores=True)
    (sentence,) = ours.translate(PASSAGE).sentences
    best = sentence.candidates[0]
    found = inspect(ours, PASSAGE, best.tokens).weights["cross"]
    theirs = peer(torch.tensor([ids]), decoder_input_ids=expected.sequences[:, :-1], output_attentions=True)
    is_same = list(best.tokens.ids) == expected.sequences[0, 1:].tolist()
    return Differences(
        [] if list(sentence.source.ids) == ids else [text],
        float(np.abs(found - torch.cat(theirs.cross_attentions).numpy()).max()) if is_same else 1.0,
        [] if is_same else [text],
        abs(best.score - expected.sequences_scores.item()),
    )
