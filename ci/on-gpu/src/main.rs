//! Runs GPU code that underpin has built, and panics at the first wrong value. The script `run` calls it.

use std::collections::BTreeSet;
use std::ffi::{c_int, c_void};
use std::fmt::Debug;
use std::path::Path;
use std::time::Duration;
use std::{env, fs, ptr, thread};

/// Not a multiple of the size of a block, so that the last one is partly used.
const COUNT: u32 = 1_000_003;

const HOST_TO_DEVICE: c_int = 1;
const DEVICE_TO_HOST: c_int = 2;
const NCCL_FLOAT32: c_int = 7;
const NCCL_SUM: c_int = 0;

#[repr(C)]
struct UniqueId([u8; 128]);

unsafe extern "C" {
    fn squares_shared(values: *mut c_void, count: u32) -> c_int;
    fn squares_static(values: *mut c_void, count: u32) -> c_int;

    // The static library brings CUDA's runtime to the link.
    fn cudaMalloc(memory: *mut *mut c_void, bytes: usize) -> c_int;
    fn cudaMemcpy(to: *mut c_void, from: *const c_void, bytes: usize, direction: c_int) -> c_int;

    fn ncclGetUniqueId(id: *mut UniqueId) -> c_int;
    fn ncclCommInitRank(
        communicator: *mut *mut c_void,
        ranks: c_int,
        id: UniqueId,
        rank: c_int,
    ) -> c_int;
    fn ncclAllReduce(
        from: *const c_void,
        to: *mut c_void,
        count: usize,
        kind: c_int,
        operation: c_int,
        communicator: *mut c_void,
        stream: *mut c_void,
    ) -> c_int;
    fn ncclCommDestroy(communicator: *mut c_void) -> c_int;
}

#[track_caller]
fn succeeds(status: c_int) {
    assert!(status == 0, "CUDA or NCCL gave the status {status}");
}

/// Copies each `input` to the GPU, has `work` change them there, and compares each with `wanted`.
fn check<T: Debug + PartialEq>(
    name: &str,
    input: impl Fn(u32) -> T,
    work: impl FnOnce(*mut c_void) -> c_int,
    wanted: impl Fn(u32) -> T,
) {
    let mut values: Vec<T> = (0..COUNT).map(input).collect();
    let bytes = size_of_val(values.as_slice());
    let mut memory = ptr::null_mut();
    // SAFETY: Both buffers have `bytes` bytes, and any bytes are a valid number.
    unsafe {
        succeeds(cudaMalloc(&mut memory, bytes));
        succeeds(cudaMemcpy(memory, values.as_ptr().cast(), bytes, HOST_TO_DEVICE));
        succeeds(work(memory));
        succeeds(cudaMemcpy(values.as_mut_ptr().cast(), memory, bytes, DEVICE_TO_HOST));
    }
    for (index, value) in (0..).zip(values) {
        assert_eq!(value, wanted(index), "{name}: value {index} is wrong");
    }
    println!("{name}: all {COUNT} values are right");
}

fn kernels() {
    let square = |index: u32| index.wrapping_mul(index);
    // SAFETY: `check` passes `COUNT` values in the GPU's memory.
    unsafe {
        check("shared library", |index| index, |memory| squares_shared(memory, COUNT), square);
        check("static library", |index| index, |memory| squares_static(memory, COUNT), square);
    }
}

/// Rank 0 makes the id, and leaves it in `file` for rank 1.
fn shared_id(rank: c_int, file: &Path) -> UniqueId {
    if rank == 0 {
        let mut id = UniqueId([0; 128]);
        // SAFETY: The id has NCCL's size.
        succeeds(unsafe { ncclGetUniqueId(&mut id) });
        fs::write(file, id.0).unwrap();
    }
    loop {
        match fs::read(file).unwrap_or_default().try_into() {
            Ok(bytes) => return UniqueId(bytes),
            Err(_) => thread::sleep(Duration::from_millis(50)),
        }
    }
}

fn all_reduce(rank: c_int, id_file: &Path) {
    // The sums are exact in an f32, and neither a copy nor a doubling of one rank's values gives them.
    let input = |index| if rank == 0 { index } else { 2 * index + 1 } as f32;
    let sum = |index| (3 * index + 1) as f32;
    let mut communicator = ptr::null_mut();
    // SAFETY: `check` passes `COUNT` values in the GPU's memory, and its copy waits for the default stream.
    unsafe {
        succeeds(ncclCommInitRank(&mut communicator, 2, shared_id(rank, id_file), rank));
        let work = |memory: *mut c_void| {
            ncclAllReduce(
                memory,
                memory,
                COUNT as usize,
                NCCL_FLOAT32,
                NCCL_SUM,
                communicator,
                ptr::null_mut(),
            )
        };
        check(&format!("all-reduce, rank {rank}"), input, work, sum);
        succeeds(ncclCommDestroy(communicator));
    }
}

fn main() {
    let arguments: Vec<String> = env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["kernels"] => kernels(),
        ["all-reduce", rank @ ("0" | "1"), id_file] => {
            all_reduce(rank.parse().unwrap(), Path::new(id_file))
        }
        _ => panic!("usage: on-gpu kernels, or on-gpu all-reduce RANK ID-FILE"),
    }
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let files: BTreeSet<_> =
        maps.lines().filter_map(|line| Some(&line[line.find('/')?..])).collect();
    for file in files {
        println!("loaded {file}");
    }
}
