name: CI

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  make:
    name: make ${{ matrix.targets }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        targets: [verify lint, test, e2e, manual]
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # e2e/upgrade builds the last release from the history
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - uses: actions/cache@v4
        with:
          path: ~/.cache/pennant
          key: tools-${{ matrix.targets }}-${{ hashFiles('.tools/*/go.mod') }}
      - run: make ${{ matrix.targets }}

  dist:
    if: github.ref_type == 'tag'
    needs: make
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - run: make dist VERSION="${GITHUB_REF_NAME#v}"
      - uses: actions/upload-artifact@v4
        with:
          name: pennant-${{ github.ref_name }}
          path: dist/
