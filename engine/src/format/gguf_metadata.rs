//! The key-value table at the start of a GGUF file.

use std::collections::HashMap;

use super::reader::Reader;
use crate::error::{Checked, require};

const MAX_ITEMS: usize = 1 << 22;
const MAX_NESTING: usize = 4;

#[derive(Clone, Copy)]
pub enum Value<'a> {
    /// Any number or boolean. Those that hako reads are all exact as `f64`.
    Number(f64),
    Text(&'a [u8]),
    Array {
        kind: u32,
        count: usize,
        items: Reader<'a>,
    },
}

impl<'a> Value<'a> {
    fn read(reader: &mut Reader<'a>, kind: u32, nesting: usize) -> Checked<Self> {
        Ok(Self::Number(match kind {
            0 | 7 => reader.read::<u8>()?.into(),
            1 => reader.read::<i8>()?.into(),
            2 => reader.read::<u16>()?.into(),
            3 => reader.read::<i16>()?.into(),
            4 => reader.read::<u32>()?.into(),
            5 => reader.read::<i32>()?.into(),
            6 => reader.read::<f32>()?.into(),
            10 => reader.read::<u64>()? as f64,
            11 => reader.read::<i64>()? as f64,
            12 => reader.read::<f64>()?,
            8 => return reader.size64().and_then(|length| reader.bytes(length)).map(Self::Text),
            9 => {
                let (kind, count) = (reader.read()?, reader.size64()?);
                require!(nesting < MAX_NESTING, "metadata arrays are nested more than {MAX_NESTING} deep");
                require!(
                    count <= MAX_ITEMS,
                    "a metadata array claims {count} items; the limit is {MAX_ITEMS}"
                );
                let items = *reader;
                (0..count).try_for_each(|_| Self::read(reader, kind, nesting + 1).map(drop))?;
                return Ok(Self::Array { kind, count, items });
            }
            _ => return Err(format!("the metadata has a value of unknown type {kind}")),
        }))
    }

    pub fn number(self) -> Option<f64> {
        if let Self::Number(number) = self { Some(number) } else { None }
    }

    pub fn size(self) -> Option<usize> {
        self.number().filter(|number| *number >= 0.0 && number.fract() == 0.0).map(|number| number as usize)
    }

    pub fn text(self) -> Option<&'a str> {
        if let Self::Text(bytes) = self { str::from_utf8(bytes).ok() } else { None }
    }

    pub fn list<T>(self, item: impl Fn(Self) -> Option<T>) -> Option<Vec<T>> {
        let Self::Array { kind, count, mut items } = self else { return None };
        (0..count).map(|_| Self::read(&mut items, kind, 1).ok().and_then(&item)).collect()
    }
}

pub struct Metadata<'a>(HashMap<&'a str, Value<'a>>);

impl<'a> Metadata<'a> {
    pub fn read(reader: &mut Reader<'a>, count: usize) -> Checked<Self> {
        let mut values = HashMap::new();
        for _ in 0..count {
            let key = reader.size64().and_then(|length| reader.text(length))?;
            let value = reader.read().and_then(|kind| Value::read(reader, kind, 0))?;
            require!(values.insert(key, value).is_none(), "metadata key {key:.80?} appears twice");
        }
        Ok(Self(values))
    }

    pub fn optional<T>(&self, key: &str, typed: impl Fn(Value<'a>) -> Option<T>) -> Checked<Option<T>> {
        let typed = |&value| typed(value).ok_or_else(|| format!("metadata key {key} has the wrong type"));
        self.0.get(key).map(typed).transpose()
    }

    pub fn required<T>(&self, key: &str, typed: impl Fn(Value<'a>) -> Option<T>) -> Checked<T> {
        self.optional(key, typed)?.ok_or_else(|| format!("metadata key {key} is missing"))
    }
}
