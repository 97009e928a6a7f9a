"""The command line, the progress display and the summaries."""

from reducer.cli.arguments import main

__all__ = ["main"]
