//! An algorithm as the table that one would type for it.

use std::fmt;

use indexmap::IndexMap;
use meanpath_sa::rule::Setting;
use meanpath_sa::{Exploration, Task};
use serde::Serialize;
use serde_json::{Value, json};
use toml::de::DeTable;

use crate::error::suggestion;
use crate::file::{Context, read_model};
use crate::{Algorithms, Error, Options, Source};

/// An `[[algorithm]]` table with a `rule`. It prints as TOML.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct RuleTable(IndexMap<String, Value>);

impl Algorithms {
    /// The names of those that are recursions with a rule of their own.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let with_rules =
            self.0.iter().filter(|known| !known.is_least_squares && known.name != "custom");
        with_rules.map(|known| known.name.as_str())
    }

    /// One of those as a typed rule, at its default settings.
    pub fn rule_table(&self, name: &str) -> Result<RuleTable, Error> {
        let Some(known) =
            self.0.iter().find(|known| known.name == name && self.names().any(|own| own == name))
        else {
            let name = meanpath_formats::shortened(name);
            return Err(Error::input(match self.0.iter().any(|known| known.name == name) {
                true => format!("`{name}` is no recursion with a rule of its own"),
                false => format!("unknown algorithm `{name}`; {}", suggestion(&name, self.names())),
            }));
        };
        // A rule does not depend on its model, but is read beside one. Only these two have no default.
        let source =
            Source::inline("builtin = 'boyan'\nn = 4\nactor_step = { scale = 1, offset = 100 }");
        let document = DeTable::parse(source.text()).map_err(Error::failed)?;
        let context = Context::new(&source);
        let table = context.table(document.get_ref());
        table.get("n");
        table.get("actor_step");
        let model = read_model(&table, crate::file::Beside::default())?;
        let task = Task::uniform(model.mdp.clone()).map_err(Error::failed)?;
        let rule = (known.rule)(&Options { table: &table, model: &model, task: &task })?;

        let mut entries =
            vec![("name", json!("custom")), ("label", json!(name)), ("rule", json!(rule.text()))];
        for (key, setting) in rule.settings() {
            entries.push(match setting {
                Setting::Constant(value) => (key, json!(value)),
                Setting::PerState(values) => (key, json!({ "per_state": *values })),
                Setting::Schedule(own) => (
                    key,
                    json!({ "scale": own.scale(), "offset": own.offset(), "power": own.power() }),
                ),
            });
        }
        entries.extend(known.sampling.as_ref().map(|_| ("sampling", json!("synchronous"))));
        if let Some(Exploration::EpsilonGreedy(epsilon)) = known.exploration {
            entries.push(("exploration", json!({ "epsilon": epsilon })));
        }
        if rule.has_actor() && rule.reads_step() {
            // A critic has to be faster than its actor.
            entries.push(("step", json!({ "scale": 1, "offset": 100, "power": 0.6 })));
        } else if rule.reads_step() {
            entries.push(("step", json!({ "scale": 1, "offset": 100 })));
        }
        Ok(RuleTable(entries.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()))
    }
}

impl fmt::Display for RuleTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "[[algorithm]]")?;
        self.0.iter().try_for_each(|(key, value)| writeln!(f, "{}", assignment(key, value)))
    }
}

/// A number, a list or a line of text is written in TOML as it is in JSON.
fn assignment(key: &str, value: &Value) -> String {
    let written = match value {
        Value::String(lines) if lines.contains('\n') => format!("\"\"\"\n{lines}\"\"\""),
        Value::Object(inner) => {
            format!(
                "{{ {} }}",
                inner
                    .iter()
                    .map(|(key, value)| assignment(key, value))
                    .collect::<Vec<_>>()
                    .join(", ")
            )
        }
        _ => value.to_string(),
    };
    if key.is_ascii() { format!("{key} = {written}") } else { format!("\"{key}\" = {written}") }
}
