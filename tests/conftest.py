"""Fixtures for all tests."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.cli import cli  # noqa: F401

ROOT = Path(__file__).parent.parent

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def samples():
    """The directory of third-party sample files, which is not part of the project."""
    directory = ROOT.parent / "shared" / "samples"
    if not directory.is_dir():
        abort = pytest.fail if os.environ.get("CI") else pytest.skip
        abort(f"the sample files are missing from {directory}")
    return directory


@pytest.fixture(scope="session")
def riskxl():
    """Runs the real command in a process of its own."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "riskxl", *map(str, arguments)]
        process = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
        assert "Traceback" not in process.stderr, process.stderr
        return process

    return run
