//! Our entries in `{"hooks": {EVENT: [{"hooks": [{"command": ...}]}]}}`, which three clients share.

use super::is_own_command;
use super::splice::{Document, Fault};
use crate::Agent;
use jsonc_parser::ast::{Object, StringLit, Value};
use jsonc_parser::common::{Range, Ranged};

/// The object that is added where there is none, and removed when it is left so. The space at its
/// end tells it from an empty one that the user wrote.
const OWN_OBJECT: &str = "{\n} \n";

/// `None` stands for no file.
pub(super) fn install(
    text: Option<&str>,
    agent: Agent,
    events: &[&str],
    command: &str,
) -> Result<String, Fault> {
    let mut text = match text {
        None => OWN_OBJECT.to_owned(),
        Some(text) if Document::parse(text)?.value.is_none() => format!("{text}\n{OWN_OBJECT}"),
        Some(text) => text.to_owned(),
    };
    for event in events {
        text = install_one(&Document::parse(&text)?, agent, event, command)?;
    }
    Ok(text)
}

fn install_one(document: &Document, agent: Agent, event: &str, command: &str) -> Result<String, Fault> {
    let command = serde_json::Value::from(command).to_string();
    if let Some(own) = own_hooks(document, agent).find(|own| own.event == event) {
        return Ok(document.replace(own.command.range, &command));
    }
    let group = format!(r#"{{ "hooks": [{{ "type": "command", "command": {command} }}] }}"#);
    let add = |object: &Object, item: &str| {
        document.append(object.range, object.properties.last().map(Ranged::range), item)
    };
    let wrong = |value: &Value, cause: &str| document.fault(value.range(), cause);
    let top = document.value.as_ref().ok_or((1, String::from("expected an object")))?;
    let top = top.as_object().ok_or_else(|| wrong(top, "expected an object"))?;
    let Some(hooks) = field(top, "hooks") else {
        return Ok(add(top, &format!("\"hooks\": {{\n  \"{event}\": [\n    {group}\n  ]\n}}")));
    };
    let hooks = hooks.as_object().ok_or_else(|| wrong(hooks, "expected \"hooks\" to be an object"))?;
    let Some(groups) = field(hooks, event) else {
        return Ok(add(hooks, &format!("\"{event}\": [\n  {group}\n]")));
    };
    let groups =
        groups.as_array().ok_or_else(|| wrong(groups, &format!("expected \"{event}\" to be an array")))?;
    Ok(document.append(groups.range, groups.elements.last().map(Ranged::range), &group))
}

/// `None` if there was no file before [`install`].
pub(super) fn uninstall(original: &str, agent: Agent) -> Result<Option<String>, Fault> {
    let mut text = original.to_owned();
    loop {
        let document = Document::parse(&text)?;
        let Some(extent) = own_hooks(&document, agent).last().map(|own| own.extent) else { break };
        text = document.remove(extent);
    }
    Ok(match text.strip_suffix(OWN_OBJECT).filter(|_| text != original) {
        Some("") => None,
        before => Some(before.and_then(|before| before.strip_suffix('\n')).unwrap_or(&text).to_owned()),
    })
}

/// Our command, if each of `events` has it.
pub(super) fn command(text: &str, agent: Agent, events: &[&str]) -> Result<Option<String>, Fault> {
    let document = Document::parse(text)?;
    let own: Vec<_> = own_hooks(&document, agent).collect();
    let is_whole = events.iter().all(|event| own.iter().any(|own| own.event == *event));
    Ok(own.first().filter(|_| is_whole).map(|own| own.command.value.to_string()))
}

/// The settings without their comments.
pub(super) fn value(text: &str) -> Option<serde_json::Value> {
    Document::parse(text).ok()?.value.map(Into::into)
}

/// Of two fields with one name, the clients read the last.
fn field<'d>(object: &'d Object, name: &str) -> Option<&'d Value<'d>> {
    object.properties.iter().rfind(|field| field.name.as_str() == name).map(|field| &field.value)
}

struct OwnHook<'d> {
    event: &'d str,
    command: &'d StringLit<'d>,
    /// The hook, with whatever was made only to hold it.
    extent: Range,
}

fn own_hooks<'d>(document: &'d Document, agent: Agent) -> impl Iterator<Item = OwnHook<'d>> {
    let top = document.value.iter().filter_map(Value::as_object).flat_map(|top| &top.properties);
    let mut found = Vec::new();
    for hooks in top.filter(|field| field.name.as_str() == "hooks") {
        let events = hooks.value.as_object().map_or(&[][..], |events| &events.properties);
        for (event, group) in
            events.iter().flat_map(|event| items(Some(&event.value)).iter().map(move |group| (event, group)))
        {
            let list = items(group.as_object().and_then(|group| field(group, "hooks")));
            for hook in list {
                let command = hook.as_object().and_then(|hook| hook.get_string("command"));
                let Some(command) = command.filter(|command| is_own_command(agent, &command.value)) else {
                    continue;
                };
                // A container that the user left empty closes right after what was put in it.
                let is_ours = |count, outer: Range, inner: Range| count == 1 && outer.end > inner.end + 1;
                let extent = if list.len() > 1 {
                    hook.range()
                } else if !is_ours(items(Some(&event.value)).len(), event.range(), group.range()) {
                    group.range()
                } else if !is_ours(events.len(), hooks.range(), event.range()) {
                    event.range()
                } else {
                    hooks.range()
                };
                found.push(OwnHook { event: event.name.as_str(), command, extent });
            }
        }
    }
    found.into_iter()
}

fn items<'d>(value: Option<&'d Value<'d>>) -> &'d [Value<'d>] {
    value.and_then(Value::as_array).map_or(&[], |array| &array.elements)
}
