mod cache;
mod calls;
mod download;
mod fixture;
mod inference;
mod matrix;
mod prompt;
mod respond;
