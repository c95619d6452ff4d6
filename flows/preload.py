"""Imported last by the process that stages are forked from."""

import atexit
import gc
import os

gc.freeze()  # a collection in a fork would copy every page that it walks
atexit.register(os._exit, 0)  # unloading torch takes a second, and this process has nothing to save
