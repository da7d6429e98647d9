#!/usr/bin/env bash
# A plugin project that takes opconform from a git URL.
# shellcheck source=tests/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

mkdir upstream plugin
cp -r "$source_dir"/{CMakeLists.txt,cmake,core} upstream
git -C upstream init --quiet --initial-branch=main
git -C upstream add .
git -C upstream -c user.name=test -c user.email=test@localhost commit --quiet --message=snapshot

cp "$source_dir/examples/device-plugin/plugin.c" plugin
fetch="include(FetchContent)\\
FetchContent_Declare(opconform GIT_REPOSITORY file://$PWD/upstream GIT_TAG main)\\
FetchContent_MakeAvailable(opconform)"
sed "s|^find_package.*|$fetch|" "$source_dir/examples/device-plugin/CMakeLists.txt" >plugin/CMakeLists.txt
cmake -S plugin -B build -DOPCONFORM_PROGRAM="$opconform" >/dev/null
cmake --build build
ctest --test-dir build --output-on-failure --no-tests=error
