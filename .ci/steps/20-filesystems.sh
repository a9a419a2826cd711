# Moves across real mounts, and the desktop's own trash tools. The mounts live in a namespace of their own.
need_packages python3 trash-cli util-linux mount
cargo test --locked --features e2e --test e2e --no-run
# One at a time: until it execs, a test's child holds the others' files open, which keeps their mounts busy.
unshare --map-root-user --mount cargo test --locked --features e2e --test e2e filesystems:: -- --test-threads=1
