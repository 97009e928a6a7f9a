"""Rewrites of a model that get it past a failure. Each is a few lines for the user's own script."""
