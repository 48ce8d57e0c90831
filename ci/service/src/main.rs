//! Calls some published crates, and fails unless the prefix in its argument has each library that they have loaded.

use std::error::Error;
use std::io::Write;

fn main() -> Result<(), Box<dyn Error>> {
    let prefix = std::env::args().nth(1).ok_or("give the prefix")?;
    let mut packer = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(b"text")?;
    assert!(pcre2::bytes::RegexBuilder::new().jit(true).build("a+b")?.is_match(b"aab")?);
    let mut wanted = vec!["libz", "libpcre2-8"];
    wanted.extend(others()?);

    let maps = std::fs::read_to_string("/proc/self/maps")?;
    for name in wanted {
        let files = maps.lines().filter_map(|line| Some(&line[line.find('/')?..]));
        let files = Vec::from_iter(files.filter(|file| file.contains(&format!("/{name}.so"))));
        let is_ours = !files.is_empty() && files.iter().all(|file| file.starts_with(&prefix));
        assert!(is_ours, "{name} is not the prefix's: {files:?}");
        println!("{}", files[0]);
    }
    Ok(())
}

#[cfg(not(feature = "all"))]
fn others() -> Result<Vec<&'static str>, Box<dyn Error>> {
    Ok(Vec::new())
}

#[cfg(feature = "all")]
fn others() -> Result<Vec<&'static str>, Box<dyn Error>> {
    assert!(curl::Version::get().feature_ssl());
    openssl::hash::hash(openssl::hash::MessageDigest::sha256(), b"text")?;
    rusqlite::Connection::open_in_memory()?.execute("create virtual table t using fts5(x)", [])?;
    ssh2::Session::new()?;
    zstd::encode_all(&b"text"[..], 1)?;
    Ok(vec!["libcurl", "libssl", "libcrypto", "libsqlite3", "libssh2", "libzstd"])
}
