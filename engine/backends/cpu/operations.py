"""What the kernels can be asked to do. Python writes these records, and compiled code reads them.

Each field takes eight bytes. A tensor or array is contiguous, and is passed as its address; None is address 0.
Every operation works on all the rows of its program, and no row's result depends on another's.
"""

from typing import Annotated, Any, NamedTuple

Floats = Annotated[Any, "float32"]
Ints = Annotated[Any, "int32"]
Longs = Annotated[Any, "int64"]
Quantised = Annotated[Any, "int32"]  # rounded values, read as words of two int16 or four bytes

# In int16 a row is summed in this many spans. Two spans no longer than INT16_LENGTH have a product under 2^31, even
# once they are rounded, so nothing can overflow. Four spans leave each element one bit more than one would.
SPANS = 4
INT16_LENGTH = 46_000
INT16_PEAK = 32_767
LEAST_SCALE = 1e-20
ACTIVATIONS = ("relu", "swish", "gelu", "gelu_new")


class Quantise(NamedTuple):
    """Rounds each row: x × smoothing ≈ scale × (quantised − zero). To int16, or with `zeros` to unsigned bytes."""

    x: Floats  # [row, stride]
    stride: int
    width: int
    smoothing: Floats  # [width], or None
    quantised: Quantised  # [row, words]
    words: int  # whole vectors of values, in each span
    scales: Floats  # [row]
    zeros: Ints  # [row], or None


class Pack(NamedTuple):
    """Rounds each row of weights: (x − centre) × factors ≈ scale × quantised. It becomes a column of a `Product`."""

    x: Floats  # [row, width]
    width: int
    is_bfloat16: int  # `x` is then that, in whole vectors
    centre: Floats  # [width], or None
    factors: Floats  # [width]
    in_bytes: int
    words: int
    first_column: int  # where the first row goes
    weights: Quantised  # this and the next two as `Product` has them
    column_scales: Floats
    column_sums: Ints


class Product(NamedTuple):
    """A linear layer, on the rows that `Quantise` wrote."""

    quantised: Quantised  # with room for a whole last tile of rows
    words: int
    scales: Floats
    zeros: Ints
    weights: Quantised  # [block, words, column of the block]
    column_scales: Floats  # this and the next two fill whole blocks
    column_sums: Ints
    bias: Floats
    columns: int
    out: Floats  # [row, columns]
    adds: int  # whether to add to what `out` holds


class Normalise(NamedTuple):
    """A layer norm if it `centres`, or else an RMS norm."""

    x: Floats  # [row, width]
    width: int
    centres: int
    eps: float
    weight: Floats
    bias: Floats  # or None
    out: Floats  # may be `x`
    adds: int  # whether to add to what `out` holds


class Activate(NamedTuple):
    """In place. A gated row has two halves, and the first becomes activation(first) × second."""

    x: Floats  # [row, width], or if gated [row, 2 × width]
    width: int
    activation: int  # its place in ACTIVATIONS
    gated: int


class Rotate(NamedTuple):
    """RoPE (Su et al., 2021), in place: element i of a head and element i of its second half turn together."""

    x: Floats  # [row, stride]: first the heads to turn
    stride: int
    heads: int
    d_head: int
    positions: Ints  # [row]
    rope: Floats  # [position, cosine or sine, d_head / 2]
    gains: Floats  # [head, d_head], of an RMS norm of each head; or None
    eps: float
    norms_after: int  # whether that norm follows the rotation


class StoreKV(NamedTuple):
    """Puts each row's keys and values into its sentence's KV cache."""

    x: Floats  # [row, stride]: from `offset` on, the keys of every head, then the values
    stride: int
    offset: int
    heads: int
    d_head: int
    firsts: Ints  # [sentence + 1]: where each sentence's rows start
    slot_mapping: Ints  # [sentence]: its entry in the KV cache
    positions: Ints  # [row]
    indirection: Ints  # [row, position]: the slot that holds each position of the row's past
    indirection_stride: int  # 0 if all rows share one
    cache: Quantised  # int16 [entry, head, slot, key or value, d_head in whole vectors]
    cache_scales: Floats  # [entry, head, slot, key or value]
    slots: int


class Attend(NamedTuple):
    """Each row's queries attend to its sentence's KV cache. The fields that `StoreKV` has too mean the same."""

    x: Floats  # [row, stride]: first the queries of every head
    stride: int
    heads: int
    d_head: int
    firsts: Ints
    slot_mapping: Ints
    positions: Ints
    indirection: Ints
    indirection_stride: int
    cache: Quantised
    cache_scales: Floats
    slots: int
    most_positions: int  # that a row sees
    lengths: Ints  # [entry]: how many positions a row sees. With None, it sees up to its own
    window: int  # it sees only the last so many of them; 0 for all
    scale: float
    bias: Floats  # [head, span, span], by the positions of query and key; or None
    span: int
    off: Ints  # [head]: which pass nothing on; or None
    weights: Floats  # [row, head, most_positions], to be filled in; or None
    out: Floats  # [row, head, d_head]
    group: int  # how many neighbouring heads share one head of the cache


class LogSoftmax(NamedTuple):
    """In place."""

    x: Floats  # [row, width]
    width: int


class Rank(NamedTuple):
    """The 2 × `beams` largest of `so_far` + x, in order. A row is a sentence. Of equals, the earlier comes first.

    What is not a number counts as minus infinity, whose beam and token are valid but mean nothing.
    """

    x: Floats  # [row, beam, width]
    width: int
    beams: int
    so_far: Floats  # [row, beam]
    scores: Floats  # [2, row, rank]: the sums, then x alone
    places: Longs  # [2, row, rank]: the place in x's last dimension, then the beam


class RunArguments(NamedTuple):
    """One run of a program."""

    records: Longs  # [operation, RECORD_WORDS]
    operations: int
    rows: int
    sentences: int
    threads: int
    scratch: Floats  # [thread, scratch_size]
    scratch_size: int


Operation = Quantise | Product | Normalise | Activate | StoreKV | Attend | LogSoftmax | Rank | Rotate | Pack
OPERATIONS = (Quantise, Product, Normalise, Activate, StoreKV, Attend, LogSoftmax, Rank, Rotate, Pack)
# A record holds how many parts threads have claimed and finished, the operation's place above, and its fields.
CLAIMED, FINISHED, KIND, FIELDS = range(4)
RECORD_WORDS = 32
# The compiled code's one function, and the first words of the lines that the compiler's process prints.
ENTRY = "interpret"
PROGRESS_LINE = "stage"
CODE_LINE = "code"
