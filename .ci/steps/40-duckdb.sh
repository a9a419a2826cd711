# The DuckDB recipe of docs/export.md, on exports of three stores.
need_packages python3-venv
python3 -m venv target/duckdb
target/duckdb/bin/pip install --quiet duckdb-cli==2.0.1
PATH=$PWD/target/duckdb/bin:$PATH cargo test --locked --features e2e --test e2e duckdb::
