//! Reads the facts that staging and the audit need from ELF files and static archives.

use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::read::archive::ArchiveFile;
use object::read::elf::{Dyn, ElfFile, FileHeader, ProgramHeader, SectionHeader};
use object::{
    Endianness, ImportFlags, NameOrOrdinal, Object, ObjectSection, ObjectSymbol, RelocationKind,
    elf,
};

use crate::{Error, Result, Sha256, Target, error, files};

const THIN_MAGIC: &[u8] = b"!<thin>\n";
const BITCODE_MAGIC: &[u8] = b"BC\xc0\xde";
pub const ARCHIVE_MAGIC: &[u8] = b"!<arch>\n";

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A shared object or a position-independent executable.
    Relocatable,
    /// An executable with a fixed address.
    Fixed,
    /// An object file, or an archive of them.
    #[default]
    Unlinked,
}

#[derive(Debug, Clone)]
pub struct Runpath {
    pub text: String,
    /// Where the text lies in the file.
    pub offset: usize,
    /// Whether it is a DT_RPATH, which also serves the libraries below this file.
    pub is_inherited: bool,
}

#[derive(Debug, Default, Clone)]
pub struct Elf {
    pub machine: elf::Machine,
    pub kind: Kind,
    /// Whether the loader binds its symbols. A static executable has none to bind.
    pub dynamic: bool,
    pub soname: Option<String>,
    pub needed: Vec<String>,
    /// DT_RUNPATH, or the older DT_RPATH.
    pub runpath: Option<Runpath>,
    pub relro: bool,
    pub bind_now: bool,
    /// Whether it names a loader, as a program does.
    pub interpreter: bool,
    /// Whether it is marked as a position-independent program.
    pub pie_flag: bool,
    /// Whether it has the hash table of symbols that came before GNU's.
    pub old_hash_table: bool,
    pub executable_stack: bool,
    pub text_relocations: bool,
    pub symbol_table: bool,
    pub debug_sections: bool,
    /// Whether the control-flow note (IBT or BTI) is there.
    pub control_flow: bool,
    pub build_id: Option<String>,
    /// Each undefined symbol, with the version that it asks for.
    pub imports: Vec<(String, Option<String>)>,
    /// Each library and version, such as `GLIBC_2.34`, that the loader insists on.
    pub needed_versions: Vec<(String, String)>,
}

/// What a linked file of 64 bits has the loader look for.
#[derive(Debug, Default)]
pub struct Wants {
    pub soname: Option<PathBuf>,
    pub needed: Vec<PathBuf>,
    /// These two are as in [`Runpath`].
    pub runpath: Option<String>,
    pub is_inherited: bool,
}

impl Wants {
    /// Reads only the dynamic section, since a compiler's libraries have hundreds of megabytes.
    pub fn open(path: &Path) -> Option<Self> {
        let file = &object::ReadCache::new(std::fs::File::open(path).ok()?);
        let header = elf::FileHeader64::<Endianness>::parse(file).ok()?;
        let (endian, mut this) = (header.endian().ok()?, Self::default());
        let table = header.sections(endian, file).ok()?.dynamic_table(endian, file).ok()?;
        for entry in table.iter().filter(|entry| entry.is_string()) {
            let value = text(table.string(entry).ok()?);
            match entry.tag {
                elf::DT_SONAME => this.soname = Some(value.into()),
                elf::DT_NEEDED => this.needed.push(value.into()),
                elf::DT_RUNPATH => (this.runpath, this.is_inherited) = (Some(value), false),
                elf::DT_RPATH if this.runpath.is_none() => {
                    (this.runpath, this.is_inherited) = (Some(value), true)
                }
                _ => {}
            }
        }
        Some(this)
    }
}

/// A file's bytes if it starts like an ELF file or a static archive.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    let mut file = fs_err::File::open(path)?;
    let mut bytes = Vec::new();
    file.by_ref().take(8).read_to_end(&mut bytes)?;
    if !is_binary(&bytes) {
        return Ok(None);
    }
    file.read_to_end(&mut bytes)?;
    Ok(Some(bytes))
}

/// Whether the file is an object file or LLVM bitcode, whatever its name.
pub fn is_object(path: &Path) -> bool {
    let mut head = [0; 18];
    // The type is the header's first number, and 1 in either order of bytes.
    path.is_file()
        && std::fs::File::open(path).is_ok_and(|mut file| file.read_exact(&mut head).is_ok())
        && (head.starts_with(BITCODE_MAGIC)
            || head.starts_with(&elf::ELFMAG) && matches!(head[16..], [1, 0] | [0, 1]))
}

pub fn is_written_in_go(path: &Path) -> bool {
    let has_section = |file: &object::ReadCache<std::fs::File>| {
        let header = elf::FileHeader64::<Endianness>::parse(file).ok()?;
        let endian = header.endian().ok()?;
        header.sections(endian, file).ok()?.section_by_name(endian, b".go.buildinfo").map(drop)
    };
    std::fs::File::open(path).is_ok_and(|file| has_section(&object::ReadCache::new(file)).is_some())
}

pub fn is_thin(path: &Path) -> Result<bool> {
    let mut bytes = Vec::new();
    fs_err::File::open(path)?.take(8).read_to_end(&mut bytes)?;
    Ok(bytes == THIN_MAGIC)
}

/// For a thin archive that names only objects, the path and size of each.
pub fn thin_members(path: &Path) -> Option<Vec<(PathBuf, u64)>> {
    let bytes = is_thin(path).ok()?.then(|| fs_err::read(path))?.ok()?;
    let members = ArchiveFile::parse(&*bytes).ok()?.members();
    members
        .map(|member| {
            member.ok().map(|member| (OsStr::from_bytes(member.name()).into(), member.size()))
        })
        .collect()
}

/// Whether the file is an ELF file, or a static archive of either kind.
pub fn is_code(path: &Path) -> Result<bool> {
    Ok(read(path)?.is_some() || is_thin(path)?)
}

/// The ELF files in an archive, or the file itself.
pub(crate) fn members(bytes: &[u8]) -> object::Result<Vec<&[u8]>> {
    if !bytes.starts_with(ARCHIVE_MAGIC) {
        return Ok(vec![bytes]);
    }
    let members = ArchiveFile::parse(bytes)?.members().map(|member| member?.data(bytes));
    let members: Vec<&[u8]> = members.collect::<object::Result<_>>()?;
    Ok(members.into_iter().filter(|data| data.starts_with(&elf::ELFMAG)).collect())
}

/// What `take` makes of the name and the bytes of each member of an archive. Any other file is its own only member.
fn of_members<T>(path: &Path, take: impl Fn(String, &[u8]) -> Option<T>) -> Result<Vec<T>> {
    let bytes = fs_err::read(path)?;
    let Ok(archive) = ArchiveFile::parse(&*bytes) else {
        return Ok(Vec::from_iter(take(files::name_of(path), &bytes)));
    };
    let members = archive.members().flatten();
    Ok(members
        .filter_map(|member| take(text(member.name()), member.data(&*bytes).unwrap_or_default()))
        .collect())
}

pub fn member_names(path: &Path) -> Result<Vec<String>> {
    of_members(path, |name, _| Some(name))
}

/// An object file, alone or in an archive.
pub struct Member {
    pub name: String,
    pub hash: Sha256,
    /// Whether it is LLVM's intermediate code.
    pub is_bitcode: bool,
    /// Whether it has only intermediate code, LLVM's or GCC's.
    pub is_slim: bool,
}

/// The objects for link-time optimisation, or else `all` of them.
pub fn objects_in(path: &Path, all: bool) -> Result<Vec<Member>> {
    of_members(path, |name, bytes| {
        let (is_bitcode, mut is_slim) = (bytes.starts_with(BITCODE_MAGIC), true);
        if !is_bitcode {
            let file = object::File::parse(bytes).ok()?;
            file.sections().find(|section| {
                all || section.name().is_ok_and(|name| name.starts_with(".gnu.lto_"))
            })?;
            is_slim = file.symbol_by_name("__gnu_lto_slim").is_some();
        }
        Some(Member { name, hash: Sha256::of(bytes), is_bitcode, is_slim })
    })
}

pub fn is_binary(bytes: &[u8]) -> bool {
    bytes.starts_with(&elf::ELFMAG) || bytes.starts_with(ARCHIVE_MAGIC)
}

pub(crate) fn damaged(path: &Path, error: object::Error) -> Error {
    error!("{} is a damaged ELF file: {error}", path.display())
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

impl Elf {
    /// `None` for a file of another kind.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        read(path)?.map_or(Ok(None), |bytes| Self::of(path, &bytes))
    }

    /// The same for a file that has been read already.
    pub fn of(path: &Path, bytes: &[u8]) -> Result<Option<Self>> {
        if !is_binary(bytes) {
            return Ok(None);
        }
        Self::parse(bytes).map_err(|error| damaged(path, error))
    }

    fn parse(bytes: &[u8]) -> object::Result<Option<Self>> {
        let mut whole: Option<Self> = None;
        for member in members(bytes)? {
            let one = match object::FileKind::parse(member)? {
                object::FileKind::Elf32 => {
                    Self::parse_one::<elf::FileHeader32<Endianness>>(member)?
                }
                _ => Self::parse_one::<elf::FileHeader64<Endianness>>(member)?,
            };
            match &mut whole {
                Some(whole) => {
                    whole.debug_sections |= one.debug_sections;
                    whole.executable_stack |= one.executable_stack;
                    whole.text_relocations |= one.text_relocations;
                    whole.imports.extend(one.imports);
                }
                None => whole = Some(one),
            }
        }
        Ok(whole)
    }

    fn parse_one<H: FileHeader<Endian = Endianness>>(bytes: &[u8]) -> object::Result<Self> {
        let file = ElfFile::<H>::parse(bytes)?;
        let (header, endian) = (file.elf_header(), file.endian());
        let segment =
            |kind| file.elf_program_headers().iter().find(|segment| segment.p_type(endian) == kind);
        let kind = match header.e_type(endian) {
            elf::ET_DYN => Kind::Relocatable,
            elf::ET_EXEC => Kind::Fixed,
            _ => Kind::Unlinked,
        };
        let mut this = Self {
            machine: header.e_machine(endian),
            kind,
            dynamic: segment(elf::PT_DYNAMIC).is_some(),
            interpreter: segment(elf::PT_INTERP).is_some(),
            relro: segment(elf::PT_GNU_RELRO).is_some(),
            // Without this segment the kernel makes the stack executable.
            executable_stack: kind != Kind::Unlinked
                && segment(elf::PT_GNU_STACK)
                    .is_none_or(|stack| stack.p_flags(endian).0 & elf::PF_X.0 != 0),
            symbol_table: file.symbol_table().is_some(),
            debug_sections: file
                .sections()
                .any(|section| section.name().is_ok_and(|name| name.ends_with("debug_info"))),
            build_id: file.build_id()?.map(hex::encode),
            ..Self::default()
        };
        if kind == Kind::Unlinked {
            this.read_sections(&file);
            let undefined = file.symbols().filter(ObjectSymbol::is_undefined);
            this.imports.extend(
                undefined.filter_map(|symbol| Some((symbol.name().ok()?.to_owned(), None))),
            );
        }
        for import in file.imports()? {
            let import = import?;
            if let (NameOrOrdinal::Name(name), ImportFlags::Elf { version, .. }) =
                (import.name(), import.flags())
            {
                this.imports.push((text(name), version.map(text)));
            }
        }
        this.read_control_flow(&file)?;
        this.read_needed_versions(&file)?;
        if let Some(dynamic) = segment(elf::PT_DYNAMIC) {
            this.read_dynamic(&file, dynamic)?;
        }
        Ok(this)
    }

    /// What an object file will make of the file that it is linked into.
    fn read_sections<H: FileHeader<Endian = Endianness>>(&mut self, file: &ElfFile<'_, H>) {
        let stack = file.section_by_name(".note.GNU-stack");
        let flags = |header: &H::SectionHeader| header.sh_flags(file.endian()).0;
        self.executable_stack =
            stack.is_none_or(|note| flags(note.elf_section_header()) & elf::SHF_EXECINSTR.0 != 0);
        self.text_relocations = file.sections().any(|section| {
            let loaded_read_only = flags(section.elf_section_header())
                & (elf::SHF_ALLOC.0 | elf::SHF_WRITE.0)
                == elf::SHF_ALLOC.0;
            loaded_read_only
                && section.relocations().any(|(_, entry)| entry.kind() == RelocationKind::Absolute)
        });
    }

    /// Not taken from the imports, because a version such as `GLIBC_ABI_DT_RELR` has no symbol.
    fn read_needed_versions<H: FileHeader<Endian = Endianness>>(
        &mut self,
        file: &ElfFile<'_, H>,
    ) -> object::Result<()> {
        let (endian, sections) = (file.endian(), file.elf_section_table());
        let Some((mut libraries, link)) = sections.gnu_verneed(endian, file.data())? else {
            return Ok(());
        };
        let strings = sections.strings(endian, file.data(), link)?;
        while let Some((library, mut versions)) = libraries.next()? {
            while let Some(version) = versions.next()? {
                self.needed_versions.push((
                    text(library.file(endian, strings)?),
                    text(version.name(endian, strings)?),
                ));
            }
        }
        Ok(())
    }

    fn read_control_flow<H: FileHeader<Endian = Endianness>>(
        &mut self,
        file: &ElfFile<'_, H>,
    ) -> object::Result<()> {
        let endian = file.endian();
        let feature = match self.machine {
            elf::EM_AARCH64 => elf::GNU_PROPERTY_AARCH64_FEATURE_1_AND,
            _ => elf::GNU_PROPERTY_X86_FEATURE_1_AND,
        };
        for segment in file.elf_program_headers() {
            let Some(mut notes) = segment.notes(endian, file.data())? else {
                continue;
            };
            // mold puts notes with a smaller alignment into the same segment, after this one.
            while let Ok(Some(note)) = notes.next() {
                let Some(mut properties) = note.gnu_properties(endian) else {
                    continue;
                };
                while let Some(property) = properties.next()? {
                    // IBT and BTI are both the lowest bit.
                    self.control_flow |=
                        property.pr_type() == feature && property.data_u32(endian)? & 1 != 0;
                }
            }
        }
        Ok(())
    }

    /// Goes by segments, as the loader does, so it also works without section headers.
    fn read_dynamic<H: FileHeader<Endian = Endianness>>(
        &mut self,
        file: &ElfFile<'_, H>,
        segment: &H::ProgramHeader,
    ) -> object::Result<()> {
        let (endian, bytes) = (file.endian(), file.data());
        let all = segment.dynamic(endian, bytes)?.unwrap_or_default();
        let entries = || {
            all.iter()
                .map(|entry| (entry.tag(endian), entry.val(endian)))
                .take_while(|(tag, _)| *tag != elf::DT_NULL)
        };
        let address =
            entries().find(|(tag, _)| *tag == elf::DT_STRTAB).map_or(0, |(_, value)| value);
        let mut loaded = file
            .elf_program_headers()
            .iter()
            .filter(|segment| segment.p_type(endian) == elf::PT_LOAD);
        let strings = loaded.find_map(|segment| {
            let (offset, size) = segment.file_range(endian);
            let within = address.checked_sub(segment.p_vaddr(endian).into())?;
            offset.checked_add(within).filter(|_| within < size)
        });
        let string = |value: u64| -> Option<(usize, String)> {
            let start = usize::try_from(strings?.checked_add(value)?).ok()?;
            Some((start, text(bytes.get(start..)?.split(|byte| *byte == 0).next()?)))
        };
        for (tag, value) in entries() {
            match tag {
                elf::DT_SONAME => self.soname = string(value).map(|(_, name)| name),
                elf::DT_NEEDED => self.needed.extend(string(value).map(|(_, name)| name)),
                elf::DT_RPATH if self.runpath.is_some() => {}
                elf::DT_RUNPATH | elf::DT_RPATH => {
                    let is_inherited = tag == elf::DT_RPATH;
                    self.runpath =
                        string(value).map(|(offset, text)| Runpath { text, offset, is_inherited });
                }
                elf::DT_HASH => self.old_hash_table = true,
                elf::DT_BIND_NOW => self.bind_now = true,
                elf::DT_TEXTREL => self.text_relocations = true,
                elf::DT_FLAGS => {
                    self.bind_now |= value & elf::DF_BIND_NOW.0 != 0;
                    self.text_relocations |= value & elf::DF_TEXTREL.0 != 0;
                }
                elf::DT_FLAGS_1 => {
                    self.bind_now |= value & elf::DF_1_NOW.0 != 0;
                    self.pie_flag = value & elf::DF_1_PIE.0 != 0;
                }
                _ => {}
            }
        }
        Ok(())
    }

    pub fn is_linked(&self) -> bool {
        self.kind != Kind::Unlinked
    }

    /// Whether the file at `path` is firmware, a GPU image or the like, which no loader of `target` is meant to read.
    pub fn is_data(&self, path: &Path, target: Target) -> bool {
        let is_in = |name: &str| files::folder_of(path).iter().any(|part| part == name);
        match self.machine {
            machine if machine == target.arch.machine => false,
            elf::EM_BPF | elf::EM_CUDA | elf::EM_AMDGPU => true,
            _ if self.interpreter || library_name(&files::name_of(path)).is_some() => false,
            elf::EM_X86_64 | elf::EM_AARCH64 | elf::EM_386 => is_in("firmware") || is_in("share"),
            _ => true,
        }
    }

    /// Whether it is a program that no loader starts.
    pub fn is_static(&self) -> bool {
        !self.dynamic || self.pie_flag && !self.interpreter
    }

    pub fn runpath_entries(&self) -> impl Iterator<Item = &str> {
        self.runpath.iter().flat_map(|runpath| runpath.text.split(':'))
    }

    /// The folders that the `$ORIGIN` entries of the RUNPATH name, for a file at `path`.
    pub fn searched(&self, path: &Path) -> Vec<PathBuf> {
        let folder = |rest| files::normalise(&files::folder_of(path).join(rest));
        self.runpath_entries().filter_map(below_origin).map(folder).collect()
    }

    /// Whether the RUNPATH of a file at `path` leads to the library `name`.
    pub fn reaches(&self, path: &Path, name: &str, exists: impl Fn(&Path) -> bool) -> bool {
        self.searched(path).iter().any(|folder| exists(&folder.join(name)))
    }
}

/// What follows `$ORIGIN/` in a RUNPATH entry.
pub fn below_origin(entry: &str) -> Option<&str> {
    let rest = entry.strip_prefix("$ORIGIN").or(entry.strip_prefix("${ORIGIN}"))?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

/// Whether the file is named as a shared library is: `libz.so` or `libz.so.1`.
pub fn is_shared_library(path: &Path) -> bool {
    let name = files::name_of(path);
    name.ends_with(".so") || name.contains(".so.")
}

/// The name for `-l` of a library's file: `z` of `libz.so.1` or `libz.a`.
pub fn library_name(file: &str) -> Option<&str> {
    let name = file.strip_prefix("lib")?;
    let shared =
        name.split_once(".so").filter(|(_, rest)| rest.is_empty() || rest.starts_with('.'));
    shared.map(|(name, _)| name).or(name.strip_suffix(".a"))
}
