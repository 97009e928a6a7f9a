"""A live display on a terminal, plain lines elsewhere."""

from __future__ import annotations

import contextlib
import re
import sys
import threading
from collections.abc import Iterator

import loguru
from loguru import logger
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.text import Text

from reducer.progress import Progress

_LINE_EVERY = 2.0  # seconds between plain lines, at least
_LONGEST_SILENCE = 15.0


def printable(text: str) -> str:
    """Text from a script or an error must not steer the terminal."""
    encoding = sys.stdout.encoding or "utf-8"
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text).encode(encoding, "replace").decode(encoding)


def _doing(progress: Progress) -> str:
    return f"[{progress.axis}] {progress.activity}" if progress.axis else progress.activity


def _amount(progress: Progress) -> str:
    if progress.total:
        return f"{progress.done} of {progress.total} done"
    return f"{progress.first_tokens} -> {progress.tokens} tokens" if progress.tokens else ""


def _figures(progress: Progress) -> str:
    runs, seconds = progress.runs(), progress.seconds
    parts = [_amount(progress), f"{runs} runs ({runs / max(seconds, 0.1):.1f}/s)" if runs else "", f"{seconds:.0f} s"]
    return ", ".join(filter(None, parts))


def _panel(progress: Progress, spinner: Spinner) -> RenderableType:
    spinner.update(text=Text(_doing(progress)))
    signature = Text(printable(progress.signature), "bold red", no_wrap=True, overflow="ellipsis")
    bar: list[RenderableType] = [ProgressBar(progress.total, progress.done, width=40), Text()] if progress.total else []
    return Group(*([signature] if progress.signature else []), spinner, *bar, Text(f"  {_figures(progress)}", "dim"))


def _print_lines(progress: Progress, stop: threading.Event) -> None:
    shown, at = "", 0.0
    while not stop.wait(_LINE_EVERY):
        if _amount(progress) != shown or (shown and progress.seconds - at > _LONGEST_SILENCE):
            shown, at = _amount(progress), progress.seconds
            logger.info(f"{_figures(progress)}: {_doing(progress)}")


@contextlib.contextmanager
def showing(progress: Progress, quiet: bool, verbose: bool) -> Iterator[None]:
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    logger.remove()
    logger.enable("reducer")
    level = "DEBUG" if verbose else "WARNING" if quiet else "INFO"

    def say(message: loguru.Message) -> None:
        clock = f"{progress.seconds:6.1f} s  " if verbose else ""
        console.print(printable(clock + message.record["message"]))

    logger.add(say, level=level)
    if quiet:
        yield
    elif console.is_terminal and not console.is_dumb_terminal:
        spinner = Spinner("dots")
        with Live(
            console=console, get_renderable=lambda: _panel(progress, spinner), transient=True, refresh_per_second=6
        ):
            yield
    else:
        stop = threading.Event()
        threading.Thread(target=_print_lines, args=(progress, stop), daemon=True).start()
        try:
            yield
        finally:
            stop.set()
