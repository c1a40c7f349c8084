//! The quantised model: one GGUF file that also holds the configuration and the tokenizer.
//!
//! Tensors keep their Hugging Face names and row order, which is what [`crate::llama`] expects.

use std::fs::File;
use std::io::{BufReader, BufWriter, Seek, Write};
use std::path::Path;

use candle_core::Device;
use candle_core::quantized::gguf_file::Content;
use candle_core::quantized::{GgmlDType, QTensor};

use crate::originals::Weight;

pub(crate) const CONFIG_KEY: &str = "omni.config";
pub(crate) const TOKENIZER_KEY: &str = "tokenizer.huggingface.json";
pub(crate) const STAMP_KEY: &str = "omni.stamp";

const VERSION: u32 = 3;
const ALIGNMENT: u64 = 32;
const STRING_TYPE: u32 = 8;
/// Values quantised at a time, which bounds the memory used. It is a whole number of blocks.
const BATCH: usize = 1 << 20;

/// How a tensor is stored, and the number that GGUF has for that.
fn storage(weight: &Weight) -> (GgmlDType, u32) {
    if weight.shape.len() == 1 { (GgmlDType::F32, 0) } else { (GgmlDType::Q8_0, 8) }
}

fn stored_bytes(dtype: GgmlDType, values: usize) -> u64 {
    (values / dtype.block_size() * dtype.type_size()) as u64
}

/// Writes the file piece by piece; candle's own writer needs every tensor in memory.
///
/// `advance` is given the original bytes of each piece, and stops the work by failing.
pub(crate) fn write(
    path: &Path,
    texts: &[(&str, &str)],
    weights: &[(String, Weight)],
    mut advance: impl FnMut(u64) -> candle_core::Result<()>,
) -> candle_core::Result<()> {
    let mut out = BufWriter::new(File::create(path)?);
    write_aligned(&mut out, &header(texts, weights))?;
    for (_, weight) in weights {
        for from in (0..weight.len()).step_by(BATCH) {
            let count = BATCH.min(weight.len() - from);
            let piece = QTensor::quantize(&weight.read(from, count)?, storage(weight).0)?;
            // Only a tensor's last piece can need padding.
            write_aligned(&mut out, &piece.data()?)?;
            advance(weight.bytes_of(count) as u64)?;
        }
    }
    out.flush()?;
    Ok(out.get_ref().sync_all()?)
}

fn write_aligned(out: &mut impl Write, bytes: &[u8]) -> std::io::Result<()> {
    let padding = bytes.len().next_multiple_of(ALIGNMENT as usize) - bytes.len();
    out.write_all(bytes)?;
    out.write_all(&vec![0; padding])
}

fn header(texts: &[(&str, &str)], weights: &[(String, Weight)]) -> Vec<u8> {
    let count = |n: usize| (n as u64).to_le_bytes();
    let string = |text: &str| [&count(text.len()), text.as_bytes()].concat();
    let mut out = [&b"GGUF"[..], &VERSION.to_le_bytes(), &count(weights.len()), &count(texts.len())].concat();
    for (key, text) in texts {
        out.extend(string(key));
        out.extend(STRING_TYPE.to_le_bytes());
        out.extend(string(text));
    }
    let mut offset = 0u64;
    for (name, weight) in weights {
        let (dtype, type_number) = storage(weight);
        out.extend(string(name));
        out.extend((weight.shape.len() as u32).to_le_bytes());
        out.extend(weight.shape.iter().rev().flat_map(|&size| count(size)));
        out.extend(type_number.to_le_bytes());
        out.extend(offset.to_le_bytes());
        offset += stored_bytes(dtype, weight.len()).next_multiple_of(ALIGNMENT);
    }
    out
}

/// An open file, known to be of its full length.
pub(crate) struct Gguf {
    content: Content,
    file: BufReader<File>,
}

impl Gguf {
    pub(crate) fn open(path: &Path) -> candle_core::Result<Self> {
        let mut file = BufReader::new(File::open(path)?);
        let content = Content::read(&mut file)?;
        let data = file.seek(std::io::SeekFrom::End(0))?.saturating_sub(content.tensor_data_offset);
        for (name, info) in &content.tensor_infos {
            if info.offset.saturating_add(stored_bytes(info.ggml_dtype, info.shape.elem_count())) > data {
                candle_core::bail!("{name} is cut short");
            }
        }
        Ok(Self { content, file })
    }

    /// The text under `key`, or an empty one.
    pub(crate) fn text(&self, key: &str) -> &str {
        self.content.metadata.get(key).and_then(|value| value.to_string().ok()).map_or("", String::as_str)
    }

    pub(crate) fn tensor(&mut self, name: &str) -> candle_core::Result<QTensor> {
        self.content.tensor(&mut self.file, name, &Device::Cpu)
    }
}
