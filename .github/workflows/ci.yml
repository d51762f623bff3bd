# The checks of .ci/run, side by side. The scripts install what they need.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        part: [tests, checks]
    steps:
      - uses: actions/checkout@v4
        with:
          # The compatibility tests build the last release.
          fetch-depth: 0
      - run: .ci/run ${{ matrix.part }}
