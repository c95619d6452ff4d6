"""Imported first by the server that stages are forked from, which has no other hook. Elsewhere it does nothing."""

import atexit
import os
import sys

from lendfolio.process import collect_rarely

if any("multiprocessing.forkserver" in argument for argument in sys.orig_argv):
    collect_rarely()
    atexit.register(os._exit, 0)  # unloading torch takes a second, and this process has nothing to save
