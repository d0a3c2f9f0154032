name: test

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "0 3 * * 1"

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: ${{ github.event_name == 'schedule' && 180 || 45 }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      # The privacy test needs a network namespace.
      - run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - if: github.event_name == 'schedule'
        run: echo LOADERBENCH_ALL_SETTINGS=1 >> "$GITHUB_ENV"
      # Root, for the Slurm that the tests start.
      - run: sudo --preserve-env env "PATH=$PATH" .ci/run
