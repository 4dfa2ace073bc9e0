use meanpath_markov::published::{self, Published};
use meanpath_markov::{MAX_OUTCOMES, MAX_STATES};

use super::{Entry, Table};
use crate::Error;
use crate::error::check_memory;

/// Random features, which are drawn only when it is known whether states or pairs need them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RandomFeatures {
    pub(super) count: usize,
    /// The ones in each row of binary features; none for Gaussian ones.
    pub(super) ones: Option<usize>,
    pub(super) seed: u64,
}

#[derive(Clone, Copy)]
enum Builtin {
    Fixed(fn() -> Published),
    Kolter,
    RandomWalk,
    Garnet,
    Grid,
    MaximizationBias,
}

const BUILTINS: [(&str, Builtin); 21] = [
    ("baird", Builtin::Fixed(published::baird)),
    ("theta-two-theta", Builtin::Fixed(published::theta_two_theta)),
    ("five-state", Builtin::Fixed(published::five_state)),
    ("kolter", Builtin::Kolter),
    ("boyan", Builtin::Fixed(published::boyan)),
    ("random-walk", Builtin::RandomWalk),
    ("collision", Builtin::Fixed(published::collision)),
    ("four-loops", Builtin::Fixed(published::four_loops)),
    ("garnet", Builtin::Garnet),
    ("grid", Builtin::Grid),
    ("gridworld", Builtin::Fixed(published::gridworld)),
    ("six-state", Builtin::Fixed(published::six_state)),
    ("baird-q", Builtin::Fixed(published::baird_q)),
    ("gordon", Builtin::Fixed(published::gordon)),
    ("three-limits", Builtin::Fixed(published::three_limits)),
    ("worst-policy", Builtin::Fixed(published::worst_policy)),
    ("access-control", Builtin::Fixed(published::access_control)),
    ("cliff", Builtin::Fixed(published::cliff)),
    ("windy-gridworld", Builtin::Fixed(published::windy_gridworld)),
    ("maximization-bias", Builtin::MaximizationBias),
    ("short-corridor", Builtin::Fixed(published::short_corridor)),
];

/// About what an outcome takes, in the model and in all that is built from it.
pub(super) const BYTES_PER_OUTCOME: f64 = 150.0;

pub(super) fn read_builtin(
    entry: &Entry<'_>,
    features: &mut Option<RandomFeatures>,
) -> Result<Published, Error> {
    match entry.is_table() {
        true => entry.within(|table| {
            build(table.required("name")?.word(&BUILTINS)?, Some(table), entry, features)
        }),
        false => build(entry.word(&BUILTINS)?, None, entry, features),
    }
}

fn build(
    builtin: Builtin,
    table: Option<&Table<'_>>,
    entry: &Entry<'_>,
    features: &mut Option<RandomFeatures>,
) -> Result<Published, Error> {
    let setting = |key: &str| table.map_or(Ok(None), |table| table.setting(key));
    let size = |key: &str, default: usize| {
        setting(key)?.map_or(Ok(default), |entry| entry.count_in(1..=MAX_STATES))
    };
    let fits = |factors: [usize; 3]| {
        let outcomes = factors.iter().map(|&factor| factor as f64).product::<f64>();
        if outcomes > MAX_OUTCOMES as f64 {
            return Err(entry.error(format!(
                "this makes {outcomes} outcomes, which is past the limit of {MAX_OUTCOMES}"
            )));
        }
        check_memory(outcomes * BYTES_PER_OUTCOME, || format!("a model of {outcomes} outcomes"))
            .map_err(|message| entry.error(message))
    };
    let mut seed_and_features = || {
        let seed = setting("seed")?.map_or(Ok(0), |seed| seed.count())? as u64;
        let count = setting("features")?.map(|count| count.count_in(1..=MAX_STATES)).transpose()?;
        // The features get a stream of their own.
        *features = count.map(|count| RandomFeatures { count, ones: None, seed: !seed });
        Ok::<_, Error>(seed)
    };
    let built = match builtin {
        Builtin::Fixed(model) => Ok(model()),
        Builtin::Kolter => {
            let p = setting("p")?.map_or(Ok(0.5), |p| {
                p.number_where("a number strictly between 0 and 1", |p| p > 0.0 && p < 1.0)
            })?;
            Ok(published::kolter(
                p,
                setting("epsilon")?.map_or(Ok(0.001), |epsilon| epsilon.number())?,
            ))
        }
        Builtin::RandomWalk => {
            let (states, reach, groups) =
                (size("states", 1000)?, size("reach", 100)?, size("groups", 10)?);
            fits([states, 2, reach]).map(|()| published::random_walk(states, reach, groups))?
        }
        Builtin::Garnet => {
            let (states, actions) = (size("states", 30)?, size("actions", 4)?);
            let (branching, seed) = (size("branching", states.min(3))?, seed_and_features()?);
            fits([states, actions, branching]).map(|()| {
                published::garnet(states, actions, branching, seed).map(Published::from)
            })?
        }
        Builtin::MaximizationBias => published::maximization_bias(size("actions", 10)?),
        Builtin::Grid => {
            let side = seed_and_features().and_then(|_| size("side", 10))?;
            fits([side, side, 4]).map(|()| published::grid(side).map(Published::from))?
        }
    };
    built.map_err(|error| entry.error(error))
}
