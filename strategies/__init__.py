"""Pure functions from a script, and the facts observed about it, to edits. Internal: see docs/architecture.md."""
