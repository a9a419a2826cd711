# The TypeScript client against the real binary, the page in Chromium, and schemathesis on the protocol.
need_packages chromium python3-venv jq curl
command -v npm >/dev/null || need_packages nodejs npm
cargo build --locked --quiet --bin whodid
npm ci --silent
npm run --silent check
npm test

python3 -m venv target/schemathesis
target/schemathesis/bin/pip install --quiet schemathesis==4.32.5 hypothesis==6.179.0
crates/server/tests/fuzz/run target/debug/whodid target/schemathesis/bin/schemathesis

# The curl session of docs/protocol.md, as it is printed.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
session=$(sed -n '/^whodid serve --socket/,/^```/p' docs/protocol.md | sed '$d')
export PATH=$PWD/target/debug:$PATH HOME=$scratch WHODID_HOME=$scratch/store XDG_RUNTIME_DIR=$scratch
mkdir "$scratch/work"
cd "$scratch/work"
bash -ec "trap 'kill \$!' EXIT; $session" | grep '"path":"hello.txt".*"net":"added"'
