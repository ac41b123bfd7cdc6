#!/bin/sh
# A CI job: builds a release with the stored profile, and trains a new one when that no longer fits the code.
# Usage: ci-job.sh SOURCE_DIR TARGET PROFILE. Keep PROFILE, an absolute path, in the CI system's cache.
set -eu
source=$1 target=$2 profile=$3

cmake -S "$source" -B profiled -DCMAKE_BUILD_TYPE=Release
cmake --build profiled --target "$target"
binary=$PWD/profiled/$target
# Edits are sought below the current directory, as in the release build.
if ! { [ -f "$profile" ] && (cd "$source" && hotfeed check "$profile" --binary "$binary" --follow-edits --min-applied 85); }; then
    cmake --build profiled --target "$target-profile"
    cp "profiled/$target.pgo/profile" "$profile"
fi

cmake -S "$source" -B release -DCMAKE_BUILD_TYPE=Release "-DHOTFEED_PROFILE_$target=$profile"
cmake --build release --target "$target"
