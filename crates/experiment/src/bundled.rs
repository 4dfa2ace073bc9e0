/// An experiment that comes with the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bundled {
    /// What it is called.
    pub name: &'static str,
    /// The experiment file.
    pub text: &'static str,
}

impl Bundled {
    /// What it shows, which is the comment on its first line.
    pub fn summary(&self) -> &'static str {
        self.text.lines().next().unwrap_or_default().trim_start_matches("# ")
    }
}

macro_rules! bundle {
    ($($name:literal)*) => {
        &[$(Bundled { name: $name, text: include_str!(concat!("../bundled/", $name, ".toml")) }),*]
    };
}

/// The bundled experiments.
pub const BUNDLED: &[Bundled] = bundle!(
    "first" "baird" "theta-two-theta" "five-state" "boyan" "random-walk" "kolter" "four-loops" "far-start"
    "gridworld" "six-state" "constant-step" "sweep" "collision"
    "three-limits" "worst-policy" "baird-q" "gordon" "softmax-sarsa"
    "converse-lyapunov" "summable-steps" "block-sgd" "custom" "coupling" "optimistic"
    "remedies" "access-control" "two-time-scales" "spsa" "oja" "polya"
    "cliff" "cliff-steps" "windy-gridworld" "maximization-bias" "short-corridor" "aliased-fork"
    "dropped-discount" "nineteen-states" "log"
);
