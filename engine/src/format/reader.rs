//! A cursor over little-endian bytes. Every length is checked against what is really there.

use bytemuck::Pod;

use crate::error::Checked;

#[derive(Clone, Copy)]
pub struct Reader<'a> {
    bytes: &'a [u8],
    pub position: usize,
}

impl<'a> Reader<'a> {
    pub fn at(bytes: &'a [u8], position: usize) -> Self {
        Self { bytes, position }
    }

    pub fn bytes(&mut self, length: usize) -> Checked<&'a [u8]> {
        let end = self.position.saturating_add(length);
        let bytes = self.bytes.get(self.position..end).ok_or_else(|| cut_off(self.bytes.len(), end))?;
        self.position = end;
        Ok(bytes)
    }

    pub fn read<T: Pod>(&mut self) -> Checked<T> {
        self.bytes(size_of::<T>()).map(bytemuck::pod_read_unaligned)
    }

    pub fn read_many<T: Pod>(&mut self, count: usize) -> Checked<Vec<T>> {
        self.bytes(count.saturating_mul(size_of::<T>())).map(bytemuck::pod_collect_to_vec)
    }

    pub fn size32(&mut self) -> Checked<usize> {
        self.read::<u32>().map(|size| size as usize)
    }

    pub fn size64(&mut self) -> Checked<usize> {
        self.read::<u64>().map(|size| usize::try_from(size).unwrap_or(usize::MAX))
    }

    pub fn text(&mut self, length: usize) -> Checked<&'a str> {
        let start = self.position;
        str::from_utf8(self.bytes(length)?).map_err(|_| format!("the text at byte {start} is not UTF-8"))
    }
}

pub fn cut_off(length: usize, needed: usize) -> String {
    format!("the file is cut off or damaged: it has {length} bytes, and its contents need {needed}")
}
