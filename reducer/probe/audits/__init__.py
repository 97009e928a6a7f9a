"""The properties that TVM should have, checked on what a script has just done with it."""
