"""Builds the per-user installer for Windows. Runs on Linux, with makensis on PATH."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path, PureWindowsPath

INSTALLER_DIRECTORY = Path(__file__).resolve().parent
# pip evaluates environment markers for the build machine, so it would omit these.
WINDOWS_DEPENDENCIES = ("pywin32", "colorama")
UNUSED_FILES = shutil.ignore_patterns(
    "site-packages", "Scripts", "__pycache__", "conda-meta", "include", "libs", "test", "idlelib",
    "Doc", "*.pdb", "*.lib", "*._pth",
)  # fmt: skip
# Beside python.exe, this fixes sys.path: no registry key or environment variable can change it.
# The user's own site-packages are excluded by -s, in every command.
PATH_CONFIGURATION = "Lib\nDLLs\n.\nimport site\n"


def read_python_version(python_directory: Path) -> str:
    libraries = list(python_directory.glob("python3[0-9][0-9].dll"))
    if len(libraries) != 1 or not (python_directory / "Lib" / "os.py").is_file():
        sys.exit(f"{python_directory}: expected a Windows CPython, with python3NN.dll and Lib.")
    return f"3.{libraries[0].stem.removeprefix('python3')}"


def run_pip(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "pip", "-qq", *arguments], check=True)


def stage_runtime(python_directory: Path, wheel: Path, runtime: Path) -> None:
    """Copy `python_directory` to `runtime`, and install `wheel` and its dependencies in it."""
    version = read_python_version(python_directory)
    shutil.copytree(python_directory, runtime, ignore=UNUSED_FILES)
    (runtime / "python._pth").write_text(PATH_CONFIGURATION)
    packages = runtime / "Lib" / "site-packages"
    run_pip(
        "install", f"--target={packages}", "--platform=win_amd64", f"--python-version={version}",
        "--only-binary=:all:", "--no-compile", wheel, *WINDOWS_DEPENDENCIES,
    )  # fmt: skip
    shutil.rmtree(packages / "bin")  # Launchers for the build machine's Python.
    for dll in packages.glob("xlwings*.dll"):
        dll.move_into(runtime)  # Where xlwings' RECORD says that it is.


def build_removal_script(payload: Path) -> str:
    """NSIS commands that delete the files of `payload` and their bytecode, and nothing else."""

    def quote_path(path: Path) -> str:
        relative = str(PureWindowsPath(path.relative_to(payload))).replace("$", "$$")
        return f'"$INSTDIR\\{relative}"'

    commands = []
    for directory, _, names in payload.walk(top_down=False):
        commands += [f"Delete {quote_path(directory / name)}" for name in names]
        if any(name.endswith(".py") for name in names):
            commands.append(f"RMDir /r {quote_path(directory / '__pycache__')}")
        if directory != payload:
            commands.append(f"RMDir {quote_path(directory)}")
    return "\n".join(commands) + "\n"


def build_installer(python_directory: Path, output_directory: Path) -> Path:
    with tempfile.TemporaryDirectory() as temporary:
        payload, removal_script = Path(temporary, "payload"), Path(temporary, "remove.nsh")
        run_pip("wheel", "--no-deps", f"--wheel-dir={temporary}", INSTALLER_DIRECTORY.parent)
        [wheel] = Path(temporary).glob("*.whl")
        version = wheel.name.split("-")[1]
        stage_runtime(python_directory, wheel, payload / "runtime")
        (payload / "bin").mkdir()
        command = '@"%~dp0..\\runtime\\python.exe" -s -m riskxl %*\r\n'
        (payload / "bin" / "riskxl.cmd").write_bytes(command.encode())
        removal_script.write_text(build_removal_script(payload), encoding="utf-8-sig")
        output_directory.mkdir(parents=True, exist_ok=True)
        output = output_directory.resolve() / f"riskxl-{version}-setup.exe"
        definitions = {
            "VERSION": version,
            "PAYLOAD": payload,
            "REMOVAL_SCRIPT": removal_script,
            "OUTPUT": output,
        }
        subprocess.run(
            ["makensis", "-V2", "-WX"]
            + [f"-D{name}={value}" for name, value in definitions.items()]
            + [INSTALLER_DIRECTORY / "riskxl.nsi"],
            check=True,
            env=os.environ | {"LC_ALL": "C.UTF-8"},
        )
    return output


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python_directory", type=Path, help="an x64 Windows CPython")
    parser.add_argument("--output-directory", type=Path, default=Path("dist"))
    options = parser.parse_args()
    if not shutil.which("makensis"):
        sys.exit("makensis is not on PATH. On Debian or Ubuntu, install the package nsis.")
    try:
        print(build_installer(options.python_directory, options.output_directory))
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)  # The command has printed its own error.
