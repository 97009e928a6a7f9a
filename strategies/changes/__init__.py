"""Edits that are not reductions: each asks a question about a script, or gets it past a failure."""
