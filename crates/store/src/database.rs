//! The file's format. It is read once, whole, so it has no index, and a write touches as few pages as can be.

use std::fs::{self, File};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE as KEEP_LOG_ON_CLOSE;
use rusqlite::{Connection, ErrorCode, OpenFlags, Row, params};

use crate::witness::Witness;
use crate::{Event, Key, Object, OpenError, WriteError};

/// SQLite's `user_version`.
pub(crate) const FORMAT: i64 = 1;
/// SQLite's `application_id`.
const APPLICATION: i64 = u32::from_be_bytes(*b"mnke") as i64;
const TABLES: &str = "
    CREATE TABLE versions (committed INTEGER NOT NULL, reserved INTEGER NOT NULL, checksum INTEGER NOT NULL);
    CREATE TABLE objects (
        id INTEGER PRIMARY KEY, resource TEXT NOT NULL, namespace TEXT NOT NULL, name TEXT NOT NULL,
        version INTEGER NOT NULL, volatile INTEGER NOT NULL, checksum INTEGER NOT NULL, json BLOB NOT NULL
    );";
const PAGE_BYTES: usize = 4096;
const CACHED_PAGES: usize = 64;
/// SQLite folds the log in at half of this. It grows further only during a large commit or a backup.
const KEPT_LOG_BYTES: usize = 8 << 20;
/// A log that has taken this much is folded in at the next lull, so that no idle hour pays for a busy one.
const LONG_LOG_BYTES: usize = 256 << 10;

#[derive(Clone, Copy)]
pub(crate) struct Versions {
    /// The latest at the last commit.
    pub(crate) committed: u64,
    /// Above that of every write that was ever visible.
    pub(crate) reserved: u64,
}

impl Versions {
    pub(crate) fn starting_at(reserved: u64) -> Self {
        Self { committed: 0, reserved }
    }

    fn checksum(self) -> u32 {
        checksum(&[&self.committed.to_be_bytes(), &self.reserved.to_be_bytes()])
    }
}

pub(crate) struct Contents {
    pub(crate) versions: Versions,
    pub(crate) objects: Vec<Object>,
}

/// Whether a writer may have a file open while it is read.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reading {
    Alone,
    Shared,
}

pub(crate) struct Database {
    path: PathBuf,
    /// It is made for the first commit, since it needs room on the disk, and reads do not.
    connection: Option<Connection>,
    witness: Witness,
    /// About how much has been logged since the last checkpoint.
    logged_bytes: usize,
}

impl Database {
    /// For writing to a file that has been read.
    pub(crate) fn at(path: PathBuf) -> Self {
        Self { witness: Witness::of(&path), path, connection: None, logged_bytes: 0 }
    }

    /// Reads and checks a whole file, as of one moment, and changes nothing in it.
    pub(crate) fn read(path: &Path, reading: Reading) -> Result<Contents, OpenError> {
        // SQLite would take an empty file for a new database, and delete its log.
        if fs::metadata(path).map_err(|error| OpenError::io(path, error))?.len() < PAGE_BYTES as u64 {
            return Err(OpenError::damaged(path, "it has been cut short"));
        }
        let witness = Witness::of(path);
        let witnessed = witness.read();
        let read = || {
            let connection = connect(path)?;
            // Closing would otherwise fold the log into a file that may have been refused.
            connection.set_db_config(KEEP_LOG_ON_CLOSE, log_of(path).exists())?;
            if reading == Reading::Alone {
                // So the log's index is made in memory, and not in a file.
                connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
            }
            connection.execute_batch(&format!("PRAGMA cache_size = {CACHED_PAGES}; BEGIN"))?;
            read_checked(&connection, path)
        };
        let contents = read().map_err(|error| explain(path, error))??;
        let committed = contents.versions.committed;
        if committed < witnessed {
            let (log, note) = (log_of(path), witness.path);
            return Err(OpenError::damaged(
                path,
                format_args!(
                    "its writes from version {committed} to {witnessed} are missing, so {} was damaged or removed \
                 (deleting {} accepts their loss)",
                    log.display(),
                    note.display()
                ),
            ));
        }
        Ok(contents)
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
            put_versions(&connection, contents.versions)?;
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
    pub(crate) fn commit(&mut self, events: &[&Event], versions: Versions) -> Result<(), WriteError> {
        let result = self.connected().and_then(|connection| {
            // After some errors SQLite has rolled back by itself, and doing so again fails.
            transact(connection, events, versions).inspect_err(|_| drop(connection.execute_batch("ROLLBACK")))
        });
        result.map_err(|error| WriteError::Disk(error.to_string()))?;
        self.witness.write(versions.committed);
        let bytes = |event: &&Event| PAGE_BYTES + event.new.as_ref().map_or(0, |new| new.json.len());
        self.logged_bytes += events.iter().map(bytes).sum::<usize>();
        Ok(())
    }

    fn connected(&mut self) -> rusqlite::Result<&Connection> {
        let connection = self.connection.take().map_or_else(|| connect_writer(&self.path), Ok)?;
        Ok(self.connection.insert(connection))
    }

    pub(crate) fn has_long_log(&self) -> bool {
        self.logged_bytes >= LONG_LOG_BYTES
    }

    /// Folds the log into the database. If that fails, the log is still whole, and SQLite tries again as it grows.
    pub(crate) fn checkpoint(&mut self) {
        self.logged_bytes = 0;
        if let Some(connection) = &self.connection {
            let _ = connection.execute_batch("PRAGMA wal_checkpoint(PASSIVE)");
        }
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

fn connect_writer(path: &Path) -> rusqlite::Result<Connection> {
    let connection = connect(path)?;
    connection.execute_batch(&format!(
        "PRAGMA synchronous = FULL; PRAGMA cache_size = {CACHED_PAGES}; PRAGMA journal_size_limit = {KEPT_LOG_BYTES}"
    ))?;
    Ok(connection)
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

fn read_checked(connection: &Connection, path: &Path) -> rusqlite::Result<Result<Contents, OpenError>> {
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

    let (versions, sum) = connection.query_one("SELECT committed, reserved, checksum FROM versions", [], |row| {
        Ok((Versions { committed: unsigned(row, 0)?, reserved: unsigned(row, 1)? }, row.get::<_, u32>(2)?))
    })?;
    if sum != versions.checksum() {
        return damaged("its version counter fails its checksum");
    }
    let mut objects = Vec::new();
    let mut all =
        connection.prepare("SELECT id, resource, namespace, name, version, volatile, checksum, json FROM objects")?;
    let mut rows = all.query([])?;
    while let Some(row) = rows.next()? {
        let key = Key { resource: row.get(1)?, namespace: row.get(2)?, name: row.get(3)? };
        let object = Object::new(key, unsigned(row, 4)?, row.get(7)?, unsigned(row, 0)?, row.get(5)?);
        if row.get::<_, u32>(6)? != checksum_of(&object) {
            return damaged(&format!("{:?} of {:?} fails its checksum", object.key.name, object.key.resource));
        }
        objects.push(object);
    }
    Ok(Ok(Contents { versions, objects }))
}

fn unsigned(row: &Row, column: usize) -> rusqlite::Result<u64> {
    row.get(column).map(i64::cast_unsigned)
}

fn transact(connection: &Connection, events: &[&Event], versions: Versions) -> rusqlite::Result<()> {
    connection.prepare_cached("BEGIN IMMEDIATE")?.execute([])?;
    for event in events {
        if let Some(new) = &event.new {
            put(connection, new)?;
        } else if let Some(old) = &event.old {
            connection.prepare_cached("DELETE FROM objects WHERE id = ?")?.execute([old.row as i64])?;
        }
    }
    put_versions(connection, versions)?;
    connection.prepare_cached("COMMIT")?.execute([]).map(drop)
}

fn put(connection: &Connection, object: &Object) -> rusqlite::Result<()> {
    let Object { key: Key { resource, namespace, name }, row, version, is_volatile, json, .. } = object;
    let values =
        params![*row as i64, resource, namespace, name, *version as i64, is_volatile, checksum_of(object), &**json];
    connection.prepare_cached("REPLACE INTO objects VALUES (?, ?, ?, ?, ?, ?, ?, ?)")?.execute(values).map(drop)
}

fn put_versions(connection: &Connection, versions: Versions) -> rusqlite::Result<()> {
    let sql = "REPLACE INTO versions (rowid, committed, reserved, checksum) VALUES (1, ?, ?, ?)";
    let values = params![versions.committed as i64, versions.reserved as i64, versions.checksum()];
    connection.prepare_cached(sql)?.execute(values).map(drop)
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
