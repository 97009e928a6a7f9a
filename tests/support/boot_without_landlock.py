"""Starts the probe as it is on a kernel that has no Landlock."""

import importlib
import runpy
import sys
from pathlib import Path

del sys.path[0]
boot = runpy.run_path(str(Path(__file__).parents[2] / "reducer" / "probe" / "boot.py"))
boot["load_packages"]()
importlib.import_module(f"{boot['PACKAGE']}.confinement.landlock").is_available = bool
importlib.import_module(f"{boot['PACKAGE']}.process.server").main(sys.argv[2:])
