# This workflow has not been run yet. So far the tests have run only on Linux.
name: tests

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
        system: [ubuntu-latest, windows-latest, macos-latest]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - name: Give napari a screen and OpenGL
        uses: pyvista/setup-headless-display-action@v3
        with:
          qt: true
      - run: python -m pip install --editable ".[test]"
      - run: npe2 validate napari-hueseg --imports
      - run: python -m pytest

  style:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - run: python -m pip install --editable ".[dev]"
      - run: ruff check . && ruff format --check . && mypy && lint-imports
