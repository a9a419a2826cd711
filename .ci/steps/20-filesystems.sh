# Moves across real mounts, and the desktop's own trash tools. The mounts live in a namespace of their own.
need_packages python3 trash-cli util-linux mount
cargo test --locked --features e2e --test e2e --no-run
unshare --map-root-user --mount cargo test --locked --features e2e --test e2e filesystems::
