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
        python: ["3.11", "3.13"]
        versions: [highest]
        include:
          - {system: ubuntu-latest, python: "3.11", versions: lowest-direct}
    runs-on: ${{ matrix.system }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - name: Give napari a screen and OpenGL
        uses: pyvista/setup-headless-display-action@v3
        with:
          qt: true
      - name: Install
        run: |
          python -m pip install uv
          uv pip install --system --resolution ${{ matrix.versions }} --editable ".[slides,cluster]"
          uv pip install --system --editable ".[test]"
      - run: npe2 validate napari-hueseg --imports
      - run: python -m pytest

  style:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: python -m pip install --editable ".[dev]"
      - run: ruff check . && ruff format --check . && mypy && lint-imports
