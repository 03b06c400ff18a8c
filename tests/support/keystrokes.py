"""A LibreOffice window on a virtual display, with the extension installed, for real keystrokes.

    with start_window("de-DE") as window:
        window.send_request("open", path.as_uri())
        is_accepted = window.send_request("type_entry", "Risks!I2", "5% to 25%")
        window.send_request("read_cell", "Risks!R2")

Percent entry, date recognition, AutoCorrect, AutoInput and validation act only on keystrokes, so
tests/support/libreoffice.py, which sets cells through UNO, cannot show them.
"""

import os
import shutil
import subprocess
from contextlib import contextmanager

from tests.support.libreoffice import (
    Office,
    _skip_or_fail,
    create_empty_profile,
)

_CONFIGURATION_ITEM = (
    '<item oor:path="/org.openoffice.{}"><prop oor:name="{}"><value>{}</value></prop></item>'
)


class Window(Office):
    """Accepts the requests of `Session` in tests/support/keystrokes_driver.py."""

    driver_name = "keystrokes_driver.py"

    def __init__(self, profile, environment):
        super().__init__(profile, env=environment)
        self.environment = environment


@contextmanager
def _start_display():
    """Yield the name of a new Xvfb display."""
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1366x768x24", "-nolisten", "tcp"]
    with subprocess.Popen([*command, "-noreset"], stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f":{server.stdout.readline().strip()}"
        finally:
            server.terminate()


def _create_profile(locale):
    """A profile with the extension and `locale`. Every input setting keeps its default."""
    profile = create_empty_profile()
    profile.install()
    items = (
        ("Setup/L10N", "ooSetupSystemLocale", locale),
        ("Setup/Product", "ooSetupLastVersion", "99.9"),
        ("Office.Common/Misc", "FirstRun", "false"),
        ("Office.Common/Misc", "ShowTipOfTheDay", "false"),
    )
    settings = "".join(_CONFIGURATION_ITEM.format(*item) for item in items)
    (profile.directory / "user" / "registrymodifications.xcu").write_text(
        f'<oor:items xmlns:oor="http://openoffice.org/2001/registry">{settings}</oor:items>'
    )
    return profile


@contextmanager
def start_window(locale):
    for program in ("Xvfb", "xdotool", "setxkbmap"):
        if not shutil.which(program):
            _skip_or_fail(f"{program} is not installed")
    with _start_display() as display:
        environment = os.environ | {"DISPLAY": display, "SAL_USE_VCLPLUGIN": "gen"}
        environment |= {"LC_ALL": "C.UTF-8"}
        # xdotool remaps a key for a character that the layout lacks, which races with the reader.
        layout = ["setxkbmap", "us", "-option", "eurosign:e,lv3:ralt_switch"]
        subprocess.run(layout, env=environment, check=True)
        with Window(_create_profile(locale), environment) as window:
            yield window
