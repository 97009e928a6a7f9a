"""How forked runs and fresh processes share the cores."""

import contextlib
import threading

from reducer.running.slots import Slots


def asking(slots, is_fork):
    """Return an event that is set once a thread has had a slot."""
    had = threading.Event()

    def ask():
        with slots.taken(is_fork):
            had.set()

    threading.Thread(target=ask, daemon=True).start()
    return had


def test_no_more_run_than_there_are_slots():
    slots = Slots(2)
    with slots.taken(is_fork=True), slots.taken(is_fork=False):
        waiting = [asking(slots, is_fork) for is_fork in (True, False)]
        assert not any(each.wait(0.1) for each in waiting)
    assert all(each.wait(30) for each in waiting)


def test_fresh_runs_take_every_slot_where_nothing_is_forked():
    slots = Slots(2)
    with slots.taken(is_fork=False):
        assert asking(slots, is_fork=False).wait(30)


def test_fresh_runs_leave_the_last_slot_while_forks_run():
    slots = Slots(3)
    with contextlib.ExitStack() as fresh:
        fresh.enter_context(slots.taken(is_fork=False))
        fresh.enter_context(slots.taken(is_fork=False))
        with slots.taken(is_fork=True):
            third = asking(slots, is_fork=False)
        with slots.taken(is_fork=True):  # the next of a chain
            assert not third.is_set()
        assert third.wait(30)
