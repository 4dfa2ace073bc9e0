use std::fmt;
use std::str::FromStr;

use fearless_simd::Level;
use meanpath_formula::Routine;

use super::columns::Column;
use crate::Error;

/// A set of vector instructions that this processor has. All of them compute the same bytes.
///
/// Parse one from `scalar`, `avx2`, `avx512` or `neon`.
#[derive(Clone, Copy, Debug)]
pub struct Simd(pub(super) Path);

#[derive(Clone, Copy, Debug)]
pub(super) enum Path {
    Scalar,
    #[cfg(target_arch = "x86_64")]
    Avx2(fearless_simd::Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(fearless_simd::Avx512),
    #[cfg(target_arch = "aarch64")]
    Neon(fearless_simd::Neon),
}

/// Evaluates `$body` compiled for a code path, with `$token` as its proof.
macro_rules! vectorized {
    ($simd:expr, $token:ident => $body:expr) => {
        vectorized!($simd, $token => $body, scalar $token => $body)
    };
    ($simd:expr, $token:ident => $body:expr, scalar $fallback:ident => $plain:expr) => {{
        use $crate::engine::simd::Path;
        match $simd.0 {
            Path::Scalar => $crate::engine::simd::apart(#[inline(always)] || {
                let $fallback = fearless_simd::Fallback::new();
                $plain
            }),
            #[cfg(target_arch = "x86_64")]
            Path::Avx2($token) => fearless_simd::Simd::vectorize($token, #[inline(always)] || $body),
            #[cfg(target_arch = "x86_64")]
            Path::Avx512($token) => fearless_simd::Simd::vectorize($token, #[inline(always)] || $body),
            #[cfg(target_arch = "aarch64")]
            Path::Neon($token) => fearless_simd::Simd::vectorize($token, #[inline(always)] || $body),
        }
    }};
}
pub(super) use vectorized;

/// Keeps the scalar path out of its caller, which would otherwise set up its frame on every path.
#[cold]
#[inline(never)]
pub(super) fn apart<T>(work: impl FnOnce() -> T) -> T {
    work()
}

impl Simd {
    /// Every path that this processor has, the widest last.
    pub fn available() -> Vec<Self> {
        let paths = [
            Some(Path::Scalar),
            #[cfg(target_arch = "x86_64")]
            Level::new().as_avx2().map(Path::Avx2),
            #[cfg(target_arch = "x86_64")]
            Level::new().as_avx512().map(Path::Avx512),
            #[cfg(target_arch = "aarch64")]
            Level::new().as_neon().map(Path::Neon),
        ];
        paths.into_iter().flatten().map(Self).collect()
    }

    /// The widest path.
    pub fn best() -> Self {
        Self::available().pop().unwrap_or(Self(Path::Scalar))
    }

    /// Runs a routine on this path. It is compiled once, here, for all that run one.
    pub(super) fn run(self, routine: &Routine, registers: &mut [Column]) {
        vectorized!(self, _simd => routine.run(registers));
    }

    /// The path that the variable `MEANPATH_SIMD` names, or else the widest.
    pub fn from_environment() -> Result<Self, Error> {
        match std::env::var_os("MEANPATH_SIMD").filter(|name| !name.is_empty()) {
            Some(name) => name.to_string_lossy().parse(),
            None => Ok(Self::best()),
        }
    }
}

impl FromStr for Simd {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let is_named = |simd: &Self| simd.to_string().eq_ignore_ascii_case(name);
        Self::available().into_iter().find(is_named).ok_or_else(|| Error::Simd(name.to_owned()))
    }
}

impl fmt::Display for Simd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.0 {
            Path::Scalar => "scalar",
            #[cfg(target_arch = "x86_64")]
            Path::Avx2(_) => "avx2",
            #[cfg(target_arch = "x86_64")]
            Path::Avx512(_) => "avx512",
            #[cfg(target_arch = "aarch64")]
            Path::Neon(_) => "neon",
        })
    }
}
