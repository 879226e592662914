"""The two fronts on the engine: the window and the command line."""
