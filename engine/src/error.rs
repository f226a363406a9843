use std::{
    io,
    path::{Path, PathBuf},
};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("{}: {cause}", path.display())]
    BadFile { path: PathBuf, cause: String },
    #[error("this CPU cannot run the instruction set \"{wanted}\"; it has {available}")]
    NoSuchIsa { wanted: String, available: String },
    #[error("{needed} tokens do not fit in the context of {context}")]
    ContextFull { needed: usize, context: usize },
    #[error("the text has {found} tokens, and at least {needed} are needed")]
    TooFewTokens { found: usize, needed: usize },
    #[error("the model's output is not a number, so its weights are damaged")]
    NotFinite,
    #[error("the model has no token for the text that must come next")]
    NoValidToken,
    #[error("interrupted")]
    Cancelled,
}

/// The result of checking a file's contents. The error is the cause, in words.
pub(crate) type Checked<T> = std::result::Result<T, String>;

/// Adds the file's name to an error.
pub(crate) trait InFile<T> {
    fn in_file(self, path: &Path) -> Result<T>;
}

impl<T> InFile<T> for Checked<T> {
    fn in_file(self, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::BadFile { path: path.to_owned(), cause })
    }
}

impl<T> InFile<T> for io::Result<T> {
    fn in_file(self, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::Io { path: path.to_owned(), cause })
    }
}

/// Returns a [`Checked`] error unless the condition holds.
macro_rules! require {
    ($condition:expr, $($cause:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($cause)+));
        }
    }};
}
pub(crate) use require;
