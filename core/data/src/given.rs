//! Policies that the user gives, and that Offbeat has not learned.

use std::fmt;
use std::sync::Arc;

use offbeat_policy::error::Result;
use offbeat_policy::{ActionColumn, TrainedPolicy};
use serde::Serialize;
use serde_json::Value;

#[derive(Clone, Debug, PartialEq)]
pub enum Given {
    /// A formula for each of the action's columns.
    Rules(Vec<String>),
    /// For each of those, a column that holds what the policy does in each row.
    Columns(Vec<String>),
    Function(Shared<dyn Function>),
}

/// A program that answers a table.
pub trait Function: Send + Sync {
    /// What the user called it.
    fn name(&self) -> &str;

    /// Those that it is known to need.
    fn columns(&self) -> &[String];

    /// For each row, a number or a label for each of the action's columns.
    fn call(&self, frame: &Frame) -> Result<Vec<Vec<Value>>>;
}

/// Some situations, column by column. A blank is null.
#[derive(Serialize)]
pub struct Frame<'a> {
    pub rows: usize,
    pub columns: Vec<(String, Vec<Value>)>,
    pub actions: &'a [ActionColumn],
    /// In a process: for each of the action's columns, what is in force.
    pub previous: Vec<Vec<Value>>,
}

/// The log of a trial is read with its arm in the place of the action.
#[derive(Clone, Debug, PartialEq)]
pub struct Comparison {
    pub arm: Option<String>,
    /// The one whose advice was to be followed.
    pub policy: Option<Shared<TrainedPolicy>>,
}

/// A value among the settings that equals only itself.
pub struct Shared<T: ?Sized>(pub Arc<T>);

impl<T: ?Sized> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T: ?Sized> PartialEq for Shared<T> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl<T: ?Sized> fmt::Debug for Shared<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:p}", self.0)
    }
}

impl Given {
    /// As a message names it.
    pub fn name(&self) -> String {
        match self {
            Self::Rules(texts) | Self::Columns(texts) => texts.join("; "),
            Self::Function(function) => function.0.name().to_owned(),
        }
    }
}
