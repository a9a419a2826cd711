# The TypeScript client against the real binary, the page in Chromium, and schemathesis on the protocol.
need_packages chromium python3-venv jq curl
command -v npm >/dev/null || need_packages nodejs npm
cargo build --locked --quiet --bin whodid
npm ci --silent
npm run --silent check
npm test

python3 -m venv target/schemathesis
target/schemathesis/bin/pip install --quiet schemathesis==4.32.5
crates/server/tests/fuzz/run target/debug/whodid target/schemathesis/bin/schemathesis
