"""Remove a scratch folder, in which a script or an overlay may have left folders that cannot be entered."""

from __future__ import annotations

import contextlib
import os
import shutil

_TRIES = 5  # a run that is being ended may still add to the folder


def remove_tree(top: str) -> None:
    for _ in range(_TRIES):
        _open_up(top)
        shutil.rmtree(top, ignore_errors=True)
        if not os.path.lexists(top):
            return


def _open_up(top: str) -> None:
    for root, folders, _ in os.walk(top):
        for name in folders:
            path = os.path.join(root, name)
            if not os.path.islink(path):  # a link may lead to a folder of the user's
                with contextlib.suppress(OSError):
                    os.chmod(path, 0o700)
