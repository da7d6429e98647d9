# Copy this to .github/workflows. It expects your plugin's CMake project at the root, an opconform
# package at $PACKAGE_URL, and known findings in expectations.json.
name: nightly conformance
on:
  schedule: [{cron: "17 2 * * *"}]
  workflow_dispatch:
env:
  PACKAGE_URL: ${{ vars.OPCONFORM_DEB_URL }}

jobs:
  # One binary for every shard: a merge refuses shards that ran different ones.
  build:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: cmake -S . -B build && cmake --build build
      - run: mkdir kit && cp build/*.so kit/plugin.so && cp expectations.json kit
      - run: curl --fail --location --output kit/opconform.deb "$PACKAGE_URL"
      - uses: actions/upload-artifact@v4
        with: {name: kit, path: kit}

  shard:
    needs: build
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix: {shard: [0, 1, 2, 3]}
    steps:
      - uses: actions/download-artifact@v4
        with: {name: kit}
      - run: sudo apt-get update && sudo apt-get install -y ./opconform.deb
      - name: Run one shard, and leave the verdict to the merge
        run: >-
          opconform run --plugin ./plugin.so --expect expectations.json
          --shard ${{ matrix.shard }}/4 --out out || true
      - uses: actions/upload-artifact@v4
        with: {name: "shard-${{ matrix.shard }}", path: out}

  merge:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/download-artifact@v4
      - run: sudo apt-get update && sudo apt-get install -y ./kit/opconform.deb
      - run: opconform merge shard-0 shard-1 shard-2 shard-3 --out report
      - if: ${{ !cancelled() }}
        run: cat report/summary.md >>"$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with: {name: report, path: report}
