//! The secret rules. Keys are joined at run time, so that no scanner takes this file for a leak.

use whodid_events::{Summary, secret};

fn keys() -> Vec<String> {
    let body = |len: usize| "A1B2C3D4E5".repeat(6)[..len].to_owned();
    let shapes = [
        ("AKIA", 16),
        ("aws_secret_access_key = ", 40),
        ("ghp_", 36),
        ("github_pat_", 40),
        ("glpat-", 20),
        ("sk-ant-api03-", 40),
        ("sk-", 48),
        ("sk_live_", 24),
        ("xoxb-", 30),
        ("https://hooks.slack.com/services/", 40),
        ("AIza", 35),
        ("npm_", 36),
        ("hf_", 34),
        ("eyJhbGciOiJIUzI1.eyJzdWIiOiIx.", 30),
        ("Bearer ", 30),
        ("-----BEGIN OPENSSH PRIVATE KEY-----", 30),
    ];
    let url = format!("postgres://app:{}@db/main", body(14));
    shapes.into_iter().map(|(start, len)| format!("{start}{}", body(len))).chain([url]).collect()
}

#[test]
fn credentials_are_found_in_contents_and_removed_from_summaries() {
    for key in keys() {
        let content = format!("first line\r\nvalue: \"{key}\"\r\n");
        let utf16 = Vec::from_iter(content.encode_utf16().flat_map(u16::to_le_bytes));
        assert!(secret::occurs_in(content.as_bytes()) && secret::occurs_in(&utf16), "{key}");
        assert!(secret::occurs_in(format!("\"one\\n{key}\"").as_bytes()), "{key}");
        for lead in ["use ".to_owned(), format!("{} ", "x".repeat(Summary::MAX_CHARS - 16))] {
            assert!(!Summary::new(&format!("{lead}{key} now")).as_str().contains("A1B2"), "{key}");
        }
    }
}

#[test]
fn ordinary_source_is_not_withheld() {
    let source = "let token = env::var(\"API_TOKEN\")?; // Bearer tokens, task-runner, sk-learn-compatible-estimators\n\
        postgres://postgres:postgres@localhost https://example.com:8080/a@b redis://u:${REDIS_PASSWORD}@host private key";
    assert!(!secret::occurs_in(source.as_bytes()));
}

#[test]
fn a_command_loses_its_secrets_and_keeps_its_sense() {
    let commands = [
        "API_TOKEN=hunter2 make",
        "export DB_PASSWORD='a hunter2'",
        "tool --api-key hunter2 run",
        "tool --password=hunter2",
        "curl -H 'Authorization: Basic hunter2' url",
        "curl -H \"X-Api-Key: hunter2\" url",
        "curl -u me:hunter2 url",
        "curl 'url?access_token=hunter2&page=2'",
        "curl -d '{\"password\": \"hunter2\"}' url",
        "git clone https://me:hunter2@host/repo",
        "mysql -u root -phunter2 db",
        "sshpass -p hunter2 ssh host",
        "echo hunter2 | docker login --password-stdin",
        "aws configure set aws_secret_access_key hunter2",
        "cat >.env <<END\nX=hunter2\nEND",
    ];
    for command in commands {
        let summary = Summary::new(command);
        assert!(!summary.as_str().contains("hunter2") && summary.as_str()[..3] == command[..3], "{summary}");
    }
    for plain in [
        "sed -i 's/two/TWO/' sed.txt",
        "git commit -m \"fix the token parser\"",
        "mkdir -p src/auth",
        "cargo test --keep-going",
    ] {
        assert_eq!(Summary::new(plain).as_str(), plain);
    }
}

#[test]
fn sensitive_names_are_known_and_their_look_alikes_are_not() {
    for path in [
        ".env",
        "a/.ENV.local",
        "prod.env",
        "tls/server.key",
        "/home/u/.ssh/config",
        "credentials",
        ".credentials.json",
        "k8s/secrets.yaml",
    ] {
        assert!(secret::is_sensitive_path(path.as_bytes()), "{path}");
    }
    for path in [
        ".env.example",
        "env",
        "src/env.rs",
        "src/secrets.rs",
        "credentials.ts",
        "keys.md",
        ".envoy.yaml",
        "id_rsa.pub",
        "bin/key",
    ] {
        assert!(!secret::is_sensitive_path(path.as_bytes()), "{path}");
    }
}

#[test]
fn a_secret_is_found_wherever_it_lies_in_a_large_content() {
    let key = concat!("-----BEGIN RSA PRIVATE", " KEY-----\n");
    for blank in (64 << 10) - key.len()..=64 << 10 {
        assert!(
            whodid_events::secret::occurs_in(("\n".repeat(blank) + key).as_bytes()),
            "after {blank} bytes"
        );
    }
}
