use meanpath_sa::{Clock, Schedule, Settings};

/// One change of the settings. It is offered only after the changed case has been judged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Adjustment {
    PowerOne,
    NoRadius,
    GlobalClock,
}

impl Adjustment {
    pub(crate) const ALL: [Self; 3] = [Self::PowerOne, Self::NoRadius, Self::GlobalClock];

    /// None if it would change nothing.
    pub(crate) fn applied_to(self, settings: &Settings) -> Option<Settings> {
        let mut changed = settings.clone();
        match self {
            Self::PowerOne => {
                changed.step =
                    Schedule::new(settings.step.scale(), settings.step.offset(), 1.0).ok()?;
            }
            Self::NoRadius => changed.radius = None,
            Self::GlobalClock => changed.clock = Clock::Global,
        }
        (changed != *settings).then_some(changed)
    }
}
