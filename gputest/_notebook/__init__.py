"""The IPython extension, and HTML displays."""
