"""All that paints a figure, with the same code on screen and into a file."""
