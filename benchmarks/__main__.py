"""`make bench`: every benchmark, each in a process of its own. `python -m benchmarks NAME...` runs some."""

import subprocess
import sys
from pathlib import Path

NEED_FULL = ("collecting", "storage", "verdict")  # Without it, these leave out a target.

names = sys.argv[1:] or [
    path.stem
    for path in sorted(Path(__file__).parent.glob("[a-z]*.py"))
    if 'if __name__ == "__main__":' in path.read_text()
]
broken = []
for name in names:
    print(f"\n{name}", flush=True)
    command = [sys.executable, "-m", f"benchmarks.{name}", *["--full"] * (name in NEED_FULL)]
    if subprocess.run(command, check=False).returncode:
        broken.append(name)
sys.exit(f"These did not run to their end: {', '.join(broken)}" if broken else 0)
