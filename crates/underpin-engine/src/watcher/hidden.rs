//! Which of the system's development files do not exist for a build.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use underpin_base::elf::library_name;
use underpin_base::{Elf, files};

use super::log::{Event, Log};
use super::owners;
use super::rules::{Kind, Rules};

/// The headers at the top of `/usr/include` that belong to glibc, without their ending.
const LIBC_HEADERS: &str = "a.out aio aliases alloca ar argp argz assert byteswap complex cpio ctype \
    dirent dlfcn elf endian envz err errno error execinfo fcntl features features-time64 fenv fmtmsg \
    fnmatch fpu_control fstab fts ftw gconv getopt glob gnu-versions grp gshadow iconv ieee754 ifaddrs \
    inttypes langinfo lastlog libgen libintl libio limits link locale malloc math mcheck memory mntent \
    monetary mqueue netdb nl_types nss obstack paths poll printf proc_service pthread pty pwd re_comp \
    regex regexp resolv sched search semaphore setjmp sgtty shadow signal spawn stab stdbit stdc-predef \
    stdint stdio stdio_ext stdlib string strings stropts syscall sysexits syslog tar termio termios \
    tgmath thread_db threads time ttyent uchar ucontext ulimit unistd ustat utime utmp utmpx values wait \
    wchar wctype wordexp xlocale _G_config";

/// The folders there that belong to glibc, the kernel or the compiler.
const LIBC_FOLDERS: &str = "arpa bits finclude gnu net netash netatalk netax25 neteconet netinet netipx \
    netiucv netpacket netrom netrose nfs protocols rpc scsi sys \
    asm asm-generic cxl drm fwctl linux misc mtd rdma regulator sound video xen c++ clang";

/// What other packages put into those folders, and which is of no use without their libraries.
const STRAYS: [&str; 6] = [
    "rdma/rdma_cma*.h",
    "rdma/rdma_verbs.h",
    "rdma/rsocket.h",
    "rdma/f*.h",
    "sys/acl.h",
    "sys/capability.h",
];

/// The libraries of glibc and the compiler that stay, beyond those that any result may need.
const IMPLIED: &str = "*_nonshared m-# g mcheck BrokenLocale c_malloc_debug nss_compat nss_hesiod thread_db \
    asan tsan ubsan lsan c++ c++abi";

const HEADER_FOLDERS: [&str; 3] =
    ["/usr/include", "/usr/local/include", "/usr/lib/*-linux-gnu/*/include"];
const LIBRARY_FOLDERS: [&str; 6] =
    ["/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/usr/local/lib64"];

pub struct Hidden<'a> {
    /// The libraries that stay, as for `-l`.
    pub libraries: &'a BTreeSet<String>,
    /// Those of them that the manifest has allowed.
    pub allowed: Vec<&'a str>,
    /// As Debian names its folders.
    pub triple: &'a str,
    pub sysroot: Option<&'a Path>,
}

/// How far the system is hidden from one build.
#[derive(Default)]
pub struct Hiding {
    /// Whether headers, .pc files and CMake packages are hidden too.
    pub has_packages: bool,
    /// The files that have decided it, which count as the build's own reads.
    pub consulted: Log,
}

impl Hidden<'_> {
    pub fn add_to(&self, rules: &mut Rules) -> Hiding {
        let mut folders = Vec::new();
        for root in self.sysroot.into_iter().chain([Path::new("/")]) {
            for folder in LIBRARY_FOLDERS.map(|folder| root.join(&folder[1..])) {
                for pattern in ["/lib*", "/*-linux-gnu/lib*"] {
                    for ending in ["so", "a", "la"] {
                        rules.add(Kind::Hidden, &folder, &format!("{pattern}.{ending}"));
                    }
                }
                folders.extend([folder.join(self.triple), folder]);
            }
        }
        let needs = self.needs_of_allowed(&folders);
        for name in self
            .libraries
            .iter()
            .chain(&needs)
            .map(String::as_str)
            .chain(IMPLIED.split_whitespace())
        {
            for ending in ["so", "a"] {
                rules.add(Kind::Shown, "", &format!("/**/lib{name}.{ending}"));
            }
        }
        let (mut hiding, mut found) = (Hiding::default(), Vec::new());
        for name in &self.allowed {
            let names = [format!("lib{name}.so"), format!("lib{name}.a")];
            let places =
                names.iter().flat_map(|name| folders.iter().map(move |folder| folder.join(name)));
            for file in places {
                if file.exists() {
                    hiding.consulted.0.insert((Event::Tested, file.clone()));
                    found.push(file);
                    break;
                }
                hiding.consulted.0.insert((Event::Missed, file));
            }
        }
        // Where nothing tells which headers are an allowed library's, all stay.
        let Some(lists) = owners::lists_for(&found) else { return hiding };
        hide_headers(rules);
        let real = Vec::from_iter(found.iter().flat_map(|file| file.canonicalize()));
        let is_other_name = |file: &str| {
            file.ends_with(".so")
                && Path::new(file).canonicalize().is_ok_and(|file| real.contains(&file))
        };
        for (list, files) in lists {
            for file in files.lines().filter(|file| is_other_name(file)) {
                rules.add(Kind::Shown, "", &format!("/**/{}", files::name_of(file.as_ref())));
            }
            for file in
                files.lines().filter(|file| file.contains("/include/") || file.ends_with(".cmake"))
            {
                rules.add(Kind::Shown, file, "");
            }
            hiding.consulted.0.insert((Event::Read, list));
        }
        Hiding { has_packages: true, ..hiding }
    }

    /// The linker also opens what a library needs, or what its linker script names.
    fn needs_of_allowed(&self, folders: &[PathBuf]) -> BTreeSet<String> {
        let mut pending = Vec::from_iter(self.allowed.iter().map(|name| format!("lib{name}.so")));
        let mut seen = BTreeSet::new();
        while let Some(name) = pending.pop() {
            let file = folders.iter().map(|folder| folder.join(&name)).find(|file| file.is_file());
            let (true, Some(file)) = (seen.insert(name), file) else {
                continue;
            };
            if let Ok(Some(elf)) = Elf::open(&file) {
                pending.extend(elf.needed);
            } else if let Ok(script) = fs_err::read_to_string(&file) {
                let words = script.split([' ', '(', ')', '\n']);
                pending.extend(
                    words.filter_map(|word| Some(format!("lib{}.so", word.strip_prefix("-l")?))),
                );
            }
        }
        let unversioned = seen.iter().filter(|file| file.ends_with(".so"));
        unversioned.filter_map(|file| library_name(file)).map(str::to_owned).collect()
    }
}

/// Hides the files that describe a library: headers, .pc files and CMake packages.
fn hide_headers(rules: &mut Rules) {
    for folder in HEADER_FOLDERS {
        rules.add(Kind::HiddenHeader, "", &format!("{folder}/**"));
    }
    for top in ["/usr/include/", "/usr/include/*-linux-gnu/"] {
        for name in LIBC_HEADERS.split_whitespace() {
            rules.add(Kind::OfLibc, "", &format!("{top}{name}.h"));
        }
        for name in LIBC_FOLDERS.split_whitespace() {
            rules.add(Kind::Shown, "", &format!("{top}{name}"));
            rules.add(Kind::OfLibc, "", &format!("{top}{name}/**"));
        }
        for stray in STRAYS {
            rules.add(Kind::Stray, "", &format!("{top}{stray}"));
        }
    }
    rules.add(Kind::Shown, "", "/usr/include/*-linux-gnu");
    for top in ["/usr", "/lib", "/lib64", "/opt"] {
        for package in ["*Config.cmake", "*-config.cmake"] {
            rules.add(Kind::Hidden, top, &format!("/**/{package}"));
        }
    }
    rules.add(Kind::Shown, "", "/**/Modules/**.cmake");
    for top in ["/usr", "/lib", "/lib64"] {
        rules.add(Kind::Hidden, top, "/**pkgconfig/*.pc");
    }
}
