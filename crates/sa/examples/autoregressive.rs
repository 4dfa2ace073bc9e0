//! Least mean squares on a general state space: learning the coefficient of an AR(1) process.

use meanpath_markov::Stream;
use meanpath_sa::{Driven, Ensemble, Error, NoiseProcess, Plain, Schedule, Settings};
use rand::RngExt;
use rand_distr::StandardNormal;

/// y′ = `coefficient`·y + a standard normal. The noise is the pair (y, y′).
struct Autoregressive {
    coefficient: f64,
}

impl NoiseProcess for Autoregressive {
    type State = (f64, f64);

    fn start(&self, _: &mut Stream) -> (f64, f64) {
        (0.0, 0.0)
    }

    fn advance(&self, (y, next): &mut (f64, f64), stream: &mut Stream) {
        *y = *next;
        *next = self.coefficient * *y + stream.sample::<f64, _>(StandardNormal);
    }
}

#[expect(clippy::print_stdout, reason = "an example is a program")]
fn main() -> Result<(), Error> {
    let noise = Autoregressive { coefficient: 0.8 };
    let recursion = Driven::new(1, noise, |x: &[f64], &(y, next): &(f64, f64), h: &mut [f64]| {
        h[0] = y * (next - x[0] * y);
    });
    let simulator = Plain::new(&recursion, &[Settings::new(Schedule::new(1.0, 20.0, 1.0)?)])?;
    let estimate = Ensemble::new(500, 10_000)?.run(&simulator, &[])[0].mean[0];
    println!("the mean estimate of 0.8 is {estimate:.4}");
    Ok(())
}
