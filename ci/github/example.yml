# Copy to .github/workflows/paytwice.yml. It spreads one check over three jobs.
name: paytwice
on: [push, pull_request]
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
      # Install your service's dependencies here.
      - uses: paytwice/paytwice/ci/github@main
        with:
          target: paytwice.yaml
          # Not strategy.job-total, which also counts the jobs of any other matrix dimension.
          shard: ${{ matrix.shard }}/3
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: paytwice-shard-${{ matrix.shard }}
          path: paytwice-out
          overwrite: true
  verdict:
    needs: check
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          cache: false
      - uses: actions/download-artifact@v8
        with:
          pattern: paytwice-shard-*
          merge-multiple: true
          path: paytwice-out
      - uses: paytwice/paytwice/ci/github@main
        with:
          command: merge
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: paytwice-report
          overwrite: true
          path: |
            paytwice-out
            !paytwice-out/shard-*
