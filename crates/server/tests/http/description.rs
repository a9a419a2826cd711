use crate::served::Served;
use serde_json::Value;
use whodid::{Call, Change, Outcome};
use whodid_testkit::World;

#[test]
fn the_clients_copy_of_the_description_is_current() {
    let copy = include_str!("../../../../clients/typescript/openapi.json");
    assert!(copy == whodid_server::openapi(), "run `npm run generate`");
}

/// Unlike a validator, it also refuses members that the schema does not have.
fn fits(value: &Value, schema: &Value, description: &Value) -> bool {
    let fits = |value, schema| fits(value, schema, description);
    if let Some(name) = schema["$ref"].as_str() {
        return fits(value, description.pointer(&name[1..]).unwrap());
    } else if let Some(choices) = schema["anyOf"].as_array() {
        return choices.iter().any(|choice| fits(value, choice));
    }
    match (value, schema["type"].as_str().unwrap()) {
        (Value::Object(members), "object") => {
            let properties = schema["properties"].as_object().unwrap();
            members.len() == properties.len()
                && properties
                    .iter()
                    .all(|(name, schema)| members.get(name).is_some_and(|value| fits(value, schema)))
        }
        (Value::Array(items), "array") => items.iter().all(|item| fits(item, &schema["items"])),
        (Value::String(_), "string") => schema["enum"].as_array().is_none_or(|words| words.contains(value)),
        (Value::Null, "null") | (Value::Bool(_), "boolean") | (Value::Number(_), "integer") => true,
        _ => false,
    }
}

#[tokio::test]
async fn every_query_answers_with_exactly_the_members_that_are_described() {
    let world = World::new().await;
    world.sh("git init -q");
    let (served, chat) = (Served::new(&world).await, world.start("chat").await);
    world.apply(&chat, Change::new().write("a", "1\n2\n")).await;
    let call = world.shell(&chat, Call::new("sh", "git commit")).await;
    let output = world.sh("git add a && git commit -m one && echo 1 > a");
    call.close_with_output(Outcome::Applied, &output).await.unwrap();

    let (description, path) = (served.get("/openapi.json").await, world.path("a"));
    for (route, item) in
        description["paths"].as_object().unwrap().iter().filter(|(_, item)| item["get"].is_object())
    {
        let query = item["get"]["parameters"].as_array().unwrap().iter().filter_map(|parameter| {
            Some(match parameter["name"].as_str()? {
                "session" => "session=chat".to_owned(),
                "path" => format!("path={}", path.display()),
                "folder" => format!("folder={}", world.path("").display()),
                _ => return None,
            })
        });
        let answer = served.get(&format!("{route}?{}", Vec::from_iter(query).join("&"))).await;
        let schema = &item["get"]["responses"]["200"]["content"]["application/json"]["schema"];
        assert!(fits(&answer, schema, &description), "{route}: {answer}");
    }
}
