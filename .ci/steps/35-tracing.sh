# Traced runs, without privileges. They need Linux 5.19, and user namespaces for the bind mount.
need_packages gcc libc6-dev python3 nodejs util-linux mount bsdutils
cargo test --locked --features e2e --test e2e tracing::
