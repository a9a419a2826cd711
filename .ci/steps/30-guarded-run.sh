# A guarded run on a clone of this repository: a change in the scope passes, and one outside fails.
cargo build --locked --quiet --bin whodid
whodid=$PWD/target/debug/whodid
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
git clone --quiet . "$scratch/clone"
cd "$scratch/clone"
export HOME=$scratch WHODID_HOME=$scratch/store

"$whodid" run --allow docs -- sh -c 'echo hello > docs/hello.md'
status=0
"$whodid" run --allow docs --allow-dirty --report ../run.json -- sh -c 'echo >> LICENSE' || status=$?
test "$status" = 125
grep -q '"outside":\[{"path":"LICENSE"' ../run.json
