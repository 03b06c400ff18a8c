"""Terminal behaviour: start-up imports, the progress bar and SIGINT."""

import os
import signal
import subprocess
import sys

import pytest


def test_help_imports_no_numpy():
    command = [sys.executable, "-X", "importtime", "-m", "riskxl", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "typer" in result.stderr
    assert "numpy" not in result.stderr


@pytest.mark.parametrize(
    "arguments", [("run", "--out", "report.html"), ("update", "--period", "Q1")], ids=str
)
def test_progress_is_displayed_and_sigint_writes_no_file(arguments, tmp_path):
    pty = pytest.importorskip("pty", reason="this platform has no pseudo-terminals")
    rows = (f"R{n},{1 + n / 1e4} to 30,{1000 + n} to 9M" for n in range(10_000))
    (tmp_path / "risks.csv").write_text("\n".join(["ID,Frequency,Loss", *rows]))
    controller_fd, terminal_fd = pty.openpty()
    process = subprocess.Popen(
        [sys.executable, "-m", "riskxl", *arguments, "risks.csv"],
        cwd=tmp_path,
        env={**os.environ, "TERM": "xterm"},
        stdout=subprocess.PIPE,
        stderr=terminal_fd,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # CI may ignore it.
    )
    os.close(terminal_fd)
    output = b""
    while b"/10000" not in output:
        output += os.read(controller_fd, 4096)
    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=60)[0] == b""
    assert process.returncode == 130
    assert b"Traceback" not in os.read(controller_fd, 65536)
    assert [path.name for path in tmp_path.iterdir()] == ["risks.csv"]
    os.close(controller_fd)
