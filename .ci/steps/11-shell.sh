# The shell scripts' lints. The steps are sourced under `set -e`, so a `cd` that fails ends them.
need_packages shellcheck
shellcheck --shell bash --external-sources --exclude SC1090,SC2016,SC2164 .ci/run .ci/steps/*.sh crates/server/tests/fuzz/run rig/make-demo-repo
