//! What goes on the HTML page. The template escapes all text.

use askama::Template;
use meanpath_analysis::{Status, Verdict};
use meanpath_experiment::{Case, FigureRequest, Results, Selection};

use crate::plot::Plot;
use crate::tables::{self, Table};
use crate::tally::{self, FEW};
use crate::{Error, Figure, explorer, facts, figures, headline, overview, ranking, text};

/// Without a script, the table of the cases has at most so many.
const MOST_ROWS: usize = 1000;

/// The scores of agents, in the order in which they are drawn.
const SCORES: [&str; 5] = ["return", "policy_value", "greedy_value", "behavior_value", "reward"];

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    title: &'a str,
    fault: Option<String>,
    tally: Vec<String>,
    headlines: Vec<Headline>,
    notes: Vec<&'a String>,
    overview: Vec<Figure>,
    ranking: Option<Table>,
    all_cases: Table,
    /// For the script.
    data: String,
    sections: Vec<Section>,
}

struct Headline {
    label: String,
    verdict: String,
    basis: String,
    sentence: String,
}

struct Section {
    index: usize,
    headline: Headline,
    is_best_of_sweep: bool,
    facts: Vec<(&'static str, String)>,
    remarks: Vec<String>,
    figures: Vec<Figure>,
    tables: Vec<Table>,
    /// The theorems that apply, and the others.
    theorems: [Vec<Table>; 2],
    proof: Vec<Figure>,
}

/// The page with all its figures, of which the user's `own` come first. `omissions` say why any of those is missing.
pub(crate) fn render(
    results: &Results,
    own: Vec<(String, Plot)>,
    omissions: &[String],
) -> Result<(String, Vec<Figure>), Error> {
    let cases = &results.cases;
    let all = Vec::from_iter(cases.iter().enumerate());
    // Results from `check` feature nothing, so a few cases are all shown.
    let shows_all = cases.len() <= FEW && cases.iter().all(|case| !case.featured);
    let is_shown = |case: &Case| {
        case.featured
            || shows_all
            || (cases.len() <= FEW && (case.map.is_some() || case.blows_up()))
    };
    let is_ambiguous =
        |case: &Case| cases.iter().filter(|other| other.label() == case.label()).count() > 1;
    let numbered = |&(index, case): &(usize, &Case)| match is_ambiguous(case) {
        true => Headline { label: format!("{} (case {index})", case.label()), ..headline(case) },
        false => headline(case),
    };
    let is_taken = |name: &str| own.iter().any(|(taken, _)| taken.eq_ignore_ascii_case(name));
    let mut sections = Vec::new();
    for &(index, case) in all.iter().filter(|(_, case)| is_shown(case)) {
        sections.push(section(index, case, &is_taken)?);
    }
    let usual =
        Vec::from_iter(overview::figures(cases).into_iter().filter(|(name, _)| !is_taken(name)));
    let caption = match cases.len() {
        ..=MOST_ROWS => "All cases".to_owned(),
        count => format!("The first {MOST_ROWS} of {count} cases; results.json has them all"),
    };
    let cut = (cases.len() > explorer::MOST_CASES)
        .then(|| format!("This page lists only the first {} cases.", explorer::MOST_CASES));
    let page = Page {
        title: results.title.as_deref().unwrap_or("Convergence report"),
        fault: headline::fault(results),
        tally: tally::sentences(cases),
        headlines: all.iter().filter(|_| cases.len() <= FEW).map(numbered).collect(),
        notes: results.notes.iter().chain(omissions).chain(&cut).collect(),
        overview: drawn(own.into_iter().chain(usual).map(|(name, plot)| (name, Some(plot))))?,
        ranking: ranking::ranking(cases),
        all_cases: ranking::overview(&caption, &all[..all.len().min(MOST_ROWS)]),
        data: explorer::json(cases)?,
        sections,
    };
    let html = text::printable_lines(&page.render().map_err(Error::render)?);
    let of_sections = page
        .sections
        .into_iter()
        .flat_map(|section| section.figures.into_iter().chain(section.proof));
    Ok((html, page.overview.into_iter().chain(of_sections).collect()))
}

fn headline(case: &Case) -> Headline {
    let analysis = case.analysis.as_ref();
    Headline {
        label: case.label(),
        verdict: analysis.map(|analysis| analysis.verdict.to_string()).unwrap_or_default(),
        basis: analysis
            .and_then(|analysis| analysis.basis)
            .map(|basis| {
                if analysis.is_some_and(|own| own.certified) {
                    format!("{basis}, certified")
                } else {
                    basis.to_string()
                }
            })
            .unwrap_or_default(),
        sentence: headline::sentence(case),
    }
}

fn section(index: usize, case: &Case, is_taken: &dyn Fn(&str) -> bool) -> Result<Section, Error> {
    let named = |(name, plot): (&str, Option<Plot>)| {
        let name = format!("case-{index}-{name}");
        (name.clone(), plot.filter(|_| !is_taken(&name)))
    };
    let scores = SCORES.map(|score| (score, figures::score_curve(case, score)));
    let curves =
        ["distance", "value", "bellman"].map(|error| (error, figures::learning_curve(case, error)));
    let others = [
        ("values", figures::requested([case], &FigureRequest::of("values", Selection::All)).ok()),
        ("map", figures::stability_map(case)),
        ("portrait", figures::phase_portrait(case).or_else(|| figures::policy_portrait(case))),
        ("greedy-policy", figures::greedy_policy(case)),
        ("temperature", figures::temperature_branch(case)),
        ("lyapunov", figures::supermartingale(case)),
        ("coupling", figures::coupling(case)),
        (
            "stationary-law",
            figures::stationary_law(case).filter(|_| {
                case.analysis.as_ref().is_some_and(|a| a.verdict == Verdict::Fluctuates)
            }),
        ),
        ("eigenvalues", figures::eigenvalues(case)),
    ];
    let proof = case.diagnostics.iter().flat_map(|found| {
        let [iterates, errors] =
            [figures::scaled_iterates(found), figures::proof_errors(found)].map(Some);
        [
            ("scaled-iterates", iterates),
            ("proof-errors", errors),
            ("infinity", figures::approach_to_infinity(found)),
        ]
    });
    let analysis = case.analysis.iter();
    let theorems = [true, false].map(|applies| {
        let all = analysis.clone().flat_map(|analysis| &analysis.theorems);
        let own = all.filter(|(_, theorem)| (theorem.status == Status::Holds) == applies);
        own.map(|(name, theorem)| tables::assumptions(name, theorem)).collect()
    });
    let tables = analysis
        .clone()
        .map(tables::attractors)
        .chain(analysis.clone().map(tables::policies))
        .chain(analysis.clone().map(tables::policy_chain))
        .chain([tables::comparisons(case)]);
    Ok(Section {
        index,
        headline: headline(case),
        is_best_of_sweep: case.featured && case.swept.len() > case.problem_keys.len(),
        facts: facts::facts(case),
        remarks: analysis
            .flat_map(|analysis| analysis.advice.iter().chain(&analysis.notes))
            .cloned()
            .collect(),
        figures: drawn(scores.into_iter().chain(curves).chain(others).map(named))?,
        tables: tables.filter(|table| !table.rows.is_empty()).collect(),
        theorems,
        proof: drawn(proof.map(named))?,
    })
}

fn drawn(plots: impl Iterator<Item = (String, Option<Plot>)>) -> Result<Vec<Figure>, Error> {
    plots
        .filter_map(|(name, plot)| {
            let plot = plot.filter(Plot::is_visible)?;
            Some(plot.svg().map(|svg| Figure { name, svg, plot }))
        })
        .collect()
}
