"""The connection to the real server on Windows or Wine."""

import ctypes
from collections import Counter

from riskxl.hosts.excel import client

_restart_counts = Counter()


def activate_server(dll_path, command, mode):
    """As client.activate_server, with a workaround for Wine.

    Windows revokes the class ID of a dead server, but Wine 8 does not, so the DLL cannot reuse it.
    The DLL creates a class ID for each distinct command, and the server ignores extra arguments.
    """
    try:
        return client.activate_server(dll_path, f"{command} {_restart_counts[command]}", mode)
    except ConnectionError as error:
        is_wine = hasattr(ctypes.CDLL("ntdll"), "wine_get_version")
        if not (is_wine and "Could not activate" in str(error)):
            raise
    _restart_counts[command] += 1
    return client.activate_server(dll_path, f"{command} {_restart_counts[command]}", mode)
