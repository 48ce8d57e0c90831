//! The wheel's own format: its name, the files `WHEEL`, `METADATA` and `RECORD`, and the zip archive.

use std::collections::BTreeMap;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use underpin_base::elf::is_shared_library;
use underpin_base::{Error, Result, Sha256, error, files};
use zip::write::SimpleFileOptions;

pub(super) struct Wheel {
    /// Its file name up to the platform tag.
    start: String,
    /// The folder `NAME-VERSION.dist-info`.
    pub(super) info: PathBuf,
    /// The file on this machine for each place.
    pub(super) files: BTreeMap<PathBuf, PathBuf>,
    about: String,
    metadata: String,
}

impl Wheel {
    /// Reads the wheel called `name`, which is unpacked at `root`.
    pub(super) fn read(name: &str, root: &Path) -> Result<Self> {
        let listing = files::list(root, |_| false)?;
        let is_info = |folder: &&Path| {
            folder.iter().count() == 1 && folder.extension() == Some("dist-info".as_ref())
        };
        let info = listing.iter().map(|path| files::folder_of(path)).find(is_info);
        let (Some(info), Some((start, _))) = (info, name.rsplit_once('-')) else {
            return Err(error!("maturin has made {name}, which is not a wheel"));
        };
        let text =
            |name: &str| files::read_text(&root.join(info).join(name), files::MAX_TEXT_BYTES);
        // maturin's own SBOM has this machine's paths and lacks the native libraries.
        let is_rewritten = |path: &Path| {
            ["WHEEL", "METADATA", "RECORD"].iter().any(|name| path == info.join(name))
                || path.starts_with(info.join("sboms"))
                    && files::name_of(path).ends_with(".cyclonedx.json")
        };
        let kept = listing.iter().filter(|path| !is_rewritten(path));
        Ok(Self {
            start: start.to_owned(),
            files: kept.map(|path| (path.clone(), root.join(path))).collect(),
            about: text("WHEEL")?,
            metadata: text("METADATA")?,
            info: info.to_owned(),
        })
    }

    pub(super) fn distribution(&self) -> &str {
        self.start.split('-').next().unwrap_or_default()
    }

    /// Asks for at least these versions of other wheels, unless the project has said what it wants of them.
    pub(super) fn require(&mut self, wheels: &[(String, String)]) {
        for (name, version) in wheels {
            let mut asked =
                self.metadata.lines().filter_map(|line| line.strip_prefix("Requires-Dist: "));
            let is_asked = asked.any(|line| {
                let end = line
                    .find(|c: char| !c.is_alphanumeric() && !"-_.".contains(c))
                    .unwrap_or(line.len());
                line[..end].replace('_', "-").eq_ignore_ascii_case(name)
            });
            if !is_asked {
                // An empty line ends the fields.
                let end = self.metadata.find("\n\n").map_or(self.metadata.len(), |end| end + 1);
                let public = version.split('+').next().unwrap_or(version);
                self.metadata.insert_str(end, &format!("Requires-Dist: {name}>={public}\n"));
            }
        }
    }

    pub(super) fn write(mut self, platform: &str, time: u32, out: &Path) -> Result<()> {
        let mut about = String::new();
        for line in self.about.lines() {
            about += &match line.rsplit_once('-').filter(|_| line.starts_with("Tag: ")) {
                Some((start, _)) => format!("{start}-{platform}\n"),
                None => format!("{line}\n"),
            };
        }
        let file = fs_err::File::create(out.join(format!("{}-{platform}.whl", self.start)))?;
        let mut archive = Archive {
            zip: zip::ZipWriter::new(BufWriter::new(file)),
            time: zip_time(time)?,
            record: String::new(),
        };
        // Installers expect the metadata at the end.
        let mut files = Vec::from_iter(std::mem::take(&mut self.files));
        files.sort_by_key(|(place, _)| place.starts_with(&self.info));
        for (place, file) in files {
            let is_executable =
                is_shared_library(&place) || files::is_executable(&fs_err::metadata(&file)?);
            archive.add(&place, &fs_err::read(file)?, is_executable)?;
        }
        archive.add(&self.info.join("METADATA"), self.metadata.as_bytes(), false)?;
        archive.add(&self.info.join("WHEEL"), about.as_bytes(), false)?;
        let place = self.info.join("RECORD");
        let record = format!("{}{},,\n", archive.record, place.display());
        archive.add(&place, record.as_bytes(), false)?;
        Ok(archive.zip.finish().map_err(Error::new)?.flush()?)
    }
}

struct Archive {
    zip: zip::ZipWriter<BufWriter<fs_err::File>>,
    time: zip::DateTime,
    record: String,
}

impl Archive {
    fn add(&mut self, place: &Path, bytes: &[u8], is_executable: bool) -> Result<()> {
        let options = SimpleFileOptions::default()
            .compression_method(zip::CompressionMethod::Deflated)
            .last_modified_time(self.time)
            .large_file(bytes.len() >= u32::MAX as usize)
            .unix_permissions(if is_executable { 0o755 } else { 0o644 });
        let name = place.to_string_lossy();
        self.zip.start_file(&*name, options).map_err(Error::new)?;
        self.zip.write_all(bytes)?;
        let field = if name.contains([',', '"']) {
            format!("\"{}\"", name.replace('"', "\"\""))
        } else {
            name.into_owned()
        };
        let hash = hex::decode(Sha256::of(bytes).to_string()).map_err(Error::new)?;
        self.record += &format!("{field},sha256={},{}\n", base64(&hash), bytes.len());
        Ok(())
    }
}

/// A zip archive knows no time before 1980.
fn zip_time(seconds: u32) -> Result<zip::DateTime> {
    let time = jiff::Timestamp::from_second(seconds.into()).map_err(Error::new)?;
    let time = jiff::tz::Offset::UTC.to_datetime(time);
    let [month, day, hour, minute, second] =
        [time.month(), time.day(), time.hour(), time.minute(), time.second()]
            .map(i8::cast_unsigned);
    Ok(zip::DateTime::from_date_and_time(
        time.year().cast_unsigned(),
        month,
        day,
        hour,
        minute,
        second,
    )
    .unwrap_or_default())
}

/// With the letters for URLs, and no padding.
fn base64(bytes: &[u8]) -> String {
    const LETTERS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    let mut text = String::new();
    for group in bytes.chunks(3) {
        let bits = group.iter().fold(0, |bits, byte| bits << 8 | usize::from(*byte))
            << (8 * (3 - group.len()));
        text.extend(
            (0..=group.len()).map(|index| char::from(LETTERS[bits >> (18 - 6 * index) & 63])),
        );
    }
    text
}
