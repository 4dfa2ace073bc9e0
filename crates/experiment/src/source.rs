use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use meanpath_formats::{Array, Held, read_text, shortened};
use serde::{Deserialize, Serialize};

use crate::error::suggestion;
use crate::file::Shelf;
use crate::{BUNDLED, Error, Experiment};

/// The text of an experiment, and where its arrays are.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Source {
    pub(crate) name: String,
    pub(crate) text: String,
    /// What the paths in the text are relative to.
    pub(crate) folder: PathBuf,
    /// What stands in for the files of these names.
    pub(crate) held: BTreeMap<String, Arc<Held>>,
    /// What stands in for a model file, but is made only while that is read.
    #[serde(skip)]
    pub(crate) makers: BTreeMap<String, Maker>,
    /// Whether the user never saw the text, so that quoting it would not help.
    pub(crate) is_generated: bool,
    /// It is empty but in the source that an experiment keeps of itself.
    #[serde(skip)]
    pub(crate) shelf: Shelf,
}

#[derive(Clone)]
pub(crate) struct Maker(pub(crate) Arc<dyn Fn() -> Result<Held, Error> + Send + Sync>);

impl fmt::Debug for Maker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Maker")
    }
}

impl PartialEq for Maker {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// What a model file does not say about itself. Each is the `[model]` key of its name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ModelOptions {
    /// The discount.
    pub discount: f64,
    /// The start state, by number or by name.
    pub start: Option<String>,
    /// `state-first`, `action-first` or `action-last`.
    pub axes: Option<String>,
    /// One of the models in a table.
    pub idoutcome: Option<u64>,
}

impl Source {
    /// The experiment in a file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let folder = path.parent().unwrap_or(Path::new("")).to_owned();
        Ok(Self {
            name: path.display().to_string(),
            text: read_text(path).map_err(Error::input)?,
            folder,
            ..Self::default()
        })
    }

    /// The experiment in a text, whose paths are relative to the working directory.
    pub fn inline(text: impl Into<String>) -> Self {
        Self { name: "experiment".into(), text: text.into(), ..Self::default() }
    }

    /// One of the [`BUNDLED`] experiments.
    pub fn bundled(name: &str) -> Result<Self, Error> {
        match BUNDLED.iter().find(|bundled| bundled.name == name) {
            Some(bundled) => {
                Ok(Self { name: format!("{name}.toml"), ..Self::inline(bundled.text) })
            }
            None => Err(Error::input(format!(
                "there is no example `{}`; {}",
                shortened(name),
                suggestion(name, BUNDLED.iter().map(|bundled| bundled.name))
            ))),
        }
    }

    /// An experiment that is nothing but the model in a file.
    pub fn of_model(path: &Path, options: &ModelOptions) -> Self {
        // A JSON string is a TOML string.
        let quoted = |text: &str| serde_json::Value::from(text).to_string();
        let number_or_name =
            |start: &String| start.parse::<u64>().map_or(quoted(start), |state| state.to_string());
        let keys = [
            ("file", Some(quoted(&path.to_string_lossy()))),
            ("discount", Some(format!("{:?}", options.discount).to_lowercase())),
            ("start", options.start.as_ref().map(number_or_name)),
            ("axes", options.axes.as_deref().map(quoted)),
            ("idoutcome", options.idoutcome.map(|model| model.to_string())),
        ];
        let lines =
            keys.into_iter().filter_map(|(key, value)| Some(format!("{key} = {}\n", value?)));
        Self {
            is_generated: true,
            ..Self::inline(format!("[model]\n{}", lines.collect::<String>()))
        }
    }

    /// Lets the text use this array wherever it could use a file, by writing `name` for the path.
    pub fn with_array(self, name: impl Into<String>, array: Array) -> Self {
        self.holding(name, Held::Array(array))
    }

    /// The same for an array, a frame or the bytes of a file.
    pub fn holding(mut self, name: impl Into<String>, held: Held) -> Self {
        self.held.insert(name.into(), Arc::new(held));
        self
    }

    /// The same for the transitions of a model, which are too large to hold any longer than a file's text.
    pub fn making(
        mut self,
        name: impl Into<String>,
        make: impl Fn() -> Result<Held, Error> + Send + Sync + 'static,
    ) -> Self {
        self.makers.insert(name.into(), Maker(Arc::new(make)));
        self
    }

    /// The same, holding each file that its `experiment` was read from, so that it can be read anywhere.
    pub fn packed(&self, experiment: &Experiment) -> Result<Self, Error> {
        let mut packed = self.clone();
        for (name, Maker(make)) in std::mem::take(&mut packed.makers) {
            packed = packed.holding(name, make()?);
        }
        let mut files =
            Vec::from_iter(experiment.files.iter().map(|name| (name, self.folder.join(name))));
        for (name, held) in &self.held {
            if let Held::File(path) = &**held {
                files.push((name, path.clone()));
            }
        }
        for (name, path) in files {
            let bytes = std::fs::read(path)
                .map_err(|cause| Error::failed(format!("cannot read {name} again: {cause}")))?;
            packed = packed.holding(name, Held::Bytes(bytes));
        }
        Ok(packed)
    }

    /// The same, with its paths relative to another folder.
    pub fn in_folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), ..self }
    }

    /// The text.
    pub fn text(&self) -> &str {
        &self.text
    }
}
