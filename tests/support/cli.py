"""Runs the command in the test's process, to avoid its start-up time."""

import json
import sys
from typing import NamedTuple

import pytest

from riskxl.cli.app import main


class CommandResult(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(monkeypatch, capsys):
    def run_command(*arguments, code=0):
        monkeypatch.setattr(sys, "argv", ["riskxl", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        result = CommandResult(exit_info.value.code, *capsys.readouterr())
        assert result.code == code, result.err
        return result

    return run_command
