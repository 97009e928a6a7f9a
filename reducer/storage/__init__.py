"""The output folder, and what `--resume` reads from it."""
