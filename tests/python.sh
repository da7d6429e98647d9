#!/usr/bin/env bash
# The tests of the Python package, on the build tree. Its arguments go to pytest.
# shellcheck source=tests/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

environment=$build_dir/python-tests
if [[ ! -x $environment/bin/pip ]]; then
  # The interpreter that the extension module was built for.
  python=$(sed -n 's/^OPCONFORM_BUILT_FOR_PYTHON:INTERNAL=//p' "$build_dir/CMakeCache.txt")
  "$python" -m venv "$environment"
fi
# Every time, since the environment may be older than this list.
"$environment/bin/pip" install --quiet --disable-pip-version-check \
  numpy ml_dtypes gguf pytest onnx onnxruntime
unset OPCONFORM_PYTHON
PYTHONPATH=$build_dir/lib/opconform/python "$environment/bin/pytest" --quiet -p no:cacheprovider \
  --basetemp "$scratch/tests" "$source_dir/python/tests" "$@"
