//! Installing and uninstalling restore every byte, however the file is laid out.

use proptest::prelude::*;
use proptest::sample::select;
use whodid_agents::{Agent, setup::Installation};

/// Each space stands for a place where blanks and comments may go.
const SHAPES: &[&str] = &[
    " ",
    "{\n}\n",
    r#" {} "#,
    r#" { "ключ" : "//" } "#,
    r#" { "a" : 1 , "b" : [ ] , } "#,
    r#" { "hooks" : {} , "z" : 1 } "#,
    r#" { "hooks" : { "AfterTool" : [] } } "#,
    r#" { "z" : 1 , "hooks" : { "AfterTool" : [ { "hooks" : [ { "command" : "x" } ] } , ] , "Other" : [ ] } } "#,
    r#" { "hooks" : { "BeforeTool" : [ { "hooks" : [ ] } , { "matcher" : "a" } ] } } "#,
];
const FILLERS: &[&str] =
    &["", "", " ", "\n", "\n\n\t", "  \n  ", " // note, }\n", "/* , */", "\n// own line \n"];

fn files() -> impl Strategy<Value = String> {
    let fillers = prop::collection::vec(select(FILLERS), 48);
    (select(SHAPES), fillers, any::<[bool; 2]>()).prop_map(|(shape, fillers, [is_marked, is_crlf])| {
        let text: String = shape
            .replace("[ ]", "[]")
            .split(' ')
            .zip(fillers)
            .flat_map(|(token, filler)| [filler, token])
            .collect();
        format!(
            "{}{}",
            if is_marked { "\u{feff}" } else { "" },
            text.replace('\n', if is_crlf { "\r\n" } else { "\n" })
        )
    })
}

fn installation() -> (tempfile::TempDir, Installation) {
    let home = tempfile::tempdir().unwrap();
    let hooks = Installation::new(Agent::Gemini, home.path());
    assert!(hooks.file().starts_with(&home), "GEMINI_CLI_HOME must not be set");
    std::fs::create_dir_all(hooks.file().parent().unwrap()).unwrap();
    (home, hooks)
}

#[test]
fn any_layout_comes_back_exactly() {
    let (_home, hooks) = installation();
    let check = |text: String| {
        std::fs::write(hooks.file(), &text).unwrap();
        prop_assert!(
            hooks.install("/old/whodid")?
                && hooks.install("/a b/who'did")?
                && !hooks.install("/a b/who'did")?
        );
        prop_assert!(hooks.command()?.is_some_and(|command| command.contains("a b")));
        prop_assert!(hooks.uninstall()?);
        prop_assert_eq!(std::fs::read_to_string(hooks.file())?, text);
        Ok(())
    };
    crate::runner(200).run(&files(), check).unwrap();
}

#[test]
fn an_empty_file_and_a_users_own_command_with_the_flag_are_kept() {
    let (_home, hooks) = installation();
    let command = "tee -a log | whodid hook gemini --if-enabled || true";
    let theirs = serde_json::json!({ "hooks": { "AfterTool": [{ "hooks": [{ "command": command }] }] } });
    for text in ["", "{\n}\n", &theirs.to_string()] {
        std::fs::write(hooks.file(), text).unwrap();
        assert!(hooks.install("/bin/whodid").unwrap() && hooks.uninstall().unwrap());
        assert_eq!(std::fs::read_to_string(hooks.file()).unwrap(), text);
    }
}
