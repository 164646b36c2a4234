"""A process that ends one Chrome when its owner closes it or dies, even by `kill -9`.

It reads its standard input, which the system closes with the owner. This file is run by its path.
"""

import os
import shutil
import sys
from contextlib import suppress

import psutil


def _chrome_of(folder: str) -> list[psutil.Process]:
    """The driver and the browser are started with the folder in an option. The rest descend from them."""
    found = []
    for process in psutil.process_iter(["cmdline"]):
        if any(f"={folder}{os.sep}" in argument for argument in process.info["cmdline"] or ()):
            with suppress(psutil.Error):
                found += [process, *process.children(recursive=True)]
    return found


def main(folder: str) -> None:
    sys.stdin.buffer.read()
    while processes := _chrome_of(folder):  # One may have been starting another.
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(sys.argv[1])
