//! Decompresses a file on a second thread, so that decoding and writing files
//! overlap as they do between `tar` and its child process.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread;

use ruzstd::decoding::StreamingDecoder;
use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use underpin_base::Result;

use super::format::Compression;
use super::limits::MAX_WINDOW_BYTES;

const CHUNK_BYTES: usize = 256 * 1024;
const CHUNKS_AHEAD: usize = 16;

type Chunk = io::Result<Vec<u8>>;

/// Hands the decompressed bytes to `consume`. Checksums are verified only as far as it reads.
pub(super) fn read(
    file: impl Read + Send,
    compression: Option<Compression>,
    consume: impl FnOnce(&mut dyn BufRead) -> Result<()>,
) -> Result<()> {
    let mut input = BufReader::with_capacity(CHUNK_BYTES, file);
    let Some(compression) = compression else {
        return consume(&mut input);
    };
    thread::scope(|scope| {
        let (sender, receiver) = sync_channel(CHUNKS_AHEAD);
        thread::Builder::new().spawn_scoped(scope, move || {
            if let Err(error) = decode(compression, &mut input, &sender) {
                // A consumer that has gone has its own error to report.
                sender.send(Err(error)).ok();
            }
        })?;
        consume(&mut Chunks { receiver, current: io::Cursor::default() })
    })
}

/// Parallel compressors write many streams in a row, and tape blocking pads them with zeros.
fn decode(
    compression: Compression,
    input: &mut impl BufRead,
    sender: &SyncSender<Chunk>,
) -> io::Result<()> {
    while skip_zeros(input)? {
        let input = &mut *input;
        match compression {
            Compression::Gzip => send(&mut flate2::bufread::GzDecoder::new(input), sender)?,
            Compression::Bzip2 => send(&mut bzip2::bufread::BzDecoder::new(input), sender)?,
            Compression::Xz => {
                // The decoder counts its own buffers as well as the window.
                let limit_kib = (MAX_WINDOW_BYTES / 1024 + 1024) as u32;
                let mut stream = lzma_rust2::XzReader::new_mem_limit(input, false, limit_kib);
                send(&mut stream, sender)?;
            }
            Compression::Zstd => send_zstd_frame(input, sender)?,
        }
    }
    Ok(())
}

/// Returns whether anything follows the zeros.
fn skip_zeros(input: &mut impl BufRead) -> io::Result<bool> {
    loop {
        let buffer = input.fill_buf()?;
        match buffer.iter().take_while(|&&byte| byte == 0).count() {
            0 => return Ok(!buffer.is_empty()),
            zeros => input.consume(zeros),
        }
    }
}

/// ruzstd leaves skippable frames and the comparison of checksums to its caller.
fn send_zstd_frame(input: &mut impl BufRead, sender: &SyncSender<Chunk>) -> io::Result<()> {
    let mut frame = match StreamingDecoder::new_with_max_window_size(&mut *input, MAX_WINDOW_BYTES)
    {
        Ok(frame) => frame,
        Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
            length,
            ..
        })) => {
            let length = u64::from(length);
            if io::copy(&mut input.take(length), &mut io::sink())? < length {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            return Ok(());
        }
        Err(FrameDecoderError::WindowSizeTooBig { .. }) => {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        Err(error) => return Err(io::Error::other(error)),
    };
    send(&mut frame, sender)?;
    let stated = frame.decoder.get_checksum_from_data();
    if stated.is_some() && stated != frame.decoder.get_calculated_checksum() {
        return Err(io::Error::other("a zstd checksum does not match"));
    }
    Ok(())
}

fn send(stream: &mut dyn Read, sender: &SyncSender<Chunk>) -> io::Result<()> {
    loop {
        let mut chunk = vec![0; CHUNK_BYTES];
        let mut filled = 0;
        while filled < CHUNK_BYTES {
            match stream.read(&mut chunk[filled..])? {
                0 => break,
                count => filled += count,
            }
        }
        chunk.truncate(filled);
        sender.send(Ok(chunk)).map_err(|_| io::ErrorKind::BrokenPipe)?;
        if filled < CHUNK_BYTES {
            return Ok(());
        }
    }
}

struct Chunks {
    receiver: Receiver<Chunk>,
    current: io::Cursor<Vec<u8>>,
}

impl BufRead for Chunks {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.current.fill_buf()?.is_empty() {
            let Ok(chunk) = self.receiver.recv() else {
                break;
            };
            self.current = io::Cursor::new(chunk?);
        }
        self.current.fill_buf()
    }

    fn consume(&mut self, count: usize) {
        self.current.consume(count);
    }
}

impl Read for Chunks {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?;
        self.current.read(buffer)
    }
}
