//! Tables: rows of cells under a header, in any order, whose columns the user names or lets be guessed.
//!
//! Readers write cells as they stand into a `Sheet`. Only with all of them known is it decided how numbers
//! and dates are spelled, what each column is for, and how the rows follow one another.

mod advice;
mod csv;
mod dates;
mod encode;
mod formula;
mod grid;
mod guess;
mod historian;
mod numbers;
mod order;
mod preview;
mod profile;
mod roles;
mod settings;
mod sheet;
mod steps;
mod suspects;
mod times;
mod writer;

use super::builder::Builder;
use crate::error::Result;
pub use advice::Advice;
pub(super) use csv::Csv;
pub(super) use grid::Grid;
pub use preview::{Preview, PreviewColumn, Role};
use profile::Table;
use roles::Roles;
pub use settings::{Dates, Decimal, Endings, Recipe, Rows, Span};
pub(super) use sheet::{Cell, MAX_COLUMNS, Sheet, SheetWriter};

/// Gives the builder a table's rows as steps. `show` gets the roles as far as they are known.
pub(super) fn to_steps(sheet: Sheet, builder: &mut Builder, show: &mut dyn FnMut(Preview)) -> Result<()> {
    if let Some(recipe) = builder.config.inherited_recipe.clone() {
        recipe.fill_in(&mut builder.config, &sheet.names);
    }
    let table = historian::resample(Table::new(sheet, &builder.config), builder)?;
    let (config, mut roles) = (&builder.config, Roles::default());
    let order = roles.take_stated(&table, config).and_then(|()| {
        guess::complete(&mut roles, &table, config);
        roles.require(&table)?;
        let order = order::arrange(&table, &roles, config, &mut builder.findings)?;
        suspects::leave_out(&mut roles, &table, config, order.is_independent, &mut builder.findings)?;
        Ok(order)
    });
    show(Preview::new(&table, &roles, order.as_ref().ok().and_then(|order| order.rows_are)));
    let order = order?;
    builder.findings.extend(roles.findings(&table));
    steps::write(&table, &roles, &order, builder)
}
