# Runs .ci/run, which lists the checks. This file only provides the tools that its header asks for.
name: Checks

on:
  push:
    branches: ["**"]
  pull_request:
  # The release workflow calls it for a tag.
  workflow_call:

permissions:
  contents: read

concurrency:
  group: checks-${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    container:
      # Debian 12, as root, with make, g++, git and Python 3.11.
      image: python:3.11-bookworm
      options: --init
    steps:
      - uses: actions/checkout@v5
        with:
          # One check installs from a git URL of this clone, which needs its history.
          fetch-depth: 0
      - name: Let root use a clone that the runner's user owns
        run: git config --global --add safe.directory '*'
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
          generate-run-shell: false
      - name: Install the other versions of Python
        run: |
          micromamba create -y -q -p /opt/python3.12 -c conda-forge python=3.12
          micromamba create -y -q -p /opt/python3.13 -c conda-forge python=3.13
      # They come last in the path, so that python3 is still 3.11.
      - run: PATH="$PATH:/opt/python3.12/bin:/opt/python3.13/bin" bash .ci/run
