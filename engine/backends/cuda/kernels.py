"""The Triton kernels that make a whole step of beam search.

Products take 16-bit inputs and add up in float32. The residual stream, norms, softmax and logits are float32. No row's
result depends on another row. An overflow turns into NaN, which no kernel may swallow: `top_tokens` reports it.

A sentence lives in a slot, and a row is one of its tokens or beams. `Owners` [row] has each row's slot, or -1 for an
idle row, whose programs return at once. `Slots` [slot, width] has the fields below. A capital marks an address.
"""

import triton
import triton.language as tl

LENGTH = tl.constexpr(0)  # of the source, or of the prompt without its last token
LIMIT = tl.constexpr(1)
STEP = tl.constexpr(2)
OVERFLOWED = tl.constexpr(3)
PREFIX = tl.constexpr(4)  # from here on, each step's forced token, or -1
# A step's history [slot, step, field, rank] has these fields. Floats are stored by their bits.
LOG_PROBS, TOKEN_LOG_PROBS, TOKENS, PARENTS, FINISHED, LIVE, LIVE_LOG_PROBS, LIVE_TOKENS = map(tl.constexpr, range(8))
FIELDS = tl.constexpr(8)
NEVER = tl.constexpr(float("-inf"))


@triton.jit
def _tile_product(X, W, y, start, K: tl.constexpr, BK: tl.constexpr):
    if K % BK == 0:
        x = tl.load(X + start)
        w = tl.load(W + start)
    else:
        left = tl.arange(0, BK) < K - start
        x = tl.load(X + start, left[None, :], 0)
        w = tl.load(W + start, left[:, None], 0)
    return tl.dot(x, w.to(x.dtype), y)


@triton.jit(do_not_specialize=["Owners", "Positions", "rows", "source"])
def linear(
    X, W, Scales, Bias, Y, Owners, Positions, Bans, Maxima, LogSums, rows, source, x_scale, y_scale,
    N: tl.constexpr, K: tl.constexpr, ACTIVATION: tl.constexpr, GATED: tl.constexpr, ADD: tl.constexpr,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr,
):  # fmt: skip
    """Y (+)= activation(x_scale × X @ W.T + Bias) × y_scale. If GATED, W's second half multiplies its first.

    With `Scales`, W is int8. With `Positions`, Y is a KV cache [slot, source, N]. With `Bans` it is the output layer,
    and also gives each block of BN logits its maximum and its log-sum.
    """
    m = tl.program_id(0) * BM + tl.arange(0, BM)
    n = tl.program_id(1) * BN + tl.arange(0, BN)
    owners = tl.load(Owners + m, m < rows, -1)
    if tl.max(owners) >= 0:
        k = tl.arange(0, BK)
        Inputs = X + (m % rows)[:, None] * K + k[None, :]
        Weights = W + (n % N)[None, :] * K + k[:, None]
        y = tl.zeros((BM, BN), tl.float32)
        second = tl.zeros((BM, BN), tl.float32)
        for start in range(0, K, BK):
            y = _tile_product(Inputs, Weights, y, start, K, BK)
            if GATED:
                second = _tile_product(Inputs, Weights + N * K, second, start, K, BK)
        y = _scaled(y, Scales, Bias, n % N, x_scale)
        if ACTIVATION == "relu":
            y = tl.where(y < 0, 0, y)
        elif ACTIVATION == "swish":
            y *= tl.sigmoid(y)
        elif ACTIVATION == "gelu":
            y *= 0.5 + 0.5 * tl.erf(y * 0.7071067811865476)
        elif ACTIVATION == "gelu_new":
            y *= tl.sigmoid(1.5957691216057308 * (y + 0.044715 * y * y * y))
        if GATED:
            y *= _scaled(second, Scales, Bias, N + n % N, x_scale)
        if Bans is not None:
            y = tl.where(n[None, :] < N, y, NEVER)
            top = tl.max(y, 1)
            block = m * tl.cdiv(N, BN) + tl.program_id(1)
            tl.store(LogSums + block, top + tl.log(tl.sum(tl.exp(y - top[:, None]), 1)), m < rows)
            y += tl.load(Bans + n, n < N, 0)[None, :]  # after the sum: a banned token keeps its share
            tl.store(Maxima + block, tl.max(y, 1), m < rows)
            tl.store(Y + m[:, None].to(tl.int64) * (tl.cdiv(N, BN) * BN) + n[None, :], y, m[:, None] < rows)
        else:
            inside = (m[:, None] < rows) & (n[None, :] < N)
            if Positions is not None:
                inside = inside & (owners[:, None] >= 0)
                places = owners.to(tl.int64) * source + tl.load(Positions + m, m < rows, 0)
            else:
                places = m
            Out = Y + places[:, None] * N + n[None, :]
            y *= y_scale
            if ADD:
                y += tl.load(Out, inside, 0)
            tl.store(Out, y, inside)


@triton.jit
def _scaled(y, Scales, Bias, columns, x_scale):
    if Scales is not None:
        y *= tl.load(Scales + columns)[None, :]
    y *= x_scale
    if Bias is not None:
        y += tl.load(Bias + columns)[None, :]
    return y


@triton.jit(do_not_specialize=["Owners"])
def norm(
    X, Half, Full, Weight, Bias, Owners, eps,
    D: tl.constexpr, BD: tl.constexpr, CENTRE: tl.constexpr, ADD: tl.constexpr,
):  # fmt: skip
    """Layer norm, or RMS norm, of X into `Half` and `Full`, either of which may be None. `Full` may be X."""
    if tl.load(Owners + tl.program_id(0)) >= 0:
        d = tl.arange(0, BD)
        at = tl.program_id(0) * D + d
        x = tl.load(X + at, d < D, 0)
        if CENTRE:
            x = tl.where(d < D, x - tl.sum(x) / D, 0)
        x = x * tl.rsqrt(tl.sum(x * x) / D + eps) * tl.load(Weight + d, d < D, 0)
        if Bias is not None:
            x += tl.load(Bias + d, d < D, 0)
        if Half is not None:
            tl.store(Half + at, x, d < D)
        if Full is not None:
            if ADD:
                x += tl.load(Full + at, d < D, 0)
            tl.store(Full + at, x, d < D)


@triton.jit(do_not_specialize=["Owners", "Positions", "source"])
def rope(
    QKV, Table, Gains, Prompts, Owners, Positions, source, eps,
    H: tl.constexpr, KH: tl.constexpr, D: tl.constexpr, BD: tl.constexpr, NORM: tl.constexpr,
):  # fmt: skip
    """RoPE and QK-norm of one head, in place. In a prefill, keys and values go to `Prompts` [slot, source, 2 KH D]."""
    row = tl.program_id(0)
    head = tl.program_id(1)
    slot = tl.load(Owners + row)
    if slot >= 0:
        position = tl.load(Positions + row)
        d = tl.arange(0, BD)
        half = (D + 1) // 2  # only a head that isn't rotated can be odd
        in_first, in_second = d < half, d < D - half
        At = QKV + (row * (H + 2 * KH) + head) * D + d
        first = tl.load(At, in_first, 0).to(tl.float32)
        second = tl.load(At + half, in_second, 0).to(tl.float32)
        if Table is not None:  # noqa: SIM102, since only the first is known to the compiler
            if head < H + KH:
                if NORM == "before_rope":
                    first, second = _head_norm(first, second, Gains + (head >= H) * D + d, in_first, eps, D)
                cosine = tl.load(Table + position * D + d, in_first, 0)
                sine = tl.load(Table + position * D + half + d, in_first, 0)
                first, second = first * cosine - second * sine, second * cosine + first * sine
                if NORM == "after_rope":
                    first, second = _head_norm(first, second, Gains + (head >= H) * D + d, in_first, eps, D)
                tl.debug_barrier()  # several threads may hold one element
                tl.store(At, first, in_first)
                tl.store(At + half, second, in_second)
        if Prompts is not None:
            Kept = Prompts + ((slot.to(tl.int64) * source + position) * 2 * KH + head - H) * D + d
            tl.store(Kept, first, in_first & (head >= H))
            tl.store(Kept + half, second, in_second & (head >= H))


@triton.jit
def _head_norm(first, second, Gains, inside, eps, D: tl.constexpr):
    gain = tl.rsqrt(tl.sum(first * first + second * second) / D + eps)
    return first * gain * tl.load(Gains, inside, 0), second * gain * tl.load(Gains + D // 2, inside, 0)


@triton.jit
def _attend(
    query, Keys, Ancestors, Bias, first, count, beam, top, total, out,
    STRIDE: tl.constexpr, TO_VALUES: tl.constexpr, D: tl.constexpr,
):  # fmt: skip
    """Online softmax (Milakov and Gimelshein, 2018): adds the keys from `first` up to `count`."""
    d = tl.arange(0, query.shape[0])
    for start in range(first, count, 32):
        j = start + tl.arange(0, 32)
        place = j
        if Ancestors is not None:
            place = j * beam + tl.load(Ancestors + j, j < count, 0)
        At = Keys + place[:, None] * STRIDE + d[None, :]
        real = (j[:, None] < count) & (d[None, :] < D)
        scores = tl.sum(tl.load(At, real, 0).to(tl.float32) * query[None, :], 1)
        values = tl.load(At + TO_VALUES, real, 0).to(tl.float32)
        if Bias is not None:
            scores += tl.load(Bias + j, j < count, 0)
        scores = tl.where(j < count, scores + 0 * scores, NEVER)  # an overflow to minus infinity becomes NaN too
        new_top = tl.maximum(top, tl.max(scores))
        weights = tl.exp(scores - new_top)
        total = total * tl.exp(top - new_top) + tl.sum(weights)
        out = out * tl.exp(top - new_top) + tl.sum(weights[:, None] * values, 0)
        top = new_top
    return top, total, out


@triton.jit(do_not_specialize=["Owners", "Positions", "Off", "width", "beam", "source", "room", "span", "window"])
def attention(
    Q, Out, Owners, Positions, Slots, Sources, Cache, Ancestors, PositionBias, Off,
    width, beam, source, room, span, window, scale,
    Q_STRIDE: tl.constexpr, H: tl.constexpr, KH: tl.constexpr, D: tl.constexpr, BD: tl.constexpr, CAUSAL: tl.constexpr,
):  # fmt: skip
    """One query and head, over `Sources` (a source's or prompt's KV cache), `Cache`, or both. H heads share KH keys.

    With neither, it is an encoder's, whose keys lie beside the queries. The new key and value are appended to `Cache`
    [slot, step, beam], which is never reordered: each beam reads the places of its `Ancestors` [row, step].
    """
    row = tl.program_id(0)
    head = tl.program_id(1)
    slot = tl.load(Owners + row)
    if slot >= 0:
        d = tl.arange(0, BD)
        query = tl.load(Q + row * Q_STRIDE + head * D + d, d < D, 0).to(tl.float32) * scale
        shared = head // (H // KH) * D
        position = tl.load(Positions + row)
        length = tl.load(Slots + slot * width + LENGTH)
        Bias = PositionBias
        if PositionBias is not None:
            Bias += (head * span + position) * span
        top = tl.full((), NEVER, tl.float32)
        total = tl.zeros((), tl.float32)
        out = tl.zeros((BD,), tl.float32)
        step = position
        if Sources is not None:
            Keys = Sources + slot.to(tl.int64) * source * (2 * KH * D) + shared
            first = tl.maximum(position + 1 - window, 0)
            count = position + 1 if CAUSAL else length
            top, total, out = _attend(query, Keys, None, None, first, count, 1, top, total, out, 2 * KH * D, KH * D, D)
            step = position - length
        elif Cache is None:
            Keys = Q + (row - position) * Q_STRIDE + H * D + shared
            top, total, out = _attend(query, Keys, None, Bias, 0, length, 1, top, total, out, Q_STRIDE, KH * D, D)
        if Cache is not None:
            Keys = Cache + slot.to(tl.int64) * room * beam * (2 * KH * D) + shared
            New = Keys + (step * beam + row % beam) * (2 * KH * D) + d
            Own = Q + row * Q_STRIDE + H * D + shared + d
            tl.store(New, tl.load(Own, d < D), d < D)  # heads that share a key all write the same
            tl.store(New + KH * D, tl.load(Own + KH * D, d < D), d < D)
            tl.debug_barrier()
            Past = Ancestors + row * room
            first = tl.maximum(step + 1 - window, 0)
            top, total, out = _attend(
                query, Keys, Past, Bias, first, step + 1, beam, top, total, out, 2 * KH * D, KH * D, D
            )
        tl.store(Out + row * H * D + head * D + d, tl.where(tl.load(Off + head) > 0, 0, out / total), d < D)


@triton.jit
def _best_first(values, count, SIZE: tl.constexpr):
    """The best `count` of the 2-D `values`, and their flat places, in vectors of SIZE. Of equals, the earlier wins."""
    values = tl.where(values > NEVER, values, NEVER)  # NaN would equal nothing, and so have no place
    places = tl.arange(0, values.shape[0])[:, None] * values.shape[1] + tl.arange(0, values.shape[1])[None, :]
    rank = tl.arange(0, SIZE)
    found = tl.full((SIZE,), NEVER, tl.float32)
    where = tl.zeros((SIZE,), tl.int32)
    for i in range(count):
        top = tl.max(values)
        place = tl.min(tl.where(values == top, places, 2**30))
        found = tl.where(rank == i, top, found)
        where = tl.where(rank == i, place, where)
        values = tl.where(places == place, NEVER, values)
    return found, where


@triton.jit
def _pick(values, places):
    """values[places], for short vectors of whole numbers."""
    return tl.sum(tl.where(tl.arange(0, values.shape[0])[None, :] == places[:, None], values[None, :], 0), 1)


@triton.jit
def _log_total(LogSums, BLOCKS: tl.constexpr, BB: tl.constexpr):
    block = tl.arange(0, BB)
    parts = tl.load(LogSums + tl.program_id(0) * BLOCKS + block, block < BLOCKS, NEVER)
    top = tl.max(parts)
    return top + tl.log(tl.sum(tl.exp(parts - top)))


@triton.jit
def log_totals(LogSums, Out, BLOCKS: tl.constexpr, BB: tl.constexpr):
    """What turns one row's logits into log-probabilities, where a logits processor needs those."""
    tl.store(Out + tl.program_id(0), _log_total(LogSums, BLOCKS, BB))


@triton.jit(do_not_specialize=["Owners", "width", "beam", "normalised"])
def top_tokens(
    Logits, Maxima, LogSums, Owners, Slots, TopLogProbs, TopTokens, width, beam, normalised,
    BLOCKS: tl.constexpr, BB: tl.constexpr, BN: tl.constexpr, RANKS: tl.constexpr,
):  # fmt: skip
    """One beam's 2 × beam best tokens, which lie in the 2 × beam blocks with the best maxima; or its forced one."""
    row = tl.program_id(0)
    slot = tl.load(Owners + row)
    if slot >= 0:
        rank = tl.arange(0, RANKS)
        Slot = Slots + slot * width
        Own = Logits + row.to(tl.int64) * (BLOCKS * BN)
        log_total = _log_total(LogSums, BLOCKS, BB)
        if (tl.abs(log_total) < 1e30) == 0:
            tl.store(Slot + OVERFLOWED, 1)
        forced = tl.load(Slot + PREFIX + tl.load(Slot + STEP))
        if forced >= 0:
            logits = tl.where(rank == 0, tl.load(Own + forced), NEVER)
            tokens = forced + 0 * rank
        else:
            block = tl.arange(0, BB)[None, :]
            maxima = tl.load(Maxima + row * BLOCKS + block, block < BLOCKS, NEVER)
            bounds, blocks = _best_first(maxima, 2 * beam, RANKS)
            chosen = tl.load(Own + blocks[:, None] * BN + tl.arange(0, BN)[None, :], bounds[:, None] > NEVER, NEVER)
            logits, places = _best_first(chosen, 2 * beam, RANKS)
            tokens = _pick(blocks, places // BN) * BN + places % BN
        tl.store(TopLogProbs + row * RANKS + rank, logits - tl.where(normalised > 0, 0.0, log_total))
        tl.store(TopTokens + row * RANKS + rank, tl.where(logits > NEVER, tokens, 0))


@triton.jit(do_not_specialize=["Owners", "Positions", "Tokens", "width", "beam", "room"])
def advance(
    TopLogProbs, TopTokens, Owners, Positions, Tokens, Totals, Slots, Ancestors, History, EndScores, EndPlaces,
    IsEnd, Penalties, Rules, width, beam, room, RANKS: tl.constexpr,
):  # fmt: skip
    """Ranks one sentence's extensions and does all the search's bookkeeping, as `search/beam.py` does.

    `Rules` holds how many hypotheses are wanted, the place of the `Stop`, and how many first tokens are unscored.
    """
    slot = tl.program_id(0)
    if tl.load(Owners + slot * beam) >= 0:
        Slot = Slots + slot * width
        step = tl.load(Slot + STEP)
        limit = tl.load(Slot + LIMIT)
        rank = tl.arange(0, RANKS)
        own = tl.arange(0, RANKS // 2)
        rows = slot * beam + own
        in_beam = rank < beam

        scored = tl.load(TopLogProbs + rows[:, None] * RANKS + rank[None, :], (own < beam)[:, None], NEVER)
        scored = tl.where((step < tl.load(Rules + 2)) & (scored > NEVER), 0, scored)
        log_probs, places = _best_first(scored + tl.load(Totals + rows, own < beam, NEVER)[:, None], 2 * beam, RANKS)
        parents = places // RANKS
        tokens = tl.load(TopTokens + slot * beam * RANKS + places)
        token_log_probs = tl.load(TopLogProbs + slot * beam * RANKS + places)

        closes = (tl.load(IsEnd + tokens) > 0) | (step + 1 >= limit)
        finished = closes & in_beam  # an ending that the beam itself would have pruned is no finished hypothesis
        penalty = tl.load(Penalties + step + 1)
        earlier = tl.load(EndScores + slot * beam + rank, in_beam, NEVER)
        later = tl.where(finished, log_probs / penalty, NEVER)
        both = tl.where(tl.arange(0, 2)[:, None] == 0, earlier[None, :], later[None, :])
        scores, picks = _best_first(both, beam, RANKS)
        ends = tl.load(EndPlaces + slot * beam + picks, picks < beam, 0)
        ends = tl.where(picks < RANKS, ends, (step - 1) * RANKS + picks)

        is_over = (beam == 1) & (tl.max(finished.to(tl.int32)) > 0)  # greedy search ends with its first ending
        totals, live = _best_first(tl.where(closes | is_over, NEVER, log_probs)[None, :], beam, RANKS)
        live_tokens = _pick(tokens, live)
        live_parents = _pick(parents, tl.where(own < beam, _pick(live, own), 0))

        stop = tl.load(Rules + 1)
        to_beat = tl.max(tl.where(rank == tl.load(Rules) - 1, scores, NEVER))
        can_win = tl.max(totals) / tl.where(stop == 0, tl.load(Penalties + limit), penalty) > to_beat
        goes_on = can_win & ((stop != 1) | (to_beat == NEVER)) & (tl.load(Slot + OVERFLOWED) == 0)
        position = tl.load(Positions + slot * beam)

        tl.debug_barrier()  # every thread has read the old state
        tl.store(Slot + STEP, step + 1)
        tl.store(EndScores + slot * beam + rank, scores, in_beam)
        tl.store(EndPlaces + slot * beam + rank, ends, in_beam)
        tl.store(Totals + slot * beam + rank, totals, in_beam)
        tl.store(Tokens + slot * beam + rank, live_tokens, in_beam)
        tl.store(Owners + rows, tl.where(goes_on, slot, -1) + 0 * own, own < beam)
        tl.store(Positions + rows, position + goes_on.to(tl.int32) + 0 * own, own < beam)  # an idle row's stays valid
        Step = History + (slot.to(tl.int64) * room + step) * (FIELDS * RANKS) + rank
        tl.store(Step + LOG_PROBS * RANKS, log_probs.to(tl.int32, bitcast=True))
        tl.store(Step + TOKEN_LOG_PROBS * RANKS, token_log_probs.to(tl.int32, bitcast=True))
        tl.store(Step + TOKENS * RANKS, tokens)
        tl.store(Step + PARENTS * RANKS, parents)
        tl.store(Step + FINISHED * RANKS, finished.to(tl.int32))
        tl.store(Step + LIVE * RANKS, live)
        tl.store(Step + LIVE_LOG_PROBS * RANKS, totals.to(tl.int32, bitcast=True))
        tl.store(Step + LIVE_TOKENS * RANKS, live_tokens)
        for start in range(0, step + 2, 64):
            t = start + tl.arange(0, 64)[None, :]
            inherited = tl.load(Ancestors + (slot * beam + live_parents)[:, None] * room + t, t <= step, 0)
            tl.debug_barrier()
            is_own = (own < beam)[:, None] & (t <= step + 1)
            tl.store(Ancestors + rows[:, None] * room + t, tl.where(t <= step, inherited, own[:, None]), is_own)


@triton.jit(do_not_specialize=["width", "beam", "room"])
def backtrack(Ended, Slots, History, EndScores, EndPlaces, Out, width, beam, room, RANKS: tl.constexpr):
    """One ended sentence's hypotheses, as `Out` [sentence, beam, 2, room]: the ids, and their log-probabilities' bits.

    The last column has the length, which is 0 where there is no hypothesis, and log P.
    """
    slot = tl.load(Ended + tl.program_id(0))
    own = tl.arange(0, RANKS)
    Slot = Slots + slot * width
    is_found = (tl.load(EndScores + slot * beam + own, own < beam, NEVER) > NEVER) & (tl.load(Slot + OVERFLOWED) == 0)
    place = tl.load(EndPlaces + slot * beam + own, is_found, 0)
    length = tl.where(is_found, place // RANKS + 1, 0)
    rank = place % RANKS
    Steps = History + slot.to(tl.int64) * room * (FIELDS * RANKS)
    Ids = Out + (tl.program_id(0) * beam + own) * 2 * room
    tl.store(Ids + room - 1, length, own < beam)
    log_prob = tl.load(Steps + ((length - 1) * FIELDS + LOG_PROBS) * RANKS + rank, is_found, 0)
    tl.store(Ids + 2 * room - 1, log_prob, own < beam)
    longest = tl.max(length)
    for back in range(longest):
        step = longest - 1 - back
        Step = Steps + step * (FIELDS * RANKS)
        is_on = step < length
        tl.store(Ids + step, tl.load(Step + TOKENS * RANKS + rank), is_on)
        tl.store(Ids + room + step, tl.load(Step + TOKEN_LOG_PROBS * RANKS + rank), is_on)
        parent = tl.load(Step + PARENTS * RANKS + rank)
        before = tl.load(Step + (LIVE - FIELDS) * RANKS + parent, is_on & (step > 0), 0)
        rank = tl.where(is_on, before, rank)
