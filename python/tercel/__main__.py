"""Starts the `tercel` command, which is a program in the package's folder."""

import os
import signal
import sys
from pathlib import Path

from . import _native


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the command would inherit that
    os.execv(Path(_native.__file__).with_name("tercel"), ["tercel", *sys.argv[1:]])


if __name__ == "__main__":
    main()
