#!/usr/bin/env bash
# The promise of the ABI: what was built against the header of 1.0 keeps working.
# shellcheck source=tests/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

frozen=$source_dir/tests/abi-1.0
(cd "$frozen" && sha256sum --check --quiet SHA256SUMS)

strict=(-Wall -Wextra -Wpedantic -Werror -fsyntax-only -I "$source_dir/core/abi/include")
echo '#include <opconform/abi.h>' >includes.h
for compiler in gcc clang-16; do
  $compiler -x c -std=c99 "${strict[@]}" includes.h
  $compiler -x c++ -std=c++11 "${strict[@]}" includes.h
  $compiler -x c++ -std=c++20 "${strict[@]}" includes.h
  # Today's header still takes the old source.
  $compiler -std=c99 "${strict[@]}" "$frozen/plugin.c"
done

cc -std=c99 -shared -fPIC -I "$frozen" "$frozen/plugin.c" -o frozen.so
"$opconform" run "$frozen/cases.json" --plugin ./frozen.so --option gain=2 --out report
grep -q '^\*\*PASSED: 4 pass' report/summary.md
grep -q '"forward":"pass","backward":"pass","coverage":{"checked":30,' report/results.jsonl
grep -q 'gain 2' report/run.json
grep -q '"shapes_checked":true' report/results.jsonl
"$opconform" bench "$frozen/cases.json" --plugin ./frozen.so --option gain=2 --rounds 1 --out report
grep -q '"device_ns":42' report/results.jsonl

# The same plugin as most vendors would ship it, for inference only.
sed 's/OC_FEATURE_GRADIENTS | //' "$frozen/plugin.c" >inference.c
cc -std=c99 -shared -fPIC -I "$frozen" inference.c -o inference.so
"$opconform" run "$frozen/cases.json" --plugin ./inference.so --option gain=2 --out report
grep -qF 'NO FINDINGS: 4 pass (1 with backward unsupported)' report/summary.md

# One that claims every dtype there will ever be still meets none of the small types.
cat >greedy.c <<'C'
#include <opconform/abi.h>
#include <stdlib.h>
static oc_status run(void* backend, void* kernel, const oc_call* call, oc_message* message) { abort(); }
const oc_plugin* opconform_plugin_v1(void) {
  static const oc_plugin plugin = {sizeof plugin, .dtypes = ~0U, .layouts = ~0U, .name = "greedy", .run = run};
  return &plugin;
}
C
cc -std=c99 -shared -fPIC -I "$frozen" greedy.c -o greedy.so
"$opconform" run "$source_dir/cases/low_bit/movement.json" "$source_dir/cases/low_bit/casts.json" \
  --plugin ./greedy.so --precision fp32 --out report >/dev/null || true
grep -q 'does not declare the dtype int4' report/results.jsonl
expect_exit 1 grep -v '"verdict":"unsupported"' report/results.jsonl
