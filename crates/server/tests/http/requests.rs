use crate::served::Served;
use serde_json::json;
use whodid::{Change, Limits, Route};
use whodid_testkit::World;

#[tokio::test]
async fn bad_requests_get_errors_that_name_the_cause() {
    let world = World::limited(Limits { payload: 200, ..Limits::default() }).await;
    let (served, _) = (Served::new(&world).await, world.start("chat").await);
    let step = r#"{"session":"chat","route":"agent.write","panel":"p","change":{"key":"k","steps":[{"do":"write","path":"a","content":{"base64":"!"}}]}}"#;
    for (request, body, status, cause) in [
        ("POST /v1/end", "", 400, "EOF while parsing"),
        ("POST /v1/end", "{}", 400, "missing field `session`"),
        ("POST /v1/end", r#"{"session":1}"#, 400, "session: invalid type"),
        ("POST /v1/end", r#"{"session":"chat","sesion":1}"#, 400, "unknown field `sesion`"),
        ("POST /v1/end", r#"{"session":"chat"} {}"#, 400, "trailing characters"),
        ("POST /v1/end", r#"{"session":"other"}"#, 404, "no session matches other"),
        ("POST /v1/authorize", step, 400, "change.steps[0]: expected a string, or"),
        ("GET /v1/files?session=chat&rows=many", "", 400, "rows: invalid digit"),
        ("GET /v1/files?session=chat&rows=5000", "", 400, "1 to 1000 rows"),
        ("GET /v1/files?session=chat&after=x", "", 400, "the `next` of a page"),
        ("GET /v1/files?session=chat&at=99", "", 400, "the log ends at position 1"),
        ("GET /v1/related?session=chat", "", 400, "exactly one of"),
        ("GET /v1/events?wait=61", "", 400, "at most 60"),
        ("GET /v1/apply", "", 405, "another method"),
        ("GET /v2/files", "", 404, "/v2/files is no route"),
    ] {
        let (got, problem) = served.send(request, &served.host, body).await;
        assert!(
            got == status && problem["message"].as_str().unwrap().contains(cause),
            "{request} {body}: {problem}"
        );
        assert!(problem["hint"].is_string(), "{request} {body}: {problem}");
    }
    let as_form = served.host.replace("application/json", "text/plain");
    assert_eq!(served.send("POST /v1/end", &as_form, "{}").await.1["code"], "not_json");
    assert_eq!(
        served.send("POST /v1/end", &served.host, "\u{feff}{\"session\":\"chat\"}\r\n\r\n").await.0,
        200
    );
}

#[tokio::test]
async fn an_oversized_body_is_refused_without_waiting_for_its_end() {
    let world = World::limited(Limits { payload: 200, ..Limits::default() }).await;
    let served = Served::new(&world).await;
    let chunk = format!("100\r\n{}\r\n", " ".repeat(256));
    for (framing, sent) in [("Content-Length: 1000000000000", ""), ("Transfer-Encoding: chunked", &chunk)] {
        let (status, problem) =
            served.send_raw("POST /v1/apply", &format!("{}{framing}\r\n", served.host), sent).await;
        assert_eq!(
            (status, &problem["message"]),
            (413, &json!("the body is larger than the payload limit of 200 bytes"))
        );
    }
}

#[tokio::test]
async fn a_provider_that_cant_write_safely_speaks_no_generation() {
    let world = World::new().await;
    let served = Served::new(&world).await;
    assert_eq!(served.get("/discovery?session=unknown").await["generations"], json!([1]));
    world.provider.become_unsafe();
    assert_eq!(served.get("/discovery").await["generations"], json!([]));
}

#[tokio::test]
async fn filters_page_through_only_their_rows_and_keep_the_whole_coverage() {
    let world = World::new().await;
    let (served, chat) = (Served::new(&world).await, world.start("chat").await);
    world.put("old.rs", "1");
    world.apply(&chat, Change::new().write("a.RS", "1").write("b.md", "1").write("old.rs", "2")).await;
    world.try_by(&chat, Route::USER_SIDEBAR, Change::new().write("c.rs", "1")).await.unwrap();
    for (filter, expected) in [
        ("text=.rs", &["a.RS", "c.rs", "old.rs"][..]),
        ("origin=user", &["c.rs"]),
        ("text=rs&origin=agent&net=added", &["a.RS"]),
        ("net=deleted", &[]),
        ("text=work", &[]),
    ] {
        let (mut paths, mut after) = (Vec::new(), Some(String::new()));
        while let Some(cursor) = after {
            let page = served.get(&format!("/v1/files?session=chat&rows=1&{filter}{cursor}")).await;
            assert_eq!(page["coverage"]["resources"], 4);
            paths.extend(page["files"].as_array().unwrap().iter().map(|row| row["path"].clone()));
            after = page["next"].as_str().map(|next| format!("&after={next}"));
        }
        assert_eq!(paths, expected, "{filter}");
    }
}
