"""A process that ends one Chrome when its owner dies, even by `kill -9`.

It reads its standard input, which the system closes with the owner. This file is run by its path.
"""

import os
import shutil
import sys
import time
from contextlib import suppress


def end_chromes(*folders: str) -> None:
    """Kill the drivers and browsers that were started with these folders in an option, and delete those."""
    import psutil  # The reaper seldom gets this far, and starts sooner without it.

    while True:  # One process may have been starting another.
        found: set[psutil.Process] = set()
        for process in psutil.process_iter(["cmdline"]):
            command = " ".join(process.info["cmdline"] or ())
            if any(f"={folder}{os.sep}" in command for folder in folders) and process not in found:
                with suppress(psutil.Error):
                    found |= {process, *process.children(recursive=True)}
        if not found:
            break
        for process in found:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        time.sleep(0.02)
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    sys.stdin.buffer.read()
    end_chromes(sys.argv[1])
