name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "0 4 * * 1"

permissions:
  contents: read

jobs:
  ci:
    strategy:
      matrix:
        python: ["3.11", "3.13"]  # the compiler reads bytecode, which differs between them
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
          cache: pip
          cache-dependency-path: |
            pyproject.toml
            constraints.txt
      # Each kernel is named after its code and the processor, so an older cache is safe to use.
      - uses: actions/cache@v4
        with:
          path: ~/.cache/handaxe
          key: kernels-${{ matrix.python }}-${{ hashFiles('envs/**/*.py', 'agents/**/*.py') }}
          restore-keys: kernels-${{ matrix.python }}-
      # Ubuntu otherwise refuses the user namespaces in which the tests confine Ray and Chromium.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run

  oldest:
    name: the oldest versions that we declare
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: pyproject.toml
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run oldest
