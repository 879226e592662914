"""The networks: their protocol, shared layers, the KV cache, the tap, and one home for each family."""
