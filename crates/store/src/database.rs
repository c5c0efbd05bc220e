//! The file's format. It is read once, whole, so it has no index, and a write touches as few pages as can be.

use std::fs::{self, File};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE as KEEP_LOG_ON_CLOSE;
use rusqlite::{Connection, ErrorCode, OpenFlags, Row, params};

use crate::{Event, Key, Object, OpenError, WriteError};

/// SQLite's `user_version`.
pub(crate) const FORMAT: i64 = 1;
/// SQLite's `application_id`.
const APPLICATION: i64 = u32::from_be_bytes(*b"mnke") as i64;
const TABLES: &str = "
    CREATE TABLE versions (reserved INTEGER NOT NULL, checksum INTEGER NOT NULL);
    CREATE TABLE objects (
        id INTEGER PRIMARY KEY, resource TEXT NOT NULL, namespace TEXT NOT NULL, name TEXT NOT NULL,
        version INTEGER NOT NULL, volatile INTEGER NOT NULL, checksum INTEGER NOT NULL, json BLOB NOT NULL
    );";
const PAGE_BYTES: usize = 4096;
/// A log that has taken this much is folded in at the next lull, so that no idle hour pays for a busy one.
const LONG_LOG_BYTES: usize = 256 << 10;

pub(crate) struct Contents {
    /// Above the version of every write that was ever visible.
    pub(crate) reserved: u64,
    pub(crate) objects: Vec<Object>,
}

pub(crate) struct Database {
    connection: Connection,
    /// About how much has been logged since the last checkpoint.
    logged_bytes: usize,
}

impl Database {
    /// Reads and checks a whole file, as of one moment, and changes nothing in it.
    pub(crate) fn open(path: &Path) -> Result<(Self, Contents), OpenError> {
        // SQLite would take an empty file for a new database, and delete its log.
        if fs::metadata(path).map_err(|error| OpenError::io(path, error))?.len() < PAGE_BYTES as u64 {
            return Err(OpenError::damaged(path, "it has been cut short"));
        }
        let explain = |error| explain(path, error);
        let connection = connect(path).map_err(explain)?;
        // Closing would otherwise fold the log into a file that was refused.
        let has_log = log_of(path).exists();
        connection.set_db_config(KEEP_LOG_ON_CLOSE, has_log).map_err(explain)?;
        connection.execute_batch("PRAGMA cache_size = 64; PRAGMA synchronous = FULL; BEGIN").map_err(explain)?;
        let contents = read(&connection, path).map_err(explain)??;
        connection.execute_batch("COMMIT; PRAGMA journal_size_limit = 8388608").map_err(explain)?;
        Ok((Self { connection, logged_bytes: 0 }, contents))
    }

    /// Writes a whole new file with one flush. It must not exist. With `has_log` it is fit to be a store, and without it
    /// is fit to be a backup, which can be read where nothing can be written.
    pub(crate) fn create(path: &Path, contents: &Contents, has_log: bool) -> Result<(), OpenError> {
        let file = File::options().write(true).create_new(true).mode(0o600).open(path);
        let file = file.map_err(|error| OpenError::io(path, error))?;
        let fill = || {
            let connection = connect(path)?;
            connection.execute_batch(&format!(
                "PRAGMA page_size = {PAGE_BYTES}; PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF; BEGIN;
                 PRAGMA application_id = {APPLICATION}; PRAGMA user_version = {FORMAT}; {TABLES}"
            ))?;
            reserve(&connection, contents.reserved)?;
            contents.objects.iter().try_for_each(|object| put(&connection, object))?;
            connection.execute_batch(if has_log { "COMMIT; PRAGMA journal_mode = WAL" } else { "COMMIT" })?;
            connection.close().map_err(|(_, error)| error)
        };
        let result = fill().map_err(|error| OpenError::io(path, error));
        result.and_then(|()| file.sync_all().map_err(|error| OpenError::io(path, error))).inspect_err(|_| {
            let _ = fs::remove_file(path);
        })
    }

    /// One transaction, which is on disk when this returns.
    pub(crate) fn commit(&mut self, events: &[&Event], reserved: Option<u64>) -> Result<(), WriteError> {
        let run = |sql| self.connection.prepare_cached(sql)?.execute([]).map(drop);
        let write = || {
            run("BEGIN IMMEDIATE")?;
            for event in events {
                if let Some(new) = &event.new {
                    put(&self.connection, new)?;
                } else if let Some(old) = &event.old {
                    self.connection.prepare_cached("DELETE FROM objects WHERE id = ?")?.execute([old.row as i64])?;
                }
            }
            reserved.map_or(Ok(()), |reserved| reserve(&self.connection, reserved))?;
            run("COMMIT")
        };
        write().map_err(|error| {
            // After some errors SQLite has rolled back by itself, and this fails.
            let _ = run("ROLLBACK");
            WriteError::Disk(error.to_string())
        })?;
        let bytes = |event: &&Event| PAGE_BYTES + event.new.as_ref().map_or(0, |new| new.json.len());
        self.logged_bytes += events.iter().map(bytes).sum::<usize>();
        Ok(())
    }

    pub(crate) fn has_long_log(&self) -> bool {
        self.logged_bytes >= LONG_LOG_BYTES
    }

    /// Folds the log into the database. If that fails, the log is still whole, and SQLite tries again as it grows.
    pub(crate) fn checkpoint(&mut self) {
        self.logged_bytes = 0;
        let _ = self.connection.execute_batch("PRAGMA wal_checkpoint(PASSIVE)");
    }

    /// Leaves everything in the one file. The log's index stays, so that opening needs no new space on a full disk.
    pub(crate) fn close(self) {
        let _ = self.connection.set_db_config(KEEP_LOG_ON_CLOSE, true);
        let _ = self.connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
    }
}

/// SQLite's write-ahead log.
pub(crate) fn log_of(path: &Path) -> PathBuf {
    beside(path, "-wal")
}

pub(crate) fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    // A name that starts with `file:` would be read as a URI.
    let path = Path::new(".").join(path);
    Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX)
}

/// Whatever is not the system's fault is the file's.
fn explain(path: &Path, error: rusqlite::Error) -> OpenError {
    match error.sqlite_error_code() {
        None | Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown) => {
            OpenError::damaged(path, error)
        }
        Some(_) => OpenError::io(path, error),
    }
}

fn read(connection: &Connection, path: &Path) -> rusqlite::Result<Result<Contents, OpenError>> {
    let damaged = |cause: &str| Ok(Err(OpenError::damaged(path, cause)));
    let number = |pragma| connection.query_row(pragma, [], |row| row.get::<_, i64>(0));
    match (number("PRAGMA application_id")?, number("PRAGMA user_version")?) {
        (APPLICATION, FORMAT) => {}
        (APPLICATION, format) if format > FORMAT => return Ok(Err(OpenError::Newer { path: path.into(), format })),
        _ => return damaged("it is not a store of minke's"),
    }
    let verdict: String = connection.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
    if verdict != "ok" {
        return damaged(verdict.lines().last().unwrap_or_default());
    }

    let pair = |row: &Row| Ok((row.get::<_, i64>(0)? as u64, row.get::<_, u32>(1)?));
    let (reserved, sum) = connection.query_one("SELECT reserved, checksum FROM versions", [], pair)?;
    if sum != checksum(&[&reserved.to_be_bytes()]) {
        return damaged("its version counter fails its checksum");
    }
    let mut objects = Vec::new();
    let mut all =
        connection.prepare("SELECT id, resource, namespace, name, version, volatile, checksum, json FROM objects")?;
    let mut rows = all.query([])?;
    while let Some(row) = rows.next()? {
        let key = Key { resource: row.get(1)?, namespace: row.get(2)?, name: row.get(3)? };
        let object =
            Object::new(key, row.get::<_, i64>(4)? as u64, row.get(7)?, row.get::<_, i64>(0)? as u64, row.get(5)?);
        if row.get::<_, u32>(6)? != checksum_of(&object) {
            return damaged(&format!("{:?} of {:?} fails its checksum", object.key.name, object.key.resource));
        }
        objects.push(object);
    }
    Ok(Ok(Contents { reserved, objects }))
}

fn put(connection: &Connection, object: &Object) -> rusqlite::Result<()> {
    let Object { key: Key { resource, namespace, name }, row, version, is_volatile, json, .. } = object;
    let values =
        params![*row as i64, resource, namespace, name, *version as i64, is_volatile, checksum_of(object), &**json];
    connection.prepare_cached("REPLACE INTO objects VALUES (?, ?, ?, ?, ?, ?, ?, ?)")?.execute(values).map(drop)
}

fn reserve(connection: &Connection, reserved: u64) -> rusqlite::Result<()> {
    let values = params![reserved as i64, checksum(&[&reserved.to_be_bytes()])];
    connection.execute("REPLACE INTO versions (rowid, reserved, checksum) VALUES (1, ?, ?)", values).map(drop)
}

/// SQLite checks the structure of its pages, but not what is in them.
fn checksum_of(object: &Object) -> u32 {
    let Object { key: Key { resource, namespace, name }, row, version, is_volatile, json, .. } = object;
    let numbers = [&row.to_be_bytes()[..], &version.to_be_bytes(), &[u8::from(*is_volatile)]].concat();
    checksum(&[&numbers, resource.as_bytes(), b"/", namespace.as_bytes(), b"/", name.as_bytes(), json])
}

fn checksum(parts: &[&[u8]]) -> u32 {
    let mut crc = flate2::Crc::new();
    parts.iter().for_each(|part| crc.update(part));
    crc.sum()
}
