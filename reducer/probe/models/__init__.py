"""Describing a module or a model as plain data."""
