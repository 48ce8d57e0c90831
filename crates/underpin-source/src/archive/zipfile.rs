//! Walks the entries of a zip file, one central directory record at a time.

use std::io::{BufReader, Read};
use std::path::Path;

use rustix::fs::{FileType, Timespec};
use underpin_base::{Error, Result, bail};
use zip::read::{Config, ZipFile};
use zip::result::ZipError;
use zip::unstable::read::ZipIterable;
use zip::{DateTime, ExtraField, System, ZipReadOptions};

use super::tree::{Content, Tree, whole_seconds};
use super::{damaged, limits, quoted, unreadable};

type Input = BufReader<fs_err::File>;

pub(super) fn unpack(archive: &Path, tree: &mut Tree) -> Result<()> {
    // The crate seeks before every record, which empties a buffer, so a large one is wasted.
    let open =
        |capacity| fs_err::File::open(archive).map(|file| Input::with_capacity(capacity, file));
    let mut zip = ZipIterable::try_new(open(512)?, Config::default()).map_err(explain)?;

    // The directory states every size, so a bomb is refused before anything is written.
    let mut trial = tree.budget;
    trial.spend_entries(zip.len() as u64)?;
    for entry in zip.files().map_err(explain)? {
        trial.spend_bytes(entry.map_err(explain)?.size())?;
    }

    let mut contents = open(16 * 1024)?;
    for entry in zip.files().map_err(explain)? {
        let entry = entry.map_err(explain)?;
        let subject = format!("entry {}", quoted(entry.name_raw()));
        if entry.encrypted() {
            bail!("{subject} is encrypted");
        }
        let file = entry.with_reader(&mut contents, ZipReadOptions::new());
        add(file.map_err(|error| explain(error).about(subject))?, tree)?;
    }
    Ok(())
}

fn add(file: ZipFile<'_, Input>, tree: &mut Tree) -> Result<()> {
    let mut name = file.name_raw().to_vec();
    // Some Windows tools separate folders by backslashes, against the specification.
    if file.system() == System::Dos {
        for byte in name.iter_mut().filter(|byte| **byte == b'\\') {
            *byte = b'/';
        }
    }
    let (size, mode, modified) = (file.size(), file.unix_mode().unwrap_or(0), modified(&file));
    let mut data = BufReader::with_capacity(size.clamp(1, 256 * 1024) as usize, file);
    match FileType::from_raw_mode(mode) {
        _ if name.ends_with(b"/") => tree.add(&name, modified, Content::Folder)?,
        FileType::Directory => tree.add(&name, modified, Content::Folder)?,
        FileType::Symlink => {
            limits::check_record_size(size)?;
            let mut target = vec![0; size as usize];
            data.read_exact(&mut target).map_err(unreadable)?;
            tree.add(&name, modified, Content::Symlink(&target))?;
        }
        _ => {
            let data = &mut data;
            tree.add(&name, modified, Content::File { mode, size, data })?;
        }
    }
    // The CRC is compared only by the read that finds the end.
    if data.read(&mut [0]).map_err(unreadable)? > 0 {
        let name = quoted(&name);
        return Err(damaged(format!("entry {name} is longer than it states")));
    }
    Ok(())
}

fn modified(file: &ZipFile<'_, Input>) -> Timespec {
    let exact = file.extra_data_fields().find_map(|field| match field {
        ExtraField::ExtendedTimestamp(times) => times.mod_time().map(i64::from),
        _ => None,
    });
    whole_seconds(exact.unwrap_or_else(|| as_utc(file.last_modified().unwrap_or_default())))
}

/// A DOS time names no zone. Reading it as UTC gives the same tree everywhere.
fn as_utc(time: DateTime) -> i64 {
    // Years that start in March have their leap day last.
    let months = i64::from(time.year()) * 12 + i64::from(time.month()) - 3;
    let (year, month) = (months / 12, months % 12);
    let leap_days = year / 4 - year / 100 + year / 400;
    let days = year * 365 + leap_days + (153 * month + 2) / 5 + i64::from(time.day());
    const DAYS_TO_1970: i64 = 719_469;
    let hours = (days - DAYS_TO_1970) * 24 + i64::from(time.hour());
    (hours * 60 + i64::from(time.minute())) * 60 + i64::from(time.second())
}

pub(super) fn explain(error: ZipError) -> Error {
    match error {
        ZipError::Io(error) => unreadable(error),
        ZipError::InvalidArchive(reason) => damaged(reason),
        other => Error::new(other),
    }
}
