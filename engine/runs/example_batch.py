"""One batch of a run, as its model is trained on it."""

from typing import NamedTuple

PADDING = "<pad>"


class Prediction(NamedTuple):
    """At one position, for the right token first and then the model's favourites."""

    pieces: list[str]
    targets: list[float]  # as label smoothing makes them
    probabilities: list[float]


class ExamplePair(NamedTuple):
    """Its pieces, with `PADDING` up to the batch's width."""

    source: list[str]
    inputs: list[str]  # the decoder's
    target: list[str]
    predictions: list[Prediction]  # for each real token of the target


class ExampleBatch(NamedTuple):
    step: int  # of the checkpoint that predicts
    pairs: list[ExamplePair]  # some of them
    size: int  # in pairs
    tokens: int  # of both sides, with the padding
    padding: int
    vocabulary: int
