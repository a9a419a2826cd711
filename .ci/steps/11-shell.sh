# The shell scripts' lints.
need_packages shellcheck
shellcheck --shell bash --external-sources --exclude SC1090,SC2016 .ci/run .ci/steps/*.sh crates/server/tests/fuzz/run rig/make-demo-repo
