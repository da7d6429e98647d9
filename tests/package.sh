#!/usr/bin/env bash
# From an empty folder and a package alone, to a passing report.
# shellcheck source=tests/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

cpack --config "$build_dir/CPackConfig.cmake" -B packages >/dev/null
mkdir unpacked
tar -xf packages/*.tar.gz -C unpacked
mv unpacked/* "moved here"
prefix="$PWD/moved here"
dpkg-deb --extract packages/*.deb from-deb
dpkg-deb --field packages/*.deb Depends | grep -q libtbb

"$prefix/bin/opconform" new-plugin "my npu"
expect_exit 2 "$prefix/bin/opconform" new-plugin "my npu"
cmake -S "my npu" -B first >/dev/null
cmake --build first
for program in "$prefix/bin/opconform" from-deb/usr/bin/opconform; do
  "$program" run --plugin first/my_npu.so --plugin cpu --op Relu --out report
  grep -q '"plugin":"my_npu","precision":"fp32","verdict":"pass"' report/results.jsonl
  grep -q "\"file\":\"$(realpath "$scratch")/" report/results.jsonl
  expect_exit 1 grep -qF -e "$source_dir" -e "$build_dir" report/results.jsonl report/run.json
done

cmake -S "$prefix/share/opconform/examples/device-plugin" -B device -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
cmake --build device
ctest --test-dir device --output-on-failure --no-tests=error
grep -q '"verdict":"pass".*"gradients":true' device/reports/relu/results.jsonl
