"""The local server: three protocols that translators' tools speak, on one port."""

PORT = 8500  # where OPUS-CAT's plug-ins look
