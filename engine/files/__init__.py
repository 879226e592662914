"""Reading and writing files: text, archives and format versions."""
