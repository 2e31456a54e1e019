"""Python imports this at start-up. Any version of Python may, so the syntax here stays plain."""

import importlib
import os
import sys

if tuple(sys.version_info) >= (3, 9) and "CHAOSPLAY_SHIM" in os.environ:
    importlib.import_module("chaosplay_shim.start").start()
