# Format, lints, docs, and the tests that need only Rust and Git.
cargo fmt --all --check
cargo clippy --locked --workspace --all-targets --all-features -- -D warnings
RUSTDOCFLAGS='-D warnings' cargo doc --locked --no-deps
cargo test --locked
# The same without root's powers, which hide faults in handling permissions.
if [ "$(id -u)" = 0 ]; then
  need_packages util-linux
  unshare --map-user=1000 --map-group=1000 cargo test --locked
fi
