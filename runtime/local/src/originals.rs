//! A model as Hugging Face lays it out in a folder.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::sync::Arc;

use candle_core::{DType, Device, Tensor};
use omni_core::{Error, Result, fingerprint};
use safetensors::tensor::Metadata;
use serde::Deserialize;

use crate::unusable;

pub(crate) const CONFIG: &str = "config.json";
pub(crate) const TOKENIZER: &str = "tokenizer.json";
pub(crate) const SHARD_INDEX: &str = "model.safetensors.index.json";
const UNSHARDED: &str = "model.safetensors";

/// The limit that the safetensors format sets.
const MAX_HEADER_BYTES: u64 = 100_000_000;

fn unreadable(path: &Path, cause: impl std::fmt::Display) -> Error {
    unusable(format!("cannot read {} ({cause})", path.display()))
}

pub(crate) fn read_text(folder: &Path, name: &str) -> Result<String> {
    let path = folder.join(name);
    let text = fs::read_to_string(&path).map_err(|e| unreadable(&path, e))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// The names of the files that hold the weights.
pub(crate) fn shards(folder: &Path) -> Result<BTreeSet<String>> {
    #[derive(Deserialize)]
    struct Index {
        weight_map: BTreeMap<String, String>,
    }

    let path = folder.join(SHARD_INDEX);
    if !path.exists() {
        return Ok([UNSHARDED.to_owned()].into());
    }
    let index: Index =
        serde_json::from_str(&read_text(folder, SHARD_INDEX)?).map_err(|e| unreadable(&path, e))?;
    let names: BTreeSet<_> = index.weight_map.into_values().collect();
    match names.iter().find(|name| !is_plain_name(name)) {
        Some(name) => Err(unusable(format!("{SHARD_INDEX} lists {name:?}, which is not a plain file name"))),
        None => Ok(names),
    }
}

/// Whether `name` means itself and nothing else, both in a path and in a URL.
pub(crate) fn is_plain_name(name: &str) -> bool {
    name.starts_with(|c| c != '.') && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

/// A value that changes when any of the model's files does.
pub(crate) fn stamp(folder: &Path) -> Result<String> {
    let mut facts = String::new();
    for name in [CONFIG, TOKENIZER].map(String::from).into_iter().chain(shards(folder)?) {
        let path = folder.join(&name);
        let file = fs::metadata(&path).map_err(|e| unreadable(&path, e))?;
        // The change time, since a copy can keep the modification time.
        facts += &format!("{name} {} {} {}\n", file.len(), file.ctime(), file.ctime_nsec());
    }
    Ok(fingerprint(facts))
}

/// One tensor, still on disk.
pub(crate) struct Weight {
    pub shape: Vec<usize>,
    dtype: safetensors::Dtype,
    file: Arc<File>,
    start: u64,
}

impl Weight {
    pub(crate) fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub(crate) fn bytes_of(&self, values: usize) -> usize {
        values * self.dtype.bitsize() / 8
    }

    /// Reads `count` values, starting at the value `from`.
    pub(crate) fn read(&self, from: usize, count: usize) -> candle_core::Result<Tensor> {
        let mut bytes = vec![0; self.bytes_of(count)];
        self.file.read_exact_at(&mut bytes, self.start + self.bytes_of(from) as u64)?;
        Tensor::from_raw_buffer(&bytes, self.dtype.try_into()?, &[count], &Device::Cpu)?.to_dtype(DType::F32)
    }
}

/// Finds each of `wanted` in the folder's shards, and checks its shape and type.
pub(crate) fn weights(folder: &Path, wanted: Vec<(String, Vec<usize>)>) -> Result<Vec<(String, Weight)>> {
    use safetensors::Dtype::{BF16, F16, F32};

    let mut found = HashMap::new();
    for shard in shards(folder)? {
        let path = folder.join(shard);
        found.extend(list(&path).map_err(|e| unreadable(&path, e))?);
    }
    let take = |(name, shape): (String, Vec<usize>)| match found.remove(&name) {
        Some(weight) if weight.shape == shape && matches!(weight.dtype, BF16 | F16 | F32) => {
            Ok((name, weight))
        }
        Some(Weight { shape: actual, dtype, .. }) => {
            Err(unusable(format!("{name} is {dtype:?} {actual:?}, but {CONFIG} calls for floats {shape:?}")))
        }
        None => Err(unusable(format!("the weights lack {name}"))),
    };
    wanted.into_iter().map(take).collect()
}

/// Reads the header alone: the safetensors crate wants the whole file in memory.
fn list(path: &Path) -> io::Result<Vec<(String, Weight)>> {
    let damaged = || io::Error::other("it is cut short, or is not a safetensors file");
    let mut file = File::open(path)?;
    let mut length = [0; 8];
    file.read_exact(&mut length).map_err(|_| damaged())?;
    let length = u64::from_le_bytes(length);
    if length > MAX_HEADER_BYTES {
        return Err(damaged());
    }
    let header: Metadata = serde_json::from_reader(io::BufReader::new((&file).take(length)))?;
    let data = 8 + length;
    if file.metadata()?.len().checked_sub(data) != Some(header.data_len() as u64) {
        return Err(damaged());
    }
    let file = Arc::new(file);
    let weights = header.tensors().into_iter().map(|(name, info)| {
        let start = data + info.data_offsets.0 as u64;
        (name, Weight { shape: info.shape.clone(), dtype: info.dtype, file: file.clone(), start })
    });
    Ok(weights.collect())
}
