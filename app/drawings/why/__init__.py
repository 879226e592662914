"""The drawings of the Why tab and of `beamscope explain`."""
