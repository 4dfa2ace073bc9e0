//! What goes on the HTML page. The template escapes all text.

use askama::Template;
use indexmap::IndexMap;
use meanpath_analysis::Verdict;
use meanpath_experiment::{Case, Results};

use crate::plot::Plot;
use crate::ranking;
use crate::tables::{self, Table};
use crate::{Error, Figure, figures, text};

/// Up to this many cases are all compared in one figure, and each has its sentence at the top.
const FEW: usize = 8;

/// The scores of agents, in the order in which they are drawn.
const SCORES: [&str; 5] = ["return", "policy_value", "greedy_value", "behavior_value", "reward"];

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    title: &'a str,
    fault: Option<String>,
    notes: &'a [String],
    headlines: Vec<Headline>,
    tables: Vec<Table>,
    overview: Vec<Figure>,
    sections: Vec<Section>,
    all_cases: Option<Table>,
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
    proof: Vec<Figure>,
}

pub(crate) fn render(results: &Results) -> Result<(String, Vec<Figure>), Error> {
    let all: Vec<(usize, &Case)> = results.cases.iter().enumerate().collect();
    // Results from `check` feature nothing, so a few cases are all shown.
    let features_none = all.iter().all(|(_, case)| !case.featured);
    let featured: Vec<_> = all
        .iter()
        .copied()
        .filter(|(_, case)| case.featured || (features_none && all.len() <= FEW))
        .collect();
    let leading = if all.len() <= FEW { &all } else { &featured };

    let is_ambiguous =
        |case: &Case| leading.iter().filter(|(_, other)| other.label() == case.label()).count() > 1;
    let label = |index: usize, case: &Case| {
        if is_ambiguous(case) { format!("{} (case {index})", case.label()) } else { case.label() }
    };
    let labeled: Vec<_> = leading.iter().map(|&(index, case)| (label(index, case), case)).collect();
    let overview = comparisons(&labeled).into_iter().chain(sensitivities(&results.cases));
    let is_sweep = all.len() > featured.len();

    let page = Page {
        title: results.title.as_deref().unwrap_or("Convergence report"),
        fault: text::fault(results),
        notes: &results.notes,
        headlines: labeled
            .iter()
            .map(|(label, case)| Headline { label: label.clone(), ..headline(case) })
            .collect(),
        tables: Vec::from_iter(ranking::ranking(&results.cases)),
        overview: drawn(overview)?,
        sections: featured
            .iter()
            .map(|&(index, case)| section(index, case))
            .collect::<Result<_, _>>()?,
        all_cases: is_sweep.then(|| ranking::overview("All cases", &all)),
    };
    let html = text::printable_lines(&page.render().map_err(Error::render)?);
    let of_sections = page
        .sections
        .into_iter()
        .flat_map(|section| section.figures.into_iter().chain(section.proof));
    Ok((html, page.overview.into_iter().chain(of_sections).collect()))
}

type Named = (String, Option<Plot>);

fn comparisons(labeled: &[(String, &Case)]) -> Vec<Named> {
    if labeled.len() < 2 {
        return Vec::new();
    }
    let scores = SCORES
        .map(|score| (format!("comparison-{score}"), figures::score_comparison(labeled, score)));
    scores.into_iter().chain([("comparison".to_owned(), figures::comparison(labeled))]).collect()
}

/// A panel for each sweep. Agents that a table sweeps over one setting alone share theirs.
fn sensitivities(cases: &[Case]) -> Vec<Named> {
    let mut sweeps: IndexMap<(usize, &str), Vec<&Case>> = IndexMap::new();
    for case in cases {
        let settings = case.swept.keys().filter(|key| *key != "name").count();
        let shared = case.main_score().filter(|_| settings == 1).map(|(score, _)| score);
        sweeps.entry((case.table, shared.unwrap_or(&case.algorithm))).or_default().push(case);
    }
    let mut panels = Vec::new();
    for (index, cases) in sweeps.values().enumerate().take(24) {
        let name = format!("sensitivity-{index}");
        let Some((main, _)) = cases[0].main_score() else {
            panels.push((name, figures::sensitivity(cases)));
            continue;
        };
        let earnings = cases.iter().find_map(|case| case.earnings());
        let earned = earnings.and_then(|(score, _)| figures::score_sensitivity(cases, score));
        panels.extend([
            (name.clone(), figures::score_sensitivity(cases, main)),
            (name + "-earned", earned),
        ]);
    }
    panels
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
        sentence: text::sentence(case),
    }
}

fn section(index: usize, case: &Case) -> Result<Section, Error> {
    let named = |(name, plot): (&str, Option<Plot>)| (format!("case-{index}-{name}"), plot);
    let scores = SCORES.map(|score| (score, figures::score_curve(case, score)));
    let curves =
        ["distance", "value", "bellman"].map(|error| (error, figures::learning_curve(case, error)));
    let others = [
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
    let theorems = analysis
        .clone()
        .flat_map(|analysis| &analysis.theorems)
        .map(|(name, theorem)| tables::assumptions(name, theorem));
    let tables = analysis
        .clone()
        .map(tables::attractors)
        .chain(analysis.clone().map(tables::policies))
        .chain(analysis.clone().map(tables::policy_chain))
        .chain([tables::comparisons(case)])
        .chain(theorems);
    Ok(Section {
        index,
        headline: headline(case),
        is_best_of_sweep: case.featured && !case.swept.is_empty() && case.simulation.is_some(),
        facts: tables::facts(case),
        remarks: analysis
            .flat_map(|analysis| analysis.advice.iter().chain(&analysis.notes))
            .cloned()
            .collect(),
        figures: drawn(scores.into_iter().chain(curves).chain(others).map(named))?,
        tables: tables.filter(|table| !table.rows.is_empty()).collect(),
        proof: drawn(proof.map(named))?,
    })
}

fn drawn(plots: impl Iterator<Item = (String, Option<Plot>)>) -> Result<Vec<Figure>, Error> {
    plots
        .filter_map(|(name, plot)| {
            Some(plot.filter(Plot::is_visible)?.svg().map(|svg| Figure { name, svg }))
        })
        .collect()
}
