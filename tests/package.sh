#!/usr/bin/env bash
# From an empty folder and a package alone, to a passing report.
# shellcheck source=tests/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

cpack --config "$build_dir/CPackConfig.cmake" -B packages >/dev/null
mkdir unpacked
tar -xf packages/*.tar.gz -C unpacked
mv unpacked/* "moved here"
prefix="$PWD/moved here"
dpkg-deb --extract packages/opconform_*.deb from-deb

# The main .deb may need only packages that Debian 12 and Ubuntu 24.04 both have.
dpkg-deb --field packages/opconform_*.deb Depends | tr , '\n' | awk '{ print $1 }' >depends
grep -qx libtbb12 depends
expect_exit 1 grep -vxE 'libc6|libgcc-s1|libstdc\+\+6|libtbb12|ocl-icd-libopencl1' depends
ldd from-deb/usr/bin/opconform from-deb/usr/lib/opconform/*.so | grep -E 'lib(fmt|hwy)' >private
expect_exit 1 grep -vF /from-deb/ private

# Together, the .debs have what the .tar.gz has, and those two libraries.
for package in packages/*.deb; do
  dpkg-deb --extract "$package" from-all
  [[ $package == packages/opconform_* ]] || dpkg-deb --field "$package" Depends | grep -qF 'opconform (= '
done
test ! -e "$prefix/lib/opconform/runtime"
diff --recursive --exclude runtime "$prefix" from-all/usr
for notice in NOTICES.md licences/{Apache-2.0,libcli11,libfmt,libhwy,libxxhash,nlohmann-json3}.txt; do
  test -s "from-deb/usr/share/doc/opconform/$notice"
done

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
