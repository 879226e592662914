"""The recurrent network, with additive attention (Bahdanau et al., 2015), Luong et al.'s (2015), or none."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from engine.models.config import Kind
from engine.models.families.recurrent import RecurrentConfig
from engine.models.layers import dropout, padding_bias
from engine.models.protocol import Seq2Seq
from engine.models.tap import Tap, offer, offer_weights

CELLS = {"rnn": nn.RNN, "lstm": nn.LSTM, "gru": nn.GRU}


@dataclass
class RecurrentState:
    states: Tensor  # [batch, source, d_model]
    keys: Tensor  # [batch, source, d_model]
    source_bias: Tensor  # [batch, 1, 1, source]
    hidden: Tensor  # [1 (LSTM: 2), layer, batch, beam, d_model]
    tap: Tap | None

    def select(self, beams: Tensor, sentences: Tensor | None = None) -> None:
        if sentences is None:
            sentences = torch.arange(len(beams), device=beams.device)
        else:
            self.states = self.states[sentences]
            self.keys = self.keys[sentences]
            self.source_bias = self.source_bias[sentences]
        self.hidden = self.hidden[:, :, sentences[:, None], beams]


class Recurrent(Seq2Seq):
    config: RecurrentConfig

    def __init__(self, config: RecurrentConfig) -> None:
        super().__init__()
        self.config = config
        d_model = config.d_model
        cell = CELLS[config.cell]
        self.embedding = nn.Embedding(config.vocab_size, d_model, config.pad_id)
        self.encoder = cell(
            d_model,
            d_model // 2 if config.bidirectional else d_model,
            config.encoder_layers,
            batch_first=True,
            bidirectional=config.bidirectional,
        )
        # Bahdanau's decoder reads the context beside the word; Luong's attends after its step.
        reads = 2 * d_model if config.attention == "bahdanau" else d_model
        self.decoder = cell(reads, d_model, config.decoder_layers, batch_first=True)
        if config.bridge != "last":
            self.bridge = nn.Linear(d_model, config.decoder_layers * d_model)
        if config.attention != "none":
            self.key = nn.Linear(d_model, d_model, bias=False)
        if config.attention == "bahdanau":
            self.query = nn.Linear(d_model, d_model)
            self.energy = nn.Linear(d_model, 1, bias=False)
        self.readout = nn.Linear(d_model if config.attention == "none" else 2 * d_model, d_model)
        self.output = nn.Linear(d_model, config.vocab_size)
        self.output.weight = self.embedding.weight

    def start_tapped(self, source: Tensor, beams: int, steps: int, tap: Tap | None) -> RecurrentState:
        return self._encode(source, beams, tap)

    def advance(self, tokens: Tensor, state: RecurrentState) -> Tensor:
        features = self._decode(tokens.unsqueeze(2), state).squeeze(2)
        return offer(state.tap, "decoder", "residual", self.config.decoder_layers - 1, features)

    def features(self, source: Tensor, inputs: Tensor, tap: Tap | None = None) -> Tensor:
        features = self._decode(inputs.unsqueeze(1), self._encode(source, 1, tap)).squeeze(1)
        return offer(tap, "decoder", "residual", self.config.decoder_layers - 1, features)

    def _embed(self, tokens: Tensor, kind: Kind, tap: Tap | None) -> Tensor:
        """[batch, token, d_model]."""
        words = offer(tap, kind, "embedding", 0, self.embedding(tokens))
        return dropout(words * self.config.d_model**0.5, self.config.dropout, self.training)

    def _encode(self, source: Tensor, beams: int, tap: Tap | None) -> RecurrentState:
        config = self.config
        padding = source == self.config.pad_id
        lengths = (~padding).sum(1)
        embedded = self._embed(source, "encoder", tap)
        # Packing keeps padding out of every state, in both directions.
        packed = pack_padded_sequence(embedded, lengths.cpu(), batch_first=True, enforce_sorted=False)
        outputs, final = self.encoder(packed)
        states = pad_packed_sequence(outputs, batch_first=True, total_length=source.shape[1])[0]
        states = offer(tap, "encoder", "residual", config.encoder_layers - 1, states)
        # [part, layer × direction, batch, width]. An LSTM's state has two parts, the others' one.
        final = torch.stack(final) if config.cell == "lstm" else final[None]
        last = final[:, -2 if config.bidirectional else -1 :].transpose(1, 2).flatten(2)  # [part, batch, d_model]
        hidden = last.unsqueeze(1).expand(-1, config.decoder_layers, -1, -1)
        if config.bridge != "last":
            summary = last[0] if config.bridge == "transform" else states.sum(1) / lengths[:, None]
            context = self.bridge(summary).tanh().unflatten(1, (config.decoder_layers, -1)).transpose(0, 1)
            hidden = context.expand_as(hidden)
        if tap is not None:  # the decoder's first states, [batch, layer, d_model]
            hidden = torch.cat(
                [offer(tap, "cross", "stream", 0, hidden[0].transpose(0, 1)).transpose(0, 1)[None], hidden[1:]]
            )
        keys = states if config.attention == "none" else self.key(states)
        hidden = hidden.unsqueeze(3).expand(-1, -1, -1, beams, -1)
        return RecurrentState(states, keys, padding_bias(padding, states.dtype), hidden, tap)

    def _decode(self, tokens: Tensor, state: RecurrentState) -> Tensor:
        """Features [batch, beam, step, d_model] of `tokens` [batch, beam, step]."""
        embedded = self._embed(tokens.flatten(1), "decoder", state.tap).unflatten(1, tokens.shape[1:])
        if self.config.attention == "bahdanau":
            steps = []
            for word in embedded.split(1, 2):
                context = self._attend(state.hidden[0, -1].unsqueeze(2), state)
                steps.append(torch.cat([self._recur(torch.cat([word, context], 3), state), context], 3))
            x = torch.cat(steps, 2)
        else:
            x = self._recur(embedded, state)
            if self.config.attention == "luong":
                x = torch.cat([x, self._attend(x, state)], 3)
        return dropout(self.readout(x).tanh(), self.config.dropout, self.training)

    def _recur(self, x: Tensor, state: RecurrentState) -> Tensor:
        rows = x.shape[:2]
        is_lstm = self.config.cell == "lstm"
        hidden = state.hidden.flatten(2, 3).contiguous()
        outputs, hidden = self.decoder(x.flatten(0, 1), hidden.unbind() if is_lstm else hidden[0])
        state.hidden = (torch.stack(hidden) if is_lstm else hidden[None]).unflatten(2, rows)
        return offer(state.tap, "decoder", "stream", 0, outputs.reshape(rows[0], -1, outputs.shape[2])).view(
            *x.shape[:3], -1
        )

    def _attend(self, x: Tensor, state: RecurrentState) -> Tensor:
        """The context [batch, beam, step, d_model] for decoder states of that shape: one head of one layer."""
        tap = state.tap
        is_additive = self.config.attention == "bahdanau"
        queries = x.flatten(1, 2).unsqueeze(1)  # [batch, 1, query, d_model]
        if is_additive:
            queries = self.query(queries)
        keys = state.keys.unsqueeze(1)  # [batch, 1, source, d_model]
        values = state.states.unsqueeze(1)
        if tap is not None:
            queries = offer(tap, "cross", "queries", 0, queries)
            keys = offer(tap, "cross", "keys", 0, keys)
            values = offer(tap, "cross", "values", 0, values)
        if is_additive:
            products = self.energy((queries.unsqueeze(3) + keys.unsqueeze(2)).tanh()).squeeze(4)
        else:
            products = queries @ keys.mT
        if tap is None:
            return ((products + state.source_bias).softmax(-1) @ values).view(x.shape)
        weights = offer_weights(tap, "cross", 0, products, state.source_bias)
        return offer(tap, "cross", "heads", 0, weights @ values).reshape(x.shape)
