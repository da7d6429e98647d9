#!/usr/bin/env bash
# fetch-content.sh [--whole]: a plugin project that takes opconform from a git URL. The whole program
# takes minutes to build again, so without --whole it is only configured.
# shellcheck source=tests/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

mkdir upstream plugin
cp -r "$source_dir"/{CMakeLists.txt,benchmarks,cases,cmake,core,docs,examples,plugins,profiles,python,sweeps} upstream
mkdir upstream/reports
cp -r "$source_dir"/reports/{expectations,templates} upstream/reports
git -C upstream init --quiet --initial-branch=main
git -C upstream add .
git -C upstream -c user.name=test -c user.email=test@localhost commit --quiet --message=snapshot

cp "$source_dir/examples/device-plugin/plugin.c" plugin
fetch="include(FetchContent)\\
FetchContent_Declare(opconform GIT_REPOSITORY file://$PWD/upstream GIT_TAG main)\\
FetchContent_MakeAvailable(opconform)"
sed "s|^find_package.*|$fetch|" "$source_dir/examples/device-plugin/CMakeLists.txt" >plugin/CMakeLists.txt

cmake -S plugin -B headers -DOPCONFORM_PROGRAM="$opconform" >/dev/null
cmake --build headers
ctest --test-dir headers --output-on-failure --no-tests=error

cmake -S plugin -B whole -DOPCONFORM_PARTS=all >/dev/null
fetched=$PWD/whole/_deps/opconform-build/bin/opconform
grep -qF "\"$fetched\"" whole/CTestTestfile.cmake
[[ ${1-} == --whole ]] || exit 0
cmake --build whole --parallel "$(nproc)"
ctest --test-dir whole --output-on-failure --no-tests=error
"$fetched" run --filter 'grad/relu6/*' --plugin reference --plugin cpu --out report
