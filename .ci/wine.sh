# shellcheck shell=bash
# Sourced by .ci/windows and installer/test: a disposable Wine prefix with a Windows CPython.
# $work is its C: drive's directory "work", and is deleted on exit unless KEEP_WINE is set.
checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
root=$(mktemp -d)
export WINEPREFIX=$root/prefix WINEDEBUG=-all LC_ALL=C.UTF-8 RISKXL_DISPOSABLE_WINDOWS=1
# NumPy needs Microsoft's ucrtbase. The rest would open dialogs or write to the home directory.
export WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe,winedbg.exe=d;ucrtbase=n,b'
unset DISPLAY PYTHONPATH PYTHONHOME
work=$WINEPREFIX/drive_c/work
venv='C:\work\an énvironment'

clean_up() {
    timeout 20 wineserver -k 2>/dev/null || true # Only this prefix's processes.
    timeout 20 wineserver -w 2>/dev/null || true
    if [ -n "${KEEP_WINE:-}" ]; then echo "Kept $WINEPREFIX"; else rm -rf "$root"; fi
}
trap clean_up EXIT
trap 'exit 1' INT TERM

# usage: run_step SECONDS COMMAND...
run_step() {
    echo "[${SECONDS}s] ${*:2}" >&2
    timeout --foreground --kill-after 10 "$@" </dev/null || {
        echo "Failed with status $? (124 is the timeout of $1 s): ${*:2}" >&2
        return 1
    }
}

# usage: run_windows SECONDS PROGRAM...
# Windows CPython under Wine needs pipes as its standard streams. Nothing waits for their end,
# which a process that outlives PROGRAM could delay.
run_windows() {
    echo "[${SECONDS}s] wine ${*:2}" >&2
    timeout --foreground --kill-after 10 "$1" wine "${@:2}" < <(:) > >(cat) 2>&1 || {
        echo "Failed with status $? (124 is the timeout of $1 s): ${*:2}" >&2
        return 1
    }
}

# usage: install_packages PACKAGE...
install_packages() {
    dpkg -s "$@" &>/dev/null && return
    export DEBIAN_FRONTEND=noninteractive
    run_step 120 apt-get update -qq
    run_step 600 apt-get -o DPkg::Lock::Timeout=300 install -y -qq --no-install-recommends "$@" >/dev/null
}

start_wine() {
    install_packages wine wine64 binutils
    # The output is discarded, since Wine's services would inherit the caller's pipes. The null
    # graphics driver lets programs create windows without a display.
    run_step 180 sh -c 'exec >/dev/null 2>&1; wineboot -i && wine winecfg -v win10 &&
        wine reg add "HKCU\Software\Wine\Drivers" /v Graphics /d null /f && wineserver -w'
    # Rust extensions import ProcessPrng, which Wine 8 lacks.
    printf 'LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n' >"$root/prng.def"
    run_step 20 ld -m i386pep --shared -e 0 "$root/prng.def" \
        -o "$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll"
    run_step 60 sh -c 'exec >/dev/null 2>&1; wineserver -p && wine net start rpcss'
    mkdir "$work"
}

# Creates $work/python, and $work/source: a copy of the checkout that runs on $python_version.
prepare_python() {
    local create=(micromamba create -q -y -p "$work/python" --platform win-64 -c conda-forge)
    mkdir "$work/source"
    cp -r "$checkout"/{riskxl,workbooks,tests,installer,pyproject.toml,README.md} "$work/source"
    python_version=3.15
    if ! run_step 180 "${create[@]}" python=3.15 &>/dev/null; then
        python_version=3.14
        rm -rf "$work/python"
        echo "conda-forge gave no Python 3.15 for Windows: using 3.14 on a temporary copy."
        run_step 180 "${create[@]}" python=3.14
        python3 "$checkout/.ci/lazy_imports.py" "$work/source/riskxl"
        sed -i 's/^requires-python = .*/requires-python = ">=3.14"/' "$work/source/pyproject.toml"
    fi
    cat >"$work/python/Lib/sitecustomize.py" <<'PYTHON'
# Wine 8 implements neither CopyFile2 nor the VariantToString that _wmi calls.
import _winapi, sys
del _winapi.CopyFile2
sys.modules["_wmi"] = None
PYTHON
    # Without a live desktop, a child process starts one that inherits and holds its parent's pipes.
    local keep_desktop='import ctypes, time; ctypes.windll.user32.GetDesktopWindow(); time.sleep(3600)'
    wine "$work/python/python.exe" -c "$keep_desktop" < <(:) > >(cat >/dev/null) 2>&1 &
}

# Installs the wheel of $work/source, and pytest, in a virtual environment with Windows' own pip.
install_wheel() {
    local test_packages=(pytest pytest-timeout hypothesis openpyxl) pip=("$root/tools/bin/pip" -qq)
    run_step 60 python3 -m venv "$root/tools"
    run_step 120 "${pip[@]}" wheel --no-deps --wheel-dir "$root/dist" "$work/source"
    # pip evaluates markers for this platform, so the dependencies that are Windows' alone are named.
    run_step 240 "${pip[@]}" download --dest "$work/wheels" --only-binary :all: \
        --platform win_amd64 --python-version "$python_version" \
        "$root"/dist/*.whl "${test_packages[@]}" pywin32 colorama
    run_windows 120 "$work/python/python.exe" -m venv "$venv"
    run_windows 300 "$venv\\Scripts\\python.exe" -m pip install -q --no-index --no-compile \
        --find-links 'C:\work\wheels' riskxl "${test_packages[@]}"
}

# usage: run_pytest SECONDS ARGUMENT...
run_pytest() {
    rm -rf "$work/source/riskxl" # The tests must import the installed package.
    cd "$work/source" || return
    # faulthandler would print a traceback for every RPC exception that COM handles.
    run_windows "$1" "$venv\\Scripts\\python.exe" -m pytest -q --tb=short -p no:faulthandler "${@:2}"
    echo "Passed under $(wine --version 2>/dev/null) on Python $python_version in $SECONDS s"
}
