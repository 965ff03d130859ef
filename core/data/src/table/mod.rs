//! Tables: rows of cells under a header, in any order, whose columns the user names or lets be guessed.
//!
//! Readers write cells as they stand into a `Sheet`. Only with all of them known is it decided how numbers
//! and dates are spelled, what each column is for, and how the rows follow one another.

mod actions;
mod advice;
mod adviser;
mod answers;
mod arms;
mod assignment;
mod bound;
mod cells;
mod clusters;
mod copies;
mod covariates;
mod csv;
mod embedding;
mod encoder;
mod excerpt;
mod formula;
mod grid;
mod groups;
mod guess;
mod historian;
mod holds;
mod inputs;
mod keys;
mod labels;
mod limits;
mod names;
mod numbers;
mod omitted;
mod order;
mod outcomes;
mod permissions;
mod plan;
mod preview;
mod process;
mod profile;
mod propensity;
mod proposals;
mod resampling;
mod rewards;
mod roles;
mod samples;
mod scale;
mod screen;
mod segments;
mod sequence;
mod sheet;
mod steps;
mod times;
mod timing;
mod totals;
mod units;
mod writer;

pub use advice::{Advice, AdviceForm, AdviceOptions};
pub use assignment::Assignment;
pub use bound::Bound;
pub(super) use csv::Csv;
pub(super) use grid::Grid;
pub(super) use keys::{RARE_DUPLICATES, identity};
pub use names::is_cost;
pub use numbers::{only_reading, readings};
use offbeat_policy::error::Result;
use offbeat_policy::text::count;
use plan::Plan;
pub use preview::{Preview, PreviewColumn, Role};
use profile::Table;
use roles::Roles;
pub use sheet::Cell;
pub(super) use sheet::{MAX_COLUMNS, Sheet, SheetWriter};

use super::builder::Builder;
use super::finding::Finding;

/// Gives the builder a table's rows as steps. `show` gets the roles as far as they are known.
pub(super) fn to_steps(sheet: Sheet, builder: &mut Builder, show: &mut dyn FnMut(Preview)) -> Result<()> {
    if let Some(recipe) = builder.config.inherited_recipe.clone() {
        builder.config.fill_in(recipe, &sheet.names);
    }
    let table = historian::resample(without_totals(sheet, builder), builder)?;
    let mut roles = Roles::default();
    let plan = Plan::new(&table, &mut roles, &builder.config, &mut builder.findings);
    show(Preview::new(&table, &roles, plan.as_ref().ok().and_then(|plan| plan.order.rows_are)));
    let plan = plan?;
    builder.findings.extend(roles.findings(&table));
    steps::write(&table, &roles, plan, builder)
}

fn without_totals(sheet: Sheet, builder: &mut Builder) -> Table {
    let table = Table::new(sheet, &builder.config);
    let rows = totals::find(&table);
    let Some(&first) = rows.first() else { return table };
    let message =
        format!("this row sums up others, so it was left out ({} in all).", count(rows.len(), "row"));
    builder.findings.push(Finding::note(message).at(table.sheet.place_of(&table.sheet.row(first))));
    Table::new(table.sheet.without(&rows), &builder.config)
}
