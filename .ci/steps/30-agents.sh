# The four real clients, offline, against a scripted model. Also checks the rig's and the plugin's source.
need_packages iproute2 util-linux
command -v npm >/dev/null || need_packages nodejs npm
(cd rig && npm ci --silent && npm run --silent check)

# The clients are large, so they are kept outside the checkout for as long as their lockfile stands.
AGENT_CLIENTS=${XDG_CACHE_HOME:-$HOME/.cache}/whodid-ci/clients-$(sha256sum <rig/clients/package-lock.json | cut -c-16)
export AGENT_CLIENTS
if [ ! -e "$AGENT_CLIENTS/installed" ]; then
  mkdir -p "$AGENT_CLIENTS"
  cp rig/clients/package*.json "$AGENT_CLIENTS"
  (cd "$AGENT_CLIENTS" && npm ci --silent --ignore-scripts && touch installed)
fi
cargo test --locked --features e2e --test e2e clients::
