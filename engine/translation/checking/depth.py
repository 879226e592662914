"""Whether a text is beyond the starter model."""

from collections.abc import Sequence

from engine.search.results import Candidate

# The starter's mean log-probability of a token is about -0.3 on everyday sentences, and -1.2 on news.
_LOWEST_SURE = -0.75
_FEWEST_TELLING_TOKENS = 6  # a word that is half typed says nothing
_TELLING_SHARE = 0.2  # of the text's tokens, in sentences below that


def is_out_of_depth(best: Sequence[Candidate]) -> bool:
    """`best` has each sentence's best candidate."""
    doubtful = sum(len(each.tokens) for each in best if each.log_prob < _LOWEST_SURE * len(each.tokens))
    return doubtful >= max(_FEWEST_TELLING_TOKENS, _TELLING_SHARE * sum(len(each.tokens) for each in best))
