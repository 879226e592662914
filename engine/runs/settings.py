"""Every training setting, as a run stores it. The defaults are the base model of "Attention Is All You Need"."""

from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from engine.models.families.recurrent import Bridge, Cell, RecurrentAttention

LIMITS = ("steps", "epochs", "minutes")
_ONLY_FOR = {
    "transformer": {"heads", "d_ff", "activation", "pre_norm"},
    "recurrent": {"cell", "attention", "bidirectional", "bridge"},
}
_SHAPE = {"family", "d_model", "encoder_layers", "decoder_layers", "vocab_size", "head_start"}


def unused_settings(family: str, fine_tunes: bool) -> set[str]:
    """Those of other families. A model that is fine-tuned brings its whole shape and its vocabulary."""
    unused = {key for other, keys in _ONLY_FOR.items() if fine_tunes or other != family for key in keys}
    return unused | (_SHAPE | {"both_directions"} if fine_tunes else {"lora_rank"})


class Settings(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    family: Literal["transformer", "recurrent"] = Field(
        "transformer",
        description="A Transformer sees all words at once. A recurrent model reads them in turn.",
    )
    d_model: int = Field(512, ge=2, le=8192, description="How many numbers stand for each token: the width.")
    encoder_layers: int = Field(6, ge=1, le=64, description="Layers that read the source.")
    decoder_layers: int = Field(6, ge=1, le=64, description="Layers that write the translation.")
    heads: int = Field(8, ge=1, le=128, description="Attention heads in each layer. They divide the width.")
    d_ff: int = Field(2048, ge=1, le=65536, description="The width inside each feed-forward block.")
    activation: Literal["relu", "swish", "gelu"] = Field("relu", description="The feed-forward nonlinearity.")
    pre_norm: bool = Field(
        False,
        description="Normalise before each block, not after. Steadier when deep, but can't be exported.",
    )
    cell: Cell = Field("lstm", description="The recurrent cell. LSTM and GRU have gates that help them remember.")
    bidirectional: bool = Field(True, description="The recurrent encoder also reads from right to left.")
    bridge: Bridge = Field(
        "transform",
        description="What starts the recurrent decoder: the last encoder state, a learned transform of it, "
        "or a transform of the mean of all states.",
    )
    attention: RecurrentAttention = Field(
        "luong",
        description="How a recurrent decoder looks at the source. With none, one vector must hold it all.",
    )

    # Every byte and three special tokens come before the first character.
    vocab_size: int = Field(
        37_000, ge=260, le=500_000, description="Pieces in the vocabulary that both languages share."
    )
    max_tokens: int = Field(250, ge=2, le=512, description="Pairs with more tokens on a side are dropped.")
    valid_sources: int = Field(
        1000,
        ge=1,
        description="Source sentences held out for validation when none are given; at most a tenth.",
    )
    batch_tokens: int = Field(25_000, ge=8, description="Tokens of each language behind one update.")
    device_tokens: int = Field(
        4096,
        ge=8,
        description="The most tokens in one pass, of which a batch may have several. A CUDA card takes as many as fit.",
    )
    packing: Literal["auto", "on", "off"] = Field(
        "auto",
        description="Pack a Transformer's pairs into rows of one shape. Auto does so on a CUDA card, "
        "which then replays each update as a graph.",
    )
    compile_layers: Literal["auto", "on", "off"] = Field(
        "auto", description="Compile the layers of that graph. Auto does so for a long run, if a compiler is there."
    )

    optimiser: Literal["adam", "adamw", "muon", "sgd", "nesterov", "adagrad", "rmsprop"] = Field(
        "adam",
        description="How gradients become updates. The paper uses Adam; Muon learns more in a short run.",
    )
    schedule: Literal["inverse_sqrt", "linear", "constant"] = Field(
        "inverse_sqrt",
        description="After warm-up the rate falls as 1/√step, falls to zero at the limit, or stays.",
    )
    rate: float | None = Field(
        None,
        gt=0,
        le=100,
        description="The peak learning rate. Unset, it is the paper's: 1/√(d_model × warmup).",
    )
    warmup: int = Field(
        4000,
        ge=1,
        description="Steps over which the rate rises. It never takes more than a quarter of a run.",
    )
    weight_decay: float = Field(0.0, ge=0, le=10, description="Pulls weights towards zero, against overfitting.")
    clip: float | None = Field(1.0, gt=0, description="Larger gradients are scaled down to this norm.")
    dropout: float = Field(0.1, ge=0, le=0.9, description="The share of each block's output zeroed at random.")
    label_smoothing: float = Field(
        0.1, ge=0, lt=1, description="The share of each target spread over the whole vocabulary."
    )
    consistency: float = Field(
        0.0,
        ge=0,
        le=100,
        description="R-Drop's weight: each pair passes twice, and the two predictions are drawn together. "
        "It needs dropout, and doubles a step's work.",
    )
    both_directions: float = Field(
        0.0,
        ge=0,
        le=1,
        description="The share of the run, from its start, in which half of the pairs are swapped. "
        "A small corpus gains from it.",
    )
    lora_rank: int = Field(
        16, ge=0, le=1024, description="The rank of LoRA's updates to a decoder-only model. 0 trains all its weights."
    )
    teacher_forcing: float = Field(
        1.0,
        ge=0,
        le=1,
        description="How often the decoder is fed the right previous word, not its own guess.",
    )
    teacher_forcing_end: float | None = Field(
        None, ge=0, le=1, description="The ratio at the run's limit. It moves there in a straight line."
    )
    professor_forcing: float = Field(
        0.0,
        ge=0,
        le=100,
        description="For recurrent models. Above 0, a discriminator tells teacher-forced states from "
        "free-running ones, and fooling it has this weight. The paper's is 1.",
    )
    head_start: bool = Field(
        False,
        description="Start from counts in the corpus, not from noise alone: tokens that share sentence pairs "
        "get like embeddings. A short run gains most.",
    )
    shortlist: int | None = Field(
        None,
        ge=1,
        description="Score each pass against its own tokens and about this many drawn from the vocabulary, which is "
        "faster. The last twentieth of the run uses them all, and so do packed rows.",
    )
    precision: Literal["auto", "float32", "bfloat16", "float16"] = Field(
        "auto", description="Mixed precision. Auto uses 16 bits where the device has them in hardware."
    )

    steps: int | None = Field(100_000, ge=1, description="Stop after this many updates.")
    epochs: float | None = Field(None, gt=0, description="Stop after this many passes over the corpus.")
    minutes: float | None = Field(None, gt=0, description="Stop after this long, preparation included.")
    seed: int = Field(1, ge=0, lt=2**31, description="The same seed gives the same first weights and batches.")
    split_seed: int = Field(
        1, ge=0, lt=2**31, description="Picks the validation pairs. Keep it the same in runs that you will compare."
    )

    checkpoint_minutes: float = Field(10, gt=0, description="The longest time between two checkpoints.")
    min_checkpoints: int = Field(
        10, ge=1, description="A short run still gets this many, evenly spread; a GPU, as many as it has time for."
    )
    checkpoint_steps: int | None = Field(None, ge=1, description="Save every so many steps, not by time.")
    keep: int = Field(5, ge=1, description="How many of the last checkpoints stay on disk, beside the best.")
    snapshot_megabytes: float = Field(
        500, ge=0, description="Disk for light copies of the weights, which show attention over training."
    )
    log_steps: int = Field(10, ge=1, description="Steps between two points of the curves; fewer if they are slow.")
    bleu_pairs: int = Field(500, ge=1, description="Validation pairs translated for BLEU at each checkpoint.")
    bleu_tokenizer: Literal["auto", "13a", "char", "zh", "intl", "none"] = Field(
        "auto", description="How BLEU splits words. Auto fits the script; none is for tokenised text."
    )

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.family == "transformer" and self.d_model % self.heads:
            raise ValueError(f"heads ({self.heads}) must divide d_model ({self.d_model})")
        if self.family == "recurrent" and self.bidirectional and self.d_model % 2:
            raise ValueError(f"d_model ({self.d_model}) must be even for a bidirectional encoder")
        if self.professor_forcing and (self.teacher_forcing < 1 or self.teacher_forcing_end not in (None, 1)):
            raise ValueError("professor_forcing takes the place of scheduled sampling, so teacher_forcing must stay 1")
        if all(getattr(self, limit) is None for limit in LIMITS):
            raise ValueError("a run needs a limit: set steps, epochs or minutes")
        return self
