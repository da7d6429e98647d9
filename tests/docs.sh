#!/usr/bin/env bash
# The examples of the manual are valid cases that pass, its commands work, and its links lead
# somewhere.
# shellcheck source=tests/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

for page in "$source_dir"/README.md "$source_dir"/docs/{authoring,cases,framework-calls,low-bit}.md; do
  awk -v stem="$(basename "$page" .md)" '
    /^```$/ { file = "" }
    file { print >file }
    /^```json$/ { file = stem "-" ++count ".json" }' "$page"
done
test -f authoring-3.json
# The guide shows one case as it grows, so each is run by itself.
for example in *.json; do
  "$opconform" run "$example" --plugin reference --plugin cpu --out report | tail -n 2
  grep -q PASSED report/summary.md
done

python3 "$source_dir/tests/check_manual.py" "$opconform" "$source_dir"
