#!/usr/bin/env bash
# A real validator, given the schema, agrees with the reader.
# shellcheck source=tests/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

validate() { /usr/bin/jsonschema "${@/#/--instance=}" "$source_dir/docs/case.schema.json" 2>errors; }

mapfile -t files < <(find "$source_dir"/{cases,benchmarks,sweeps,sets/layers,sets/huge} -name '*.json' -not -path '*/pytorch/*')
validate "${files[@]}" "$source_dir"/cases/pytorch/{convolution,quantised}/*.json ||
  { cut -c 1-300 errors && exit 1; }

while read -r wrong; do
  echo "$wrong" >wrong.json
  expect_exit 1 validate wrong.json
  expect_exit 2 "$opconform" check wrong.json >/dev/null 2>&1
done <<'END'
{"op": "Rleu", "inputs": [{"shape": [2]}]}
{"op": "Relu"}
{"op": "Relu", "inputs": [{"shape": [2]}], "tolerence": "exact"}
{"op": "Relu", "inputs": [{"shape": [2], "dtype": "int3"}]}
{"op": "Relu", "inputs": [{"shape": [2.5]}]}
{"op": "Relu", "inputs": [{"shape": [2], "random": {"uniform": [1]}}]}
{"op": "Relu", "inputs": [{"shape": [2]}], "attrs": {"alpha": 1}}
{"op": "Gelu", "inputs": [{"shape": [2]}], "attrs": {"approximate": "fast"}}
{"op": "Relu", "inputs": [{"shape": [2]}], "tolerance": {"fp8": "exact"}}
{"cases": [{"inputs": [], "nodes": [{"op": "Relu", "inputs": []}]}]}
{"cases": [], "name": "list"}
END

validate_profiles() {
  /usr/bin/jsonschema "${@/#/--instance=}" "$source_dir/docs/profile.schema.json" 2>errors
}

# Each as it is written, but for comments, and as the program writes it.
for profile in "$source_dir"/profiles/*.json "$source_dir/core/profile/tests/every-key.json"; do
  grep -v '^ *//' "$profile" >"typed-${profile##*/}"
  "$opconform" profile --json "$profile" >"written-${profile##*/}"
done
awk '/^```$/ { file = "" } file { print >file } /^```json$/ { file = "typed-manual-" ++count ".json" }' \
  "$source_dir/docs/profiles.md"
"$opconform" profile typed-manual-*.json >/dev/null
validate_profiles typed-*.json written-*.json || { cut -c 1-300 errors && exit 1; }

while read -r wrong; do
  echo "{\"rules\": [$wrong]}" >wrong.json
  expect_exit 1 validate_profiles wrong.json
  expect_exit 2 "$opconform" profile wrong.json >/dev/null 2>&1
done <<'END'
{"op": "Exp"}
{"ops": []}
{"ops": ["Rleu"]}
{"precision": "int8"}
{"compute": {"digits": 60, "range": "fp32"}}
{"operands": {"rounding": "any"}}
{"accumulator": {"format": "fp32", "block": 0}}
{"stores": {"everything": true}}
{"functions": {"Exp": {"ulp": -1}}}
{"functions": {"Exp": {}}}
{"functions": {"Relu": {"ulp": 1}}}
{"leniencies": {"gelu-tale": true}}
{"conventions": {"all": "no"}}
END
