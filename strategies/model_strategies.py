"""Further strategies for torch and ONNX models."""

from strategies.core.strategy import Strategy

EARLY: tuple[Strategy, ...] = ()
LATE: tuple[Strategy, ...] = ()
