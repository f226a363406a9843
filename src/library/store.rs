//! The database's file: making it, checking its version, and sharing it with other processes.

use std::{cmp::Ordering, fs::File, io::ErrorKind, os::unix::fs::OpenOptionsExt, path::Path, time::Duration};

use anyhow::{Context, Result, bail};
use rusqlite::{Connection, OpenFlags, Transaction, TransactionBehavior};

use crate::{config, interrupt, workspace::disk};

const FILE: &str = "library.db";
const VERSION: i64 = 1;
/// Twice the usual, so that few sections spill over a page.
const PAGE_BYTES: i64 = 8192;
/// A writer waits five minutes for another, which may be importing much.
const PAUSE: Duration = Duration::from_millis(10);
const MAX_PAUSES: i32 = 30_000;

pub struct Library {
    pub(super) database: Connection,
}

impl Library {
    pub fn open() -> Result<Self> {
        Self::open_in(&config::home()?)
    }

    pub(super) fn open_in(home: &Path) -> Result<Self> {
        let path = home.join(FILE);
        Self::create(home, &path).with_context(|| path.display().to_string())
    }

    /// `None` if nothing was ever put in it.
    pub fn existing() -> Result<Option<Self>> {
        let path = config::home()?.join(FILE);
        let open = || {
            let library = Self::connect(&path)?;
            anyhow::Ok(library.has_tables()?.then_some(library))
        };
        if path.exists() { open().with_context(|| path.display().to_string()) } else { Ok(None) }
    }

    fn create(home: &Path, path: &Path) -> Result<Self> {
        disk::make_private_folder(home)?;
        // SQLite does not wait for others when it changes the kind of journal.
        let _alone = disk::lock_folder(home);
        // It would also make the file readable by all. Its other files take this one's mode.
        match File::options().write(true).create_new(true).mode(0o600).open(path) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error.into()),
            _ => {}
        }
        let library = Self::connect(path)?;
        if !library.has_tables()? {
            library.database.pragma_update(None, "page_size", PAGE_BYTES)?;
            library.database.pragma_update(None, "journal_mode", "wal")?;
            let transaction = library.write()?;
            transaction.execute_batch(include_str!("schema.sql"))?;
            transaction.pragma_update(None, "user_version", VERSION)?;
            transaction.commit()?;
        }
        Ok(library)
    }

    fn connect(path: &Path) -> Result<Self> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let mut database = Connection::open_with_flags(path, flags)?;
        database.busy_handler(Some(|pauses| pauses < MAX_PAUSES && interrupt::sleep(PAUSE).is_ok()))?;
        Ok(Self { database })
    }

    fn has_tables(&self) -> Result<bool> {
        let version: i64 = self.database.pragma_query_value(None, "user_version", |row| row.get(0))?;
        match version.cmp(&VERSION) {
            Ordering::Greater => {
                bail!("the library has version {version}, and this hako reads {VERSION}; use a newer hako")
            }
            order => Ok(order.is_eq()),
        }
    }

    /// Takes the lock at once. A transaction that has begun by reading cannot wait for it.
    pub(super) fn write(&self) -> Result<Transaction<'_>> {
        Ok(Transaction::new_unchecked(&self.database, TransactionBehavior::Immediate)?)
    }

    /// Until the result is dropped, other processes' changes are not seen.
    pub(super) fn snapshot(&self) -> Result<Transaction<'_>> {
        Ok(self.database.unchecked_transaction()?)
    }
}
