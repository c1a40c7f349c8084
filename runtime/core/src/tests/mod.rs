mod properties;
mod values;
mod world;
