//! Streams a [`Source`] into MLF2 version 3, a few megabytes at a time.

use std::{
    ffi::OsString,
    fs::{self, File, Permissions},
    io::Write,
    os::unix::fs::PermissionsExt,
    path::Path,
};

use memmap2::MmapMut;

use super::{Header, Recipe, Source, Tensor, folder_of, map, mlf2};
use crate::{
    Error, Model, Options, Quant, Result,
    error::{Checked, InFile, require},
    kernels::ops::sized,
    pool::Pool,
    simd::{LANES, Lanes},
};

const CHUNK_BYTES: usize = 8 << 20;

/// Hears the bytes written and their total, and returns whether to go on.
type Proceed<'a> = &'a mut dyn FnMut(u64, u64) -> bool;

pub struct Conversion {
    source: Source,
    header: Header,
    preamble: Vec<u8>,
}

impl Conversion {
    /// Without a recipe, the result holds exactly the source's weights.
    pub fn new(source: Source, recipe: Option<Recipe>) -> Self {
        let mut header = source.header.clone();
        let mut offset = 0;
        for tensor in &mut header.tensors {
            tensor.quant = match recipe {
                _ if tensor.rows == 1 => Quant::F32,
                Some(recipe) => recipe.quant_for(tensor, &source.header),
                None => tensor.quant,
            };
            tensor.offset = offset;
            offset += tensor.tiled_bytes().next_multiple_of(size_of::<Lanes>());
        }
        Self { preamble: mlf2::preamble(&header, &source.vocabulary), source, header }
    }

    /// The size of the result in bytes.
    pub fn size(&self) -> u64 {
        let data = self.header.tensors.last().map_or(0, |last| last.offset + last.tiled_bytes());
        (self.preamble.len() + data) as u64
    }

    /// Writes the result under another name, and renames it to `path` once it is whole.
    pub fn save(&self, path: &Path, proceed: Proceed) -> Result<()> {
        self.check_destination(path).in_file(path)?;
        let folder = folder_of(path);
        let prefix =
            OsString::from_iter([".".as_ref(), path.file_name().unwrap_or_default(), ".partial-".as_ref()]);
        remove_abandoned(folder, &prefix);
        let mut partial = tempfile::Builder::new()
            .prefix(&prefix)
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder)
            .in_file(path)?;
        // Where locks are not supported, nothing is ever taken for abandoned either.
        _ = partial.as_file().lock();
        self.write(partial.as_file_mut(), path, proceed)?;
        partial.as_file().sync_all().in_file(path)?;
        partial.persist(path).map(drop).map_err(|failure| failure.error).in_file(path)
    }

    /// Tiles the model in memory.
    pub fn load(&self, proceed: Proceed) -> Result<Model> {
        let path = &self.source.path;
        let mut image = MmapMut::map_anon(self.size() as usize).in_file(path)?;
        self.write(&mut &mut image[..], path, proceed)?;
        Model::from_image(image.make_read_only().in_file(path)?, path)
    }

    fn check_destination(&self, path: &Path) -> Checked<()> {
        let Ok(real_path) = path.canonicalize() else { return Ok(()) };
        let is_input =
            self.source.files().any(|input| input.canonicalize().is_ok_and(|input| input == real_path));
        require!(!is_input, "the output would replace the input");
        let replaceable =
            map(path).is_ok_and(|(_, bytes)| bytes.is_empty() || mlf2::version(&bytes).is_some());
        require!(replaceable, "this exists and is not an MLF2 file, so it was not replaced");
        Ok(())
    }

    fn write(&self, out: &mut dyn Write, path: &Path, proceed: Proceed) -> Result<()> {
        let mut pool = Pool::new(Options::default().threads);
        let (mut input, mut output) = (Vec::new(), Vec::new());
        out.write_all(&self.preamble).in_file(path)?;
        let mut written = 0;
        for (from, to) in self.source.header.tensors.iter().zip(&self.header.tensors) {
            out.write_all(&[0; size_of::<Lanes>()][..to.offset - written]).in_file(path)?;
            written = to.offset;
            let row_bytes = from.quant.row_bytes(from.columns);
            let chunk_rows = (CHUNK_BYTES / row_bytes).max(1).next_multiple_of(LANES);
            for first in (0..from.rows).step_by(chunk_rows) {
                if !proceed((self.preamble.len() + written) as u64, self.size()) {
                    return Err(Error::Cancelled);
                }
                let rows = sized(&mut input, chunk_rows.min(from.rows - first) * row_bytes);
                self.source.storage.read(from, first * row_bytes, rows)?;
                convert_rows(&mut pool, from, to, rows, &mut output);
                out.write_all(&output).in_file(path)?;
                written += output.len();
            }
        }
        Ok(())
    }
}

fn convert_rows(pool: &mut Pool, from: &Tensor, to: &Tensor, rows: &[u8], out: &mut Vec<u8>) {
    let (from_bytes, to_bytes) = (from.quant.row_bytes(from.columns), to.quant.row_bytes(to.columns));
    let requantize = |row: &[u8], weights: &mut Vec<f32>, blocks: &mut [u8]| {
        from.quant.dequantize(row, sized(weights, from.columns));
        to.quant.quantize(weights, blocks);
    };
    out.clear();
    if to.rows == 1 {
        out.resize(to.tiled_bytes(), 0);
        return requantize(rows, &mut Vec::new(), out);
    }
    out.resize((rows.len() / from_bytes).next_multiple_of(LANES) * to_bytes, 0);
    pool.rows(out, LANES * to_bytes, |index, strip| {
        let (mut weights, mut blocks) = (Vec::new(), Vec::new());
        for (lane, mut row) in rows.chunks(from_bytes).skip(index * LANES).take(LANES).enumerate() {
            if from.quant != to.quant {
                requantize(row, &mut weights, sized(&mut blocks, to_bytes));
                row = &blocks;
            }
            to.quant.tile_row(row, lane, strip);
        }
    });
}

/// Deletes what killed conversions left. A live one holds a lock on its file.
fn remove_abandoned(folder: &Path, prefix: &OsString) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(prefix.as_encoded_bytes())
            && File::open(entry.path()).is_ok_and(|file| file.try_lock().is_ok())
        {
            _ = fs::remove_file(entry.path());
        }
    }
}
