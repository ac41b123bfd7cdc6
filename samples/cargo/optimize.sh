#!/bin/sh
# Train, profile and rebuild with Cargo. The result is target/release/collatz.
set -eu
# Sample profiles are an unstable feature of rustc. Leave this out with a nightly one.
export RUSTC_BOOTSTRAP=1

flags=$(hotfeed flags --compiler rustc --training)
RUSTFLAGS=$flags cargo build --release --target-dir target/profiled
hotfeed profile -o target/new.prof -- target/profiled/release/collatz 2000000

# Cargo rebuilds when the flags change, so the profile's name must follow its content.
profile=target/$(sha256sum < target/new.prof | cut -c1-16).prof
mv target/new.prof "$profile"
flags=$(hotfeed flags --compiler rustc --use "$profile")
RUSTFLAGS=$flags cargo build --release
