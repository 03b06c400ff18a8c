# This workflow has been checked with actionlint, but has never been run.
name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest, ubuntu-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - run: git config --global core.autocrlf false # Test data is compared byte for byte.
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
          cache: pip
      - if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install -y --no-install-recommends libreoffice-calc python3-uno
      - run: python -m pip install -e ".[test]"
      # With CI set, a test fails if LibreOffice or the third-party sample files are missing.
      - run: env -u CI python -m pytest -n auto -m "not slow"
        shell: bash
      # These change the registry and XLSTART, so they run serially and only on a disposable machine.
      - if: runner.os == 'Windows' && !cancelled()
        run: python -m pytest -p no:faulthandler tests/windows
        env:
          RISKXL_DISPOSABLE_WINDOWS: "1"
