//! The objects of Liu, Chen and Zhang's stability proof, computed along a real run.
//!
//! The proof cuts time into segments of length about T, divides each by the size r\[n\] of its first
//! iterate, and shows that what remains follows the scaled field h_r\[n\] ever more closely.

use meanpath_linalg::vector;
use meanpath_markov::Stream;
use meanpath_ode::{Adaptive, FnField, Scaled, Stop, VectorField, gap_to_infinity};
use meanpath_sa::{Clock, Recursion, Run, Settings};

use crate::{Diagnostics, Error, RateOfChange, Segment};

/// Runs a recursion with the mean field `field` for `steps` steps, in segments of time `horizon`.
/// It keeps every iterate, so the memory follows the steps.
pub fn diagnose<R: Recursion>(
    recursion: &R,
    field: &dyn VectorField,
    settings: &Settings,
    steps: usize,
    horizon: f64,
    stream: Stream,
) -> Result<Diagnostics, Error> {
    let (dimension, secondary, (eta, schedule)) =
        (recursion.dimension(), recursion.secondary(), settings.secondary_schedule());
    if settings.clock == Clock::Local
        || (secondary > 0 && schedule != settings.step)
        || field.dimension() != dimension
    {
        return Err(Error::Unsupported(
            "the proof needs one schedule for all weights, and their mean field".into(),
        ));
    }
    let field = FnField::new(dimension, |x: &[f64], h: &mut [f64]| {
        field.evaluate(x, h);
        h[..secondary].iter_mut().for_each(|h| *h *= eta);
    });
    let (mut run, probe) =
        (Run::new(recursion, settings, stream)?, vector::unit(dimension, secondary));
    let (mut path, mut times, mut observed) = (vec![run.x().to_vec()], vec![0.0], Vec::new());
    for step in 0..steps {
        run.step();
        if !(0.0..1e150).contains(&vector::norm(run.x())) {
            break;
        }
        path.push(run.x().to_vec());
        times.push(times[step] + settings.step.at(step as u64));
        let mut increment = recursion.increment_at(&probe, run.noise());
        increment[..secondary].iter_mut().for_each(|h| *h *= eta);
        observed.push([increment, slopes(recursion, run.noise()).to_vec()].concat());
    }

    // T[n+1] = t(m(T[n] + T) + 1), in whole indices.
    let next_start = |&first: &usize| {
        Some(times.partition_point(|&time| time <= times[first] + horizon))
            .filter(|&next| next < times.len())
    };
    let starts: Vec<usize> =
        std::iter::successors(Some(0), |first| next_start(first).filter(|next| next > first))
            .collect();
    let segments = starts
        .windows(2)
        .map(|ends| segment(&field, &path, &times, ends[0]..ends[1]))
        .collect::<Result<_, _>>()?;

    let average =
        |entry: usize| observed.iter().map(|row| row[entry]).sum::<f64>() / observed.len() as f64;
    let means = [field.at(&probe), vec![average(dimension), average(dimension + 1)]].concat();
    let rate_of_change = |&step: &usize| {
        let index = |time: f64| times.partition_point(|&other| other <= time).saturating_sub(1);
        let window = index(times[step] - horizon / 2.0)..index(times[step] + horizon / 2.0);
        let range = |entry: usize| {
            range_of_sums(
                window
                    .clone()
                    .map(|i| (times[i + 1] - times[i]) * (observed[i][entry] - means[entry])),
            )
        };
        let increment = vector::max((0..dimension).map(range));
        RateOfChange {
            step: step as u64,
            increment,
            lipschitz: range(dimension),
            remainder_lipschitz: range(dimension + 1),
        }
    };
    let axes: Vec<_> = (0..dimension)
        .flat_map(|axis| {
            [1.0, -1.0].map(|sign| vector::scaled(sign, &vector::unit(dimension, axis)))
        })
        .collect();
    Ok(Diagnostics {
        horizon,
        segments,
        rates_of_change: starts[..starts.len() - 1].iter().skip(1).map(rate_of_change).collect(),
        gaps_to_infinity: (0..=12)
            .map(|k| 10_f64.powf(f64::from(k) / 2.0))
            .map(|c| (c, gap_to_infinity(&field, c, &axes)))
            .collect(),
    })
}

fn segment(
    field: &dyn VectorField,
    path: &[Vec<f64>],
    times: &[f64],
    steps: std::ops::Range<usize>,
) -> Result<Segment, Error> {
    let (radius, began) = (vector::norm(&path[steps.start]).max(1.0), times[steps.start]);
    let scaled = |step: usize| vector::scaled(radius.recip(), &path[step]);
    let integrator = Adaptive { relative_tolerance: 1e-7, max_steps: 1000, ..Adaptive::default() };
    let z = integrator.solve(
        &Scaled { field, scale: radius },
        &scaled(steps.start),
        times[steps.end] - began,
    )?;
    if z.stop != Stop::Finished {
        return Err(Error::unsupported("the scaled field is too stiff to follow over a segment"));
    }
    let norms = |step: usize| {
        (times[step], vector::norm(&scaled(step)), vector::norm(&z.at(times[step] - began)))
    };
    Ok(Segment {
        first_step: steps.start as u64,
        radius,
        error: vector::max(
            (steps.start..=steps.end)
                .map(|step| vector::distance(&scaled(step), &z.at(times[step] - began))),
        ),
        norms: steps
            .clone()
            .step_by(steps.len().div_ceil(40))
            .chain([steps.end])
            .map(norms)
            .collect(),
    })
}

/// The largest slopes along an axis of H(·, y) and of H(·, y) − H_∞(·, y).
fn slopes<R: Recursion>(recursion: &R, y: &R::Noise) -> [f64; 2] {
    // A power of two scales without rounding.
    const FAR: f64 = (1_u64 << 60) as f64;
    let at_zero = recursion.increment_at(&vec![0.0; recursion.dimension()], y);
    (0..recursion.dimension()).map(|axis| vector::unit(recursion.dimension(), axis)).fold(
        [0.0; 2],
        |[whole, remainder], x| {
            let change = vector::difference(&recursion.increment_at(&x, y), &at_zero);
            let at_infinity =
                vector::scaled(FAR.recip(), &recursion.increment_at(&vector::scaled(FAR, &x), y));
            let gap = vector::distance(&change, &at_infinity);
            let is_rounding = gap <= 1e-12 * (vector::norm(&change) + vector::norm(&at_zero));
            [
                vector::norm(&change).max(whole),
                if is_rounding { remainder } else { gap.max(remainder) },
            ]
        },
    )
}

/// The largest absolute sum of consecutive terms.
fn range_of_sums(terms: impl Iterator<Item = f64>) -> f64 {
    let (_, low, high) = terms.fold((0.0, 0.0, 0.0), |(sum, low, high): (f64, f64, f64), term| {
        (sum + term, low.min(sum + term), high.max(sum + term))
    });
    high - low
}
