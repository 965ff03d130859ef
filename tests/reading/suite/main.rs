//! What logs and tables are read as.

mod data_check;
mod guesses;

mod rllib;
mod spellings;
mod tables;
