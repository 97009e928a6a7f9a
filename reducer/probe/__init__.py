"""The only code that runs in the user's interpreter.

It needs the standard library and whatever the user's script imports, runs on Python 3.9, and talks to the
reducer in JSON. `boot.py` loads it under a private name, so imports between these modules are relative.
"""
