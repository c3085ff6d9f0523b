"""Loads libshmdis, so that the extension module finds it whatever its path.

The package carries no copy. The library has to match the store's format, so it is the one installed with the server.
"""
import ctypes
import os

try:
    ctypes.CDLL(os.environ.get("SHMDIS_LIBRARY", "libshmdis.so.0"))
except OSError as error:
    raise ImportError(f"cannot load libshmdis ({error}). Install shmdis on this machine, or set SHMDIS_LIBRARY to the "
                      "path of the libshmdis.so that was built with the server") from None
