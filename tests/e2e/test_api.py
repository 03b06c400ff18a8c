"""The public Python API: its arguments, and the effects of importing it."""

import subprocess
import sys

import pytest

import riskxl
from riskxl.functions import CATALOGUE
from tests.support.register_files import write_text_file

# NumPy and SciPy are imported first, since the warning filters that they add are their own.
PROCESS_STATE_SCRIPT = """
import atexit, gc, logging, os, signal, sys, threading, warnings
import numpy, scipy.special, scipy.stats

def get_state():
    return {
        "gc": (gc.get_threshold(), gc.isenabled(), gc.get_freeze_count()),
        "atexit": atexit._ncallbacks(),
        "signals": [signal.getsignal(number) for number in signal.valid_signals()],
        "warnings": list(warnings.filters),
        "logging": (list(logging.root.handlers), logging.root.level),
        "environment": dict(os.environ),
        "numpy": (numpy.geterr(), numpy.get_printoptions(), scipy.special.geterr()),
        "sys": (list(sys.path), sys.getrecursionlimit(), sys.excepthook, sys.stdout, sys.stderr),
        "threads": threading.active_count(),
    }

before = get_state()
exec(sys.argv[1])
print([key for key, value in get_state().items() if value != before[key]])
"""


def run_python(*arguments):
    command = [sys.executable, "-c", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("from riskxl import *; parse_distribution('1 to 5').mean", "[]"),
        ("import riskxl.udfs", "[]"),
        ("gc.set_threshold(5)", "['gc']"),
    ],
)
def test_import_leaves_process_state_unchanged(statement, expected):
    assert run_python(PROCESS_STATE_SCRIPT, statement) == expected


def test_import_does_not_load_numpy():
    assert run_python("import riskxl, sys; print('numpy' in sys.modules)") == "False"


def test_simulate_matches_dist_sample():
    expected = [row[0] for row in CATALOGUE["DIST_SAMPLE"]("50k to 2M", 5, 7)]
    assert riskxl.simulate(riskxl.parse_distribution("50k to 2M"), 5, 7).tolist() == expected


@pytest.mark.parametrize(("size", "seed", "name"), [(-1, 0, "size"), (5, 0.5, "seed")])
def test_simulate_rejects_invalid_integers(size, seed, name):
    with pytest.raises(riskxl.InputError, match=name):
        riskxl.simulate("poisson(3)", size, seed)


@pytest.mark.parametrize("wrap", [str, lambda value: [value]])
def test_list_option_accepts_one_string(wrap, tmp_path):
    path = write_text_file(tmp_path, "ID;Team;Frequency;Hit\nR1;A;2;100\nR2;B;3;100\n")
    assessment = riskxl.assess_register(path, maps=wrap("Hit=Loss"), where=wrap("Team=B"))
    assert [(risk.id, risk.mean) for risk in assessment.risks] == [("R2", pytest.approx(300))]


def test_option_that_would_have_no_effect_is_rejected(tmp_path):
    path = write_text_file(tmp_path, "ID;Frequency;Loss\nR1;2;100\n")
    with pytest.raises(TypeError, match="'wher'"):
        riskxl.read_register(path, wher="ID=R1")
    with pytest.raises(TypeError, match="where"):
        riskxl.assess_register(riskxl.read_register(path), where="ID=R1")


@pytest.mark.parametrize("budget", [-1, float("nan"), "10%"])
def test_invalid_budget_is_rejected(budget, tmp_path):
    path = write_text_file(tmp_path, "ID;Frequency;Loss\nR1;2;100\n")
    with pytest.raises(riskxl.InputError, match=r"^budget: "):
        riskxl.plan_controls(path, budget)
