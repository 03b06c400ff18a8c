"""Operates the riskxl menu and its dialogs in a `keystrokes.Window`, with keystrokes only."""

import subprocess
import time

from riskxl.hosts.menu.actions import MENU

TIMEOUT_SECONDS = 60
_ITEMS = [item for items in MENU.values() for item in items]


def wait_until(get_result, description):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        if result := get_result():
            return result
        time.sleep(0.05)
    raise TimeoutError(f"no {description} within {TIMEOUT_SECONDS} s")


class Keyboard:
    """Types in the windows of `window`'s display. A window is found by a pattern of its title."""

    def __init__(self, window, workbook_title):
        self._environment, self._workbook_title = window.environment, workbook_title

    def _run_xdotool(self, *arguments):
        command = ["xdotool", *arguments]
        output = subprocess.run(command, env=self._environment, capture_output=True, text=True)
        return output.stdout.split()

    def find_windows(self, title):
        return self._run_xdotool("search", "--onlyvisible", "--name", title)

    def focus_window(self, title):
        window_id = wait_until(lambda: self.find_windows(title), f"window {title}")[0]
        self._run_xdotool("windowraise", window_id, "windowfocus", "--sync", window_id)
        return window_id

    def press_keys(self, *keys):
        self._run_xdotool("key", "--delay", "40", *keys)

    def press_workbook_keys(self, *keys):
        self.focus_window(self._workbook_title)
        self.press_keys(*keys)

    def enter_text(self, text):
        self._run_xdotool("type", "--delay", "8", "--", text)
        self.press_keys("Return")

    def choose_action(self, name):
        index, item = next((i, item) for i, item in enumerate(_ITEMS) if name in item.actions)
        submenu_keys = ["Right", *["Down"] * list(item.actions).index(name)]
        keys = ["Down"] * index + submenu_keys * (len(item.actions) > 1)
        self.press_workbook_keys("alt+k", *keys, "Return")

    def answer_dialog(self, text="", title="^riskxl$"):
        """Type `text` over the dialog's default, press Enter, and wait for it to close."""
        window_id = self.focus_window(title)
        if text:
            self.press_keys("ctrl+a")
        self.enter_text(text)
        wait_until(lambda: window_id not in self.find_windows(title), f"closing of {title}")
