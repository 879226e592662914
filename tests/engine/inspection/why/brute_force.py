"""The same questions, answered one whole pass at a time."""

import torch

from engine.models.tap import Site, Tap

SOURCE = "A dog runs."
OTHER = "A cat runs."
TARGET = "Ein Hund rennt."
# No word; a word; a rival of one piece, which needs no pass of its own; and a rival of several.
ASKED = [{}, {"word": "rennt"}, {"word": "rennt", "rival": "a"}, {"word": "rennt", "rival": "schläft"}]


class Edit(Tap):
    def __init__(self, edits):
        self.edits = edits  # by (kind, part, layer)

    def wants(self, site, layer):
        return (*site, layer) in self.edits

    def __call__(self, site: Site, layer, x):
        return self.edits[*site, layer](x)


def token_log_probs(why, target, tap=None, source=None):
    source = torch.tensor([(source or why.topic.source).ids])
    log_probs = why.translator.decoding.exact.forward(source, torch.tensor([target]), tap)[0].log_softmax(-1)
    return log_probs[range(len(target)), target]


def rows(why, tap_for=lambda target: None, source=None):
    """What each row of an attribution explains: each token's log P, or the word's margin."""
    topic = why.topic
    own = token_log_probs(why, topic.target.ids, tap_for(topic.target.ids), source)
    if topic.word is None:
        return own
    margin = own[topic.word.start : topic.word.stop].sum(0, keepdim=True)
    if topic.foil:
        theirs = topic.target.ids[: topic.word.start] + topic.foil.ids
        margin = margin - token_log_probs(why, theirs, tap_for(theirs), source)[topic.word.start :].sum()
    return margin


def earlier(why):
    """How many target tokens an attribution is spread over."""
    return len(why.topic.target) - 1 if why.topic.word is None else why.topic.word.start


def embeddings(why):
    table = why.translator.decoding.exact.embedding.weight.detach()
    return table[list(why.topic.source.ids)], table[list(why.topic.target.ids[: earlier(why)])]


def rows_from(why, source, target):
    """With these embeddings [token, d_model] of the source and of the earlier target."""
    edits = {
        ("encoder", "embedding", 0): lambda x: source[None],
        ("decoder", "embedding", 0): lambda x: torch.cat([x[:, :1], target[None], x[:, 1 + len(target) :]], 1),
    }
    return rows(why, lambda _: Edit(edits))
