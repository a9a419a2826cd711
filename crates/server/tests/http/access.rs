use crate::served::Served;
use whodid_testkit::World;

#[tokio::test]
async fn every_route_refuses_a_missing_or_wrong_token_and_another_host_or_origin() {
    let world = World::new().await;
    let served = Served::new(&world).await;
    let (own, port) = (&served.host, served.port);
    let cases = [
        (format!("Host: 127.0.0.1:{port}\r\n"), 401),
        (own.replace("Bearer ", "Bearer 0"), 401),
        (own.replace("Bearer ", "Basic "), 401),
        (own.replace("127.0.0.1", "site.example"), 403),
        (own.replace("127.0.0.1", "localhost.site.example"), 403),
        (own.replace(&format!(":{port}"), ":1"), 403),
        (format!("{own}Origin: http://site.example\r\n"), 403),
        (format!("{own}Origin: http://127.0.0.1:1\r\n"), 403),
        (format!("{own}Origin: null\r\n"), 403),
    ];
    for route in served.routes().await.into_iter().chain(["GET /openapi.json".into()]) {
        for (headers, status) in &cases {
            assert_eq!(served.send(&route, headers, "").await.0, *status, "{route}\n{headers}");
        }
    }
    assert_eq!(served.send("GET /discovery", &own.replace("127.0.0.1", "localhost"), "").await.0, 200);
}

#[tokio::test]
async fn the_pages_token_and_any_browser_only_read_what_was_recorded() {
    let world = World::new().await;
    let served = Served::new(&world).await;
    let from_page = format!("{}Origin: http://127.0.0.1:{}\r\n", served.host, served.port);
    let fetched = format!("{}Sec-Fetch-Site: same-origin\r\n", served.host);
    for route in served.routes().await {
        let names_any_file = ["/log", "/blame", "/repository-commits"].iter().any(|end| route.ends_with(end));
        for headers in [&served.page, &from_page, &fetched] {
            let is_refused = served.send(&route, headers, "").await.0 == 403;
            assert_eq!(is_refused, route.starts_with("POST") || names_any_file, "{route}");
        }
        assert!(matches!(served.send(&route, &served.host, "").await.0, 200 | 400), "{route}");
    }
}

#[tokio::test]
async fn a_diff_holds_nothing_of_a_file_that_the_session_did_not_change() {
    let world = World::new().await;
    let (served, _) = (Served::new(&world).await, world.start("chat").await);
    world.put("private", "canary");
    let diff = served.get("/v1/file-diff?session=chat&path=private").await;
    assert_eq!(diff["files"], serde_json::json!([]));
}

#[tokio::test]
async fn the_pages_token_does_not_learn_whether_a_folder_exists() {
    let world = World::new().await;
    let served = Served::new(&world).await;
    let ask =
        async |headers, query: &str| served.send(&format!("GET /v1/sessions?{query}"), headers, "").await;
    let (there, missing) =
        (ask(&served.page, "folder=/").await, ask(&served.page, "%66older=/missing").await);
    assert_eq!((there.0, &there), (403, &missing));
    assert_eq!((ask(&served.page, "folder=.").await.0, ask(&served.host, "folder=/").await.0), (200, 200));
}
