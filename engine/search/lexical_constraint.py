"""A lexical constraint: a search leaves an earlier translation at one word. It is a part of a cache's key."""

import math
from typing import Any, NamedTuple

from engine.text.tokens import Ids

_SURE_END = math.log(0.3)


class Ban(NamedTuple):
    token: int
    lengths: range  # counted from 1


class LexicalConstraint(NamedTuple):
    asked: Ids  # the person's prefix, for which alone it holds
    start: Ids  # what stays of the earlier translation; it is the search's prefix
    end_id: int
    free: int = 0  # tokens that the model then chooses, so that an article can fit the term
    forced: Ids = ()
    bans: tuple[Ban, ...] = ()

    def restrict(self, log_probs: Any, length: int) -> None:
        """`log_probs` is a tensor [beam, vocab]. A sentence carries this into the window, which has no torch."""
        place = length - 1 - len(self.start) - self.free
        if 0 <= place < len(self.forced):
            log_probs[:, : self.forced[place]] = -math.inf
            log_probs[:, self.forced[place] + 1 :] = -math.inf
        elif length > len(self.start):
            if place < 0:
                log_probs[:, self.end_id] = -math.inf
            elif self.forced:
                # A forced term makes log P so low that any cheap token after the full stop would raise the score.
                ends = log_probs[:, self.end_id, None].clone()  # [beam, 1]
                log_probs.masked_fill_((ends > _SURE_END) & (log_probs < ends), -math.inf)
            for ban in self.bans:
                if length in ban.lengths:
                    log_probs[:, ban.token] = -math.inf
