# Copy this to .github/workflows/qualify.yml, and set SUITE, FROM and TO. The job passes only on `go`.
name: May we upgrade Kubernetes?

on:
  workflow_dispatch:
  pull_request:
    paths: [.github/workflows/qualify.yml, conformance.toml, accepted.yaml]

permissions:
  contents: read

env:
  # Anything that pip installs: your clone of the suite at a tag, or a wheel.
  SUITE: git+https://github.com/OWNER/kube-scheduling-conformance@TAG
  FROM: "1.33.4"
  TO: "1.34.3"
  # Such as: --accepted accepted.yaml --manifests deploy. conformance.toml is read too.
  QUALIFY_OPTIONS: ""

jobs:
  qualify:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install the suite
        run: python -m pip install "$SUITE"
      - name: Cache the programs of Kubernetes
        uses: actions/cache@v5
        with:
          path: ~/.cache/kube-scheduling-conformance
          key: conformance-${{ runner.os }}-${{ runner.arch }}-${{ env.FROM }}-${{ env.TO }}
      - name: Restore earlier results
        uses: actions/cache/restore@v5
        with:
          path: ~/.cache/kube-scheduling-conformance/results
          key: results-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: results-
      - name: Qualify the upgrade
        run: |
          read -ra options <<<"$QUALIFY_OPTIONS"
          conformance qualify --from "$FROM" --to "$TO" --out qualification "${options[@]}"
      - name: Keep the results
        if: ${{ !cancelled() }}
        uses: actions/cache/save@v5
        with:
          path: ~/.cache/kube-scheduling-conformance/results
          key: results-${{ github.run_id }}-${{ github.run_attempt }}
      - name: Show the page
        if: ${{ !cancelled() && hashFiles('qualification/qualification.md') != '' }}
        run: cat qualification/qualification.md >>"$GITHUB_STEP_SUMMARY"
      - name: Upload the evidence
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6
        with:
          name: qualification
          path: qualification
          overwrite: true
