"""The command with which a host starts riskxl's Python."""

import sys


def build_command(module: str) -> list[str]:
    """Return the command that runs `module` in the current interpreter, with a fixed `sys.path`.

    -P omits the working directory, often a workbook's; -E ignores PYTHONPATH and PYTHONHOME. -I
    would do both, but would also hide packages installed with `pip --user`. The installer excludes
    those with -s, which is passed on.
    """
    options = ["-E", "-P", "-s"] if sys.flags.no_user_site else ["-E", "-P"]
    return [sys.executable, *options, "-m", module]
