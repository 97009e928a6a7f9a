"""Go back to the last step that met a requirement which the result has lost. No other module goes back."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from loguru import logger

from reducer.judging.case import Case
from reducer.judging.lessons import Lesson
from reducer.judging.requirements import Candidate


def roll_back(case: Case, lesson: Lesson, first: int = 0, is_late: Callable[[], bool] = lambda: False) -> Case:
    """Return the case just before the step that broke the lesson, with a criterion that requires it from then on.

    The last script is known to break it, and the one at index `first` is taken to meet it. The strides double from
    the end, since most such steps are late ones, and late scripts are quick to run.
    """
    good, bad, stride = first, len(case.history) - 1, 1
    while bad - good > 1 and not is_late():
        middle = max(bad - stride, (good + bad) // 2)
        earlier = case.back_at(middle)
        if lesson.holds(earlier.judge, earlier.script):
            good = middle
        else:
            bad, stride = middle, 2 * stride
    earlier, undone = case.back_at(good), case.history[bad]
    logger.info(f"A step ({undone.by}) {lesson.loss}; going back to before it.")
    judge = earlier.judge.after_rollback(lesson, earlier.script, Candidate(undone.script(), by=undone.by))
    return replace(earlier, judge=judge)
