"""What Hugging Face calls our weights. Where we have one name for several, they are stacked in that order."""

from engine.models.config import BertConfig, ModelConfig, T5Config, TransformerConfig

Table = dict[str, tuple[str, ...]]


def foreign_names(config: ModelConfig) -> Table:
    """From our name for a module, or a single weight, to theirs."""
    if isinstance(config, T5Config):
        return _t5(config)
    if isinstance(config, BertConfig):
        return _bert(config)
    assert isinstance(config, TransformerConfig)
    return _marian(config)


def foreign_keys(table: Table, name: str) -> tuple[str, ...]:
    module, _, leaf = name.rpartition(".")
    return table.get(name) or tuple(f"{theirs}.{leaf}" for theirs in table[module])


def _layers(ours: str, theirs: str, count: int, parts: dict[str, str]) -> Table:
    return {
        f"{ours}.{i}.{part}": tuple(f"{theirs}.{i}.{name}" for name in names.split())
        for i in range(count)
        for part, names in parts.items()
    }


def _marian(config: TransformerConfig) -> Table:
    encoder = {
        "attention.query_key_value": "self_attn.q_proj self_attn.k_proj self_attn.v_proj",
        "attention.out": "self_attn.out_proj",
        "attention_norm": "self_attn_layer_norm",
        "feed_forward.up": "fc1",
        "feed_forward.down": "fc2",
        "feed_forward_norm": "final_layer_norm",
    }
    decoder = encoder | {
        "cross.query": "encoder_attn.q_proj",
        "cross.key_value": "encoder_attn.k_proj encoder_attn.v_proj",
        "cross.out": "encoder_attn.out_proj",
        "cross_norm": "encoder_attn_layer_norm",
    }
    return {
        "embedding": ("model.decoder.embed_tokens" if config.source_vocab_size else "model.shared",),
        "source_embedding": ("model.encoder.embed_tokens",),
        "output": ("lm_head",),
        "output.bias": ("final_logits_bias",),
        **_layers("encoder", "model.encoder.layers", config.encoder_layers, encoder),
        **_layers("decoder", "model.decoder.layers", config.decoder_layers, decoder),
    }


def _t5(config: T5Config) -> Table:
    def block(last: int) -> dict[str, str]:
        dense = f"layer.{last}.DenseReluDense"
        return {
            "attention.query_key_value": " ".join(f"layer.0.SelfAttention.{part}" for part in "qkv"),
            "attention.out": "layer.0.SelfAttention.o",
            "attention_norm": "layer.0.layer_norm",
            "feed_forward.up": f"{dense}.wi_0 {dense}.wi_1" if config.gated else f"{dense}.wi",
            "feed_forward.down": f"{dense}.wo",
            "feed_forward_norm": f"layer.{last}.layer_norm",
        }

    cross = {
        "cross.query": "layer.1.EncDecAttention.q",
        "cross.key_value": "layer.1.EncDecAttention.k layer.1.EncDecAttention.v",
        "cross.out": "layer.1.EncDecAttention.o",
        "cross_norm": "layer.1.layer_norm",
    }
    return {
        "embedding": ("shared",),
        "output": ("lm_head",),
        "encoder_norm": ("encoder.final_layer_norm",),
        "decoder_norm": ("decoder.final_layer_norm",),
        "encoder_distances": ("encoder.block.0.layer.0.SelfAttention.relative_attention_bias",),
        "decoder_distances": ("decoder.block.0.layer.0.SelfAttention.relative_attention_bias",),
        **_layers("encoder", "encoder.block", config.encoder_layers, block(1)),
        **_layers("decoder", "decoder.block", config.decoder_layers, block(2) | cross),
    }


def _bert(config: BertConfig) -> Table:
    layer = {
        "attention.query_key_value": "attention.self.query attention.self.key attention.self.value",
        "attention.out": "attention.output.dense",
        "attention_norm": "attention.output.LayerNorm",
        "feed_forward.up": "intermediate.dense",
        "feed_forward.down": "output.dense",
        "feed_forward_norm": "output.LayerNorm",
    }
    return {
        "embedding": ("embeddings.word_embeddings",),
        "position_embedding": ("embeddings.position_embeddings",),
        "segment_embedding": ("embeddings.token_type_embeddings",),
        "embedding_norm": ("embeddings.LayerNorm",),
        **_layers("encoder", "encoder.layer", config.encoder_layers, layer),
    }
