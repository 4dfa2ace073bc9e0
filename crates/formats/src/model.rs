//! A whole model from one file.

use meanpath_markov::{Draft, Names};

use crate::array_model::{chain, read_archive};
use crate::error::Placed;
use crate::matrix::{Square, take_square};
use crate::numpy::Archive;
use crate::sheet::Document;
use crate::transitions::{has_header, read_bare_rows, read_transitions};
use crate::{Axes, Choices, Error, Fault, Format, Held, Input, model_from_gymnasium, read_array};

/// A model as a file has it. No format holds a discount, so the draft's is 1 until it is set.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    /// The model.
    pub draft: Draft,
    /// The line of each row of the draft, for a format that has lines.
    pub lines: Vec<u64>,
    /// What the reader decided, which the user should hear.
    pub notes: Vec<String>,
    /// Whether the states have an order. Names in a table of transitions have only that of its rows.
    pub orders_states: bool,
    /// The same for the actions.
    pub orders_actions: bool,
}

impl From<Draft> for Model {
    fn from(draft: Draft) -> Self {
        Self {
            draft,
            lines: Vec::new(),
            notes: Vec::new(),
            orders_states: true,
            orders_actions: true,
        }
    }
}

/// The choices that some files leave open.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// The order of the axes of an array, if its shape does not tell.
    pub axes: Option<Axes>,
    /// Which model to take from a table with an `idoutcome` column.
    pub idoutcome: Option<u64>,
    /// The states and the actions of a table of transitions in their order, or none to take them as they come.
    pub names: Names,
}

/// Reads a model in the format that the file's extension names.
pub fn read_model<'a>(input: impl Into<Input<'a>>, options: Options) -> Result<Model, Error> {
    let input = input.into();
    let model = read(&input, &options)?;
    if model.lines.is_empty() && options.names != Names::default() {
        let fault =
            "`states` and `actions` order a table of transitions with a header, which this is not";
        return Err(input.error(Fault::Invalid(fault.into())));
    }
    Ok(model)
}

fn read(input: &Input<'_>, options: &Options) -> Result<Model, Error> {
    let placed = |fault: Fault| input.error(fault);
    match (input.held, input.format()) {
        (Some(Held::Frame(frame)), _)
            if frame.columns.iter().all(|(heading, _)| heading.is_empty())
                && options.names == Names::default() =>
        {
            read_bare_rows(frame).map_err(|fault| input.error(fault))
        }
        _ if input.is_table() => read_table(input, options).map_err(|fault| input.error(fault)),
        (Some(Held::Array(_)), _) | (_, Some(Format::Npy)) => {
            chain(&read_array(input.clone())?).map_err(placed)
        }
        (_, Some(Format::Json)) => {
            model_from_gymnasium(&input.text().map_err(|fault| input.error(fault))?).map_err(placed)
        }
        (_, Some(Format::Npz)) => match Archive::open(input).map_err(placed)? {
            mut one if one.is_sparse() || one.keys.len() == 1 || input.part.is_some() => {
                one.named(input.part.as_deref()).and_then(|matrix| chain(&matrix)).map_err(placed)
            }
            several => read_archive(several, options.axes).map_err(placed),
        },
        _ => Err(placed(Fault::Invalid(
            "its extension names no format; save it as .csv, .tsv, .xlsx, .json or .npz".into(),
        ))),
    }
}

/// A table of transitions or, without their header, a square of probabilities.
fn read_table(input: &Input<'_>, options: &Options) -> Result<Model, Placed> {
    let document = Document::open(input)?;
    if !has_header(&document)
        && let Ok(Square { matrix, names }) = take_square(&document, &Choices::default())
        && matrix.array.entries().iter().all(|(_, entry)| (0.0..=1.0).contains(entry))
    {
        let mut model = chain(&matrix.array)?;
        model.draft.names.states = names;
        return Ok(model);
    }
    read_transitions(&document, options)
}
