"""One reader for each kind of file. `registry.py` lists them."""
