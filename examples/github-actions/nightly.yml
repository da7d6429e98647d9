# Copy this to .github/workflows. It expects your plugin's CMake project at the root, known findings
# in expectations.json, and the address of opconform_VERSION_amd64.deb in the repository variable
# OPCONFORM_DEB_URL. None of the optional packages is needed.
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
      - uses: actions/checkout@v6
      - run: curl --fail --location --create-dirs --output kit/opconform.deb "$PACKAGE_URL"
      # For find_package(opconform).
      - run: sudo apt-get update && sudo apt-get install -y --no-install-recommends ./kit/opconform.deb
      - run: cmake -S . -B build && cmake --build build
      - run: cp build/*.so kit/plugin.so && cp expectations.json kit
      - uses: actions/upload-artifact@v7
        with: {name: kit, path: kit}

  shard:
    needs: build
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix: {shard: [0, 1, 2, 3]}
    steps:
      - uses: actions/download-artifact@v8
        with: {name: kit}
      - run: sudo apt-get update && sudo apt-get install -y --no-install-recommends ./opconform.deb
      - name: Run one shard, and leave the verdict to the merge
        run: >-
          opconform run --plugin ./plugin.so --expect expectations.json
          --shard ${{ matrix.shard }}/4 --out out || true
      - uses: actions/upload-artifact@v7
        with: {name: "shard-${{ matrix.shard }}", path: out}

  merge:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/download-artifact@v8
      - run: sudo apt-get update && sudo apt-get install -y --no-install-recommends ./kit/opconform.deb
      - run: opconform merge shard-0 shard-1 shard-2 shard-3 --out report
      - if: ${{ !cancelled() }}
        run: cat report/summary.md >>"$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with: {name: report, path: report}
