# A store on a small tmpfs that fills up. The mount lives in a namespace of its own.
need_packages util-linux mount
cargo build --locked --quiet --bin survive
small=$(mktemp -d)
trap 'rmdir "$small"' EXIT
unshare --map-root-user --mount sh -c 'mount -t tmpfs -o size=24m tmpfs "$1" && target/debug/survive fill "$1"' sh "$small"
