# Copy this to .github/workflows/conformance-shards.yml, and set SUITE.
name: Scheduling conformance

on:
  workflow_dispatch:
  schedule:
    - cron: "17 3 * * *"

permissions:
  contents: read

env:
  # Anything that pip installs: your clone of the suite at a tag, or a wheel.
  SUITE: git+https://github.com/OWNER/kube-scheduling-conformance@TAG
  # Further options of `conformance run`.
  OPTIONS: --profile core

jobs:
  run:
    name: Kubernetes ${{ matrix.kubernetes }}, shard ${{ matrix.shard }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        # Exact releases, so that all shards test the same one and the cache never goes stale.
        kubernetes: ["1.33.4", "1.34.3"]
        shard: [1, 2]
    env:
      KUBERNETES: ${{ matrix.kubernetes }}
      SHARD: ${{ matrix.shard }}/2
    steps:
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install the suite
        run: python -m pip install "$SUITE"
      - name: Cache the programs of Kubernetes
        uses: actions/cache@v5
        with:
          path: ~/.cache/kube-scheduling-conformance
          key: conformance-${{ runner.os }}-${{ runner.arch }}-${{ matrix.kubernetes }}
      - name: Run the shard
        run: |
          read -ra options <<<"$OPTIONS"
          conformance run --kube-version "$KUBERNETES" --shard "$SHARD" --out shard "${options[@]}"
      - name: Upload the shard
        if: always()
        uses: actions/upload-artifact@v6
        with:
          name: shard-${{ matrix.kubernetes }}-${{ matrix.shard }}
          path: shard
          overwrite: true
          retention-days: 7

  verdict:
    needs: run
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install the suite
        run: python -m pip install "$SUITE"
      - uses: actions/download-artifact@v7
        with:
          pattern: shard-*
          path: shards
      - name: Merge the shards
        run: conformance merge shards/* --out report
      - name: Show the summary
        if: ${{ !cancelled() && hashFiles('report/summary.md') != '' }}
        run: cat report/summary.md >>"$GITHUB_STEP_SUMMARY"
      - name: Upload the report
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6
        with:
          name: conformance-report
          path: report
          overwrite: true
      # merge cannot miss a version of which no shard arrived at all.
      - name: Fail if a job did
        if: needs.run.result != 'success'
        run: exit 1
