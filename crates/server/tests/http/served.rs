//! A world's ledger behind a loopback port, and a client that sends exactly what it is told to.

use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use whodid_server::{Door, Token, router, serve};
use whodid_testkit::World;

pub struct Served {
    pub port: u16,
    /// Header lines.
    pub host: String,
    pub page: String,
}

impl Served {
    pub async fn new(world: &World) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (port, page, host) =
            (listener.local_addr().unwrap().port(), Token::new().unwrap(), Token::new().unwrap());
        let lines = |token: &Token| {
            format!(
                "Host: 127.0.0.1:{port}\r\nContent-Type: application/json\r\nAuthorization: Bearer {}\r\n",
                token.as_str()
            )
        };
        let served = Self { port, host: lines(&host), page: lines(&page) };
        let router = router(world.ledger.clone(), Door::Loopback { port, page, host: Some(host) });
        tokio::spawn(serve(listener, router).into_future());
        served
    }

    /// Sends a request such as `GET /discovery`, and returns the status and the JSON.
    pub async fn send(&self, request: &str, headers: &str, body: &str) -> (u16, Value) {
        self.send_raw(request, &format!("{headers}Content-Length: {}\r\n", body.len()), body).await
    }

    pub async fn send_raw(&self, request: &str, headers: &str, body: &str) -> (u16, Value) {
        let (mut stream, mut answer) =
            (TcpStream::connect(("127.0.0.1", self.port)).await.unwrap(), String::new());
        stream
            .write_all(format!("{request} HTTP/1.1\r\nConnection: close\r\n{headers}\r\n{body}").as_bytes())
            .await
            .unwrap();
        stream.read_to_string(&mut answer).await.unwrap();
        (
            answer[9..12].parse().unwrap(),
            serde_json::from_str(answer.split_once("\r\n\r\n").unwrap().1).unwrap(),
        )
    }

    /// The host's answer to a query that must succeed.
    pub async fn get(&self, path: &str) -> Value {
        let (status, answer) = self.send(&format!("GET {path}"), &self.host, "").await;
        assert_eq!(status, 200, "{answer}");
        answer
    }

    /// Every route, as in `POST /v1/apply`.
    pub async fn routes(&self) -> Vec<String> {
        let description = self.get("/openapi.json").await;
        let paths = description["paths"].as_object().unwrap().iter();
        paths
            .map(|(path, item)| format!("{} {path}", if item["get"].is_null() { "POST" } else { "GET" }))
            .collect()
    }
}
