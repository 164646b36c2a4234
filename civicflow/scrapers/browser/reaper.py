"""A process that ends one Chrome when its owner dies, even by `kill -9`.

It reads its standard input, which the system closes with the owner. This file is run by its path.
"""

import os
import shutil
import sys
from contextlib import suppress


def end_chrome(folder: str) -> None:
    """Kill the driver and the browser that were started with this folder in an option, and delete it."""
    import psutil  # The reaper seldom gets this far, and starts sooner without it.

    while True:  # One process may have been starting another.
        found = []
        for process in psutil.process_iter(["cmdline"]):
            if any(f"={folder}{os.sep}" in argument for argument in process.info["cmdline"] or ()):
                with suppress(psutil.Error):
                    found += [process, *process.children(recursive=True)]
        if not found:
            break
        for process in found:
            with suppress(psutil.NoSuchProcess):
                process.kill()
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    sys.stdin.buffer.read()
    end_chrome(sys.argv[1])
