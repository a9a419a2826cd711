//! Display types on the wire: their JSON at a boundary, and the schema of just that JSON.

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, json};
use std::borrow::Cow;
use whodid::internal::exposure::Rule;
use whodid::internal::shape::{Member, Named, Shape};
use whodid::{Boundary, Expose};

macro_rules! at_boundary {
    ($($(#[$meta:meta])* $name:ident = $boundary:expr;)+) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Deserialize)]
        #[serde(transparent)]
        pub struct $name<T>(pub T);

        impl<T: Expose> Serialize for $name<T> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                self.0.at($boundary).serialize(serializer)
            }
        }

        impl<T: Expose> JsonSchema for $name<T> {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                std::any::type_name::<Self>().into()
            }

            fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                schema(&T::SHAPE, $boundary, generator)
            }
        }
    )+};
}

at_boundary! {
    /// A value without patch text. In a request, one of the library's words.
    View = Boundary::View;
    /// A value with its patch text.
    Detail = Boundary::Detail;
    /// A value inside an error.
    InError = Boundary::Error;
}

fn schema(shape: &Shape, boundary: Boundary, generator: &mut SchemaGenerator) -> Schema {
    let mut inner = |shape| schema(shape, boundary, generator);
    match shape {
        Shape::Flag => json_schema!({ "type": "boolean" }),
        Shape::Count => json_schema!({ "type": "integer", "minimum": 0 }),
        Shape::Integer => json_schema!({ "type": "integer" }),
        Shape::Text => json_schema!({ "type": "string" }),
        Shape::Any => json_schema!({}),
        Shape::Maybe(value) => json_schema!({ "anyOf": [inner(value), { "type": "null" }] }),
        Shape::Omitted(value) => inner(value),
        Shape::List(item) => json_schema!({ "type": "array", "items": inner(item) }),
        Shape::Words(words) => {
            define(words, json_schema!({ "type": "string", "enum": words.parts }), generator)
        }
        Shape::Record(record) => define(record, object(record.parts, boundary, generator), generator),
    }
}

fn object(members: &[Member], boundary: Boundary, generator: &mut SchemaGenerator) -> Schema {
    let (mut properties, mut required) = (Map::new(), Vec::new());
    for member in members.iter().filter(|member| member.field.rule(boundary) != Rule::Deny) {
        let name = member.name.trim_start_matches("r#");
        let value = described(schema(&member.shape, boundary, generator), member.about);
        properties.insert(name.into(), value.into());
        required.extend((!matches!(member.shape, Shape::Omitted(_))).then_some(name));
    }
    json_schema!({ "type": "object", "properties": properties, "required": required })
}

/// Enters a named type among the components, and refers to it.
fn define<T>(named: &Named<T>, schema: Schema, generator: &mut SchemaGenerator) -> Schema {
    let schema = described(schema, named.about).to_value();
    let known = generator.definitions_mut().entry(named.name).or_insert_with(|| schema.clone());
    assert_eq!(*known, schema, "{} is served in two forms", named.name);
    Schema::new_ref(format!("#/components/schemas/{}", named.name))
}

/// Adds a doc comment, whose links to Rust items become plain names.
fn described(mut schema: Schema, about: &str) -> Schema {
    let words = about.split_whitespace().map(|word| match word.split_once("`]") {
        Some((name, rest)) => {
            format!("{}`{}", name.replace("[`", "`"), rest.rsplit(')').next().unwrap_or(rest))
        }
        None => word.to_owned(),
    });
    schema.insert("description".into(), json!(Vec::from_iter(words).join(" ")));
    schema
}
