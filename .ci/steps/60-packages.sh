# The README's commands in a clone. Then the packages and a Git URL, installed and used away from the checkout.
need_packages util-linux
umask 022
scratch=$(mktemp -d -p /tmp)
trap 'rm -rf "$scratch"' EXIT
chmod 755 "$scratch"
# A new one each time, since Cargo remembers a package by its version and by this path.
export CARGO_TARGET_DIR=$scratch/target

# Runs a command in a new folder, with an empty home and no privileges.
as_stranger() {
  local home become=()
  home=$(mktemp -d -p "$scratch")
  if [ "$(id -u)" = 0 ]; then
    chown 65534:65534 "$home"
    become=(setpriv --reuid 65534 --regid 65534 --clear-groups)
  fi
  (cd "$home" && "${become[@]}" env -i HOME="$home" PATH="$scratch/bin:/usr/local/bin:/usr/bin:/bin" "$@")
}

# The README's main job passes, and the same job fails when it strays.
main_job() {
  as_stranger sh -ec '
    git init -q work
    cd work
    whodid run --allow demo --allow-dirty -- sh -c "mkdir -p demo && date > demo/now"
    whodid run --allow demo --allow-dirty -- touch stray || status=$?
    test "$status" = 125
    whodid changes "$(whodid sessions --json | cut -d\" -f6)" | grep "writer unknown: stray"'
}

git clone --quiet . "$scratch/clone"
(
  cd "$scratch/clone"
  grep '^cargo run' README.md >"$scratch/readme.sh"
  WHODID_HOME=$scratch/store sh -e "$scratch/readme.sh"
  test -s demo/now
  rm -r demo
  cargo install --quiet --debug --locked --path crates/cli --root "$scratch/from-clone"
  "$scratch/from-clone/bin/whodid" --version
  cargo package --locked --quiet --workspace
)

# The packages stand in for a registry.
mkdir "$scratch/packages" "$scratch/.cargo"
echo '[patch.crates-io]' >"$scratch/.cargo/config.toml"
for package in "$CARGO_TARGET_DIR"/package/*.crate; do
  tar -xzf "$package" -C "$scratch/packages"
  folder=$(basename "$package" .crate)
  case $folder in
  whodid-bench-* | whodid-cli-* | whodid-testkit-*) ;;
  *) echo "${folder%-*}.path = '$scratch/packages/$folder'" >>"$scratch/.cargo/config.toml" ;;
  esac
done
cd "$scratch"
cargo install --quiet --debug --root "$scratch" --config .cargo/config.toml --path packages/whodid-cli-*
main_job

cargo new --quiet --vcs none host
cp packages/whodid-[0-9]*/examples/host.rs host/src/main.rs
cat >>host/Cargo.toml <<'END'
whodid = "0.1"
tempfile = "3"
tokio = { version = "1", features = ["macros", "rt"] }
END
cargo install --quiet --debug --root "$scratch" --config .cargo/config.toml --path host
as_stranger host | grep 'added *tests/parse.rs'

rm -r .cargo bin/whodid
cargo install --quiet --debug --locked --force --root "$scratch" --git "file://$scratch/clone" whodid-cli
main_job
