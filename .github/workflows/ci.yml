name: CI
on: [push, pull_request]
permissions:
  contents: read
jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with: {path: keelson}
      # The data sets have licences of their own, so they live in the repository that this variable names.
      - uses: actions/checkout@v4
        with: {repository: "${{ vars.KEELSON_DATA_SETS }}", path: shared}
      - uses: actions/setup-go@v5
        with: {go-version-file: keelson/go.mod, cache-dependency-path: "keelson/**/go.sum"}
      - uses: mamba-org/setup-micromamba@v2
      # The tests of the manual make namespaces of their own.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: keelson/.ci/run
