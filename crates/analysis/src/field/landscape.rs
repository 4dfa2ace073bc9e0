//! Where the solutions of a mean ODE go, in one form for every kind of field.

use meanpath_linalg::{HurwitzTest, vector};
use meanpath_ode::Cone;

use crate::AttractorKind;
use crate::fact::{Fact, Grounds};

/// Points cover all weights, the main ones last.
#[derive(Clone, Debug)]
pub(crate) struct Landscape {
    /// The equilibria and cycles that were found, whether or not they attract.
    pub(crate) rests: Vec<Rest>,
    /// Which of them the solution from the first weights ends at.
    pub(crate) from_start: Option<usize>,
    pub(crate) growth: Option<Growth>,
    /// That one point attracts every solution.
    pub(crate) attracts: Fact,
    /// The test of the matrix of an affine field, or of the Jacobian at the only attractor.
    pub(crate) spectrum: Option<HurwitzTest>,
    /// Why some solutions end at no attractor, if they do not grow either.
    pub(crate) obstacle: Option<Obstacle>,
    /// How far a search went.
    pub(crate) coverage: Option<Coverage>,
}

/// A place where solutions can stay.
#[derive(Clone, Debug)]
pub(crate) struct Rest {
    pub(crate) kind: AttractorKind,
    /// For a cycle, one of its points.
    pub(crate) point: Vec<f64>,
    /// How far the computed point may be from the true one.
    pub(crate) error: f64,
    pub(crate) is_stable: bool,
    /// If the rest points form a continuum, two that are far apart.
    pub(crate) extent: Option<[Vec<f64>; 2]>,
    /// In control, the greedy cones that meet there.
    pub(crate) cones: Vec<Cone>,
}

/// A solution that grows without bound.
#[derive(Clone, Debug)]
pub(crate) struct Growth {
    /// That there is one.
    pub(crate) fact: Fact,
    /// The exponent, if it grows along a ray.
    pub(crate) rate: Option<f64>,
    /// That ray, or else a start from which it grows.
    pub(crate) direction: Vec<f64>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Obstacle {
    /// An eigenvalue has this real part, whose sign rounding or sampling hides.
    Marginal(f64),
    /// The equilibria are `point` plus any combination of `directions`, which no update reads. All solutions end there.
    Neutral { point: Vec<f64>, directions: Vec<Vec<f64>> },
    /// The equilibrium attracts, but rounding may move it by this share of its size.
    Imprecise(f64),
    /// The field is zero at every point that was tried.
    Flat,
    /// It is zero all around a point at which a solution ended.
    Plateau,
    /// In a table, a loop that never ends and need not cost anything may hold any value.
    EndlessLoop,
    /// Solutions keep moving, between these distances from the nearest equilibrium.
    Circling { distances: [f64; 2], is_repelled: bool },
    /// A solution grew as if it would never stop, and then turned back.
    Detour,
    /// Some solutions had not settled when the work ran out, or left the field's domain.
    Unsettled,
    /// On the way from the start, an actor comes to a policy at which its critic is unstable.
    UnstableCritic,
    /// The policy of an actor does not settle, as far as it can be followed from the start.
    RestlessActor,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Coverage {
    Cones {
        count: usize,
        is_complete: bool,
        solutions: usize,
    },
    Ball {
        radius: f64,
        starts: usize,
        is_cut_short: bool,
    },
    /// The solutions of an actor from so many other starts were followed.
    Policies {
        starts: usize,
        unsettled: usize,
    },
}

impl Rest {
    /// An equilibrium at which the field is smooth.
    pub(crate) fn interior(point: Vec<f64>, error: f64, is_stable: bool) -> Self {
        let kind = AttractorKind::Interior;
        Self { kind, point, error, is_stable, extent: None, cones: Vec::new() }
    }

    /// Whether it is one point, and no cycle or continuum.
    pub(crate) fn is_point(&self) -> bool {
        self.kind != AttractorKind::Cycle && self.extent.is_none()
    }

    /// Whether the two cannot be told apart.
    pub(crate) fn is_at(&self, other: &Self) -> bool {
        vector::distance(&self.point, &other.point) <= self.error + other.error
    }
}

impl Landscape {
    /// A landscape with no rest point, in which nothing grows.
    pub(crate) fn empty(attracts: Fact) -> Self {
        Self {
            rests: Vec::new(),
            from_start: None,
            growth: None,
            attracts,
            spectrum: None,
            obstacle: None,
            coverage: None,
        }
    }

    /// A landscape with one attractor, which the start leads to.
    pub(crate) fn single(rest: Rest, attracts: Fact) -> Self {
        Self { rests: vec![rest], from_start: Some(0), ..Self::empty(attracts) }
    }

    /// The landscape that some sampled solutions make.
    pub(crate) fn sampled(
        rests: Vec<Rest>,
        from_start: Option<usize>,
        growth: Option<Growth>,
        obstacle: Option<Obstacle>,
        coverage: Coverage,
    ) -> Self {
        let unsettled = Fact::unknown("some sampled solutions came to no rest").of_a_sample();
        let mut landscape = Self {
            rests,
            from_start,
            growth,
            obstacle,
            coverage: Some(coverage),
            ..Self::empty(unsettled)
        };
        let count = landscape.attractors().count() as f64;
        let fails = |detail| Fact::stated(Grounds::Sampled, false, detail);
        landscape.attracts =
            match (&landscape.growth, &landscape.obstacle, landscape.only_attractor()) {
                (Some(growth), ..) => {
                    fails("a sampled solution grows without bound").failing_at(&growth.direction)
                }
                (_, Some(Obstacle::Circling { .. }), _) => {
                    fails("a sampled solution keeps circling")
                }
                (_, None, Some(_)) => {
                    Fact::stated(Grounds::Sampled, true, "every sampled solution ends there")
                }
                (_, Some(_), _) if count <= 1.0 => landscape.attracts.clone(),
                _ if count == 1.0 => fails("the sampled solutions end on a cycle or a continuum"),
                _ => Fact::sampled(false, "the number of attractors that were found is", count),
            };
        landscape
    }

    pub(crate) fn attractors(&self) -> impl Iterator<Item = &Rest> {
        self.rests.iter().filter(|rest| rest.is_stable)
    }

    /// The attractor, if there is just one and it is a point.
    pub(crate) fn only_attractor(&self) -> Option<&Rest> {
        let mut attractors = self.attractors();
        attractors.next().filter(|first| first.is_point() && attractors.next().is_none())
    }

    /// The attracting point that the start leads to. A start that is balanced on an unstable
    /// equilibrium leads to the attractor if there is only one.
    pub(crate) fn limit(&self) -> Option<&Rest> {
        let reached = self.from_start.map(|index| &self.rests[index]);
        match reached.filter(|rest| rest.is_stable) {
            Some(rest) => Some(rest).filter(|rest| rest.is_point()),
            None => self.only_attractor().filter(|_| self.attracts.holds()),
        }
    }
}
