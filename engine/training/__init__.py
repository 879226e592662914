"""From a corpus to a run folder of checkpoints."""
