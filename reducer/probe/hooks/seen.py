"""Report the plain values that the script's own expressions had."""


def install() -> None:
    """Called just before the script starts, in runs that report facts."""
