//! Writes a CMake package config and its version file. Neither holds an absolute path.

use std::path::Path;

use underpin_engine::store::Linkage;

use super::description::{Description, Linkable};
use super::version::Parts;

/// For a file three folders below the package's root.
pub(super) fn config(described: &Description<'_>) -> String {
    let name = described.name;
    let mut text = String::from(
        "# Written by underpin. It finds the package from its own place, so the package can be moved.\n\
         get_filename_component(_underpin_root \"${CMAKE_CURRENT_LIST_DIR}/../../..\" ABSOLUTE)\n",
    );
    let qualified = |library: &Linkable| format!("{name}::{}", escape(&library.name));
    for library in &described.libraries {
        let kind = if library.linkage == Linkage::Static { "STATIC" } else { "SHARED" };
        text += &target(&qualified(library), kind, &properties(library));
    }
    let (whole, targets) =
        (format!("{name}::{name}"), Vec::from_iter(described.linked().map(qualified)));
    if described.libraries.iter().all(|library| qualified(library) != whole) {
        text += &target(&whole, "INTERFACE", &[("INTERFACE_LINK_LIBRARIES", targets.join(";"))]);
    }
    text + "\nunset(_underpin_root)\n"
}

fn properties(library: &Linkable) -> Vec<(&'static str, String)> {
    let includes: Vec<String> = library.includes.iter().map(|folder| path(folder)).collect();
    let files = library.then_files.iter().map(|file| path(file));
    let system = library.then_system.iter().map(|name| (*name).to_owned());
    let loaded_as = match (&library.soname, library.linkage) {
        (Some(soname), _) => ("IMPORTED_SONAME", escape(soname)),
        (None, Linkage::Dylib) => ("IMPORTED_NO_SONAME", "TRUE".to_owned()),
        (None, Linkage::Static) => ("IMPORTED_LINK_INTERFACE_LANGUAGES", String::new()),
    };
    vec![
        ("IMPORTED_LOCATION", path(&library.file)),
        loaded_as,
        ("INTERFACE_INCLUDE_DIRECTORIES", includes.join(";")),
        (
            "INTERFACE_COMPILE_OPTIONS",
            Vec::from_iter(library.flags.iter().map(|flag| escape(flag))).join(";"),
        ),
        ("INTERFACE_LINK_LIBRARIES", Vec::from_iter(files.chain(system)).join(";")),
    ]
}

fn target(name: &str, kind: &str, properties: &[(&str, String)]) -> String {
    let given = properties.iter().filter(|(_, value)| !value.is_empty());
    let lines: String =
        given.map(|(property, value)| format!("\n    {property} \"{value}\"")).collect();
    format!(
        "\nif(NOT TARGET \"{name}\")\n  \
           add_library(\"{name}\" {kind} IMPORTED)\n  \
           set_target_properties(\"{name}\" PROPERTIES{lines})\n\
         endif()\n"
    )
}

fn path(place: &Path) -> String {
    format!("${{_underpin_root}}/{}", escape(&place.to_string_lossy()))
}

/// For the inside of a quoted argument.
fn escape(text: &str) -> String {
    ['\\', '"', '$', ';']
        .iter()
        .fold(text.to_owned(), |text, c| text.replace(*c, &format!("\\{c}")))
}

/// Accepts a request for the same major version that is not newer. CMake compares only numbers.
pub(super) fn version(version: &str) -> Option<String> {
    let [major, minor, patch] = Parts::of(version)?.numbers;
    Some(format!(
        r#"# Written by underpin.
set(PACKAGE_VERSION "{major}.{minor}.{patch}")
set(PACKAGE_VERSION_COMPATIBLE FALSE)
if(PACKAGE_FIND_VERSION_MAJOR EQUAL {major} AND NOT PACKAGE_VERSION VERSION_LESS PACKAGE_FIND_VERSION)
  set(PACKAGE_VERSION_COMPATIBLE TRUE)
endif()
if(PACKAGE_FIND_VERSION_RANGE)
  if(PACKAGE_VERSION VERSION_GREATER PACKAGE_FIND_VERSION_MAX
      OR (PACKAGE_VERSION VERSION_EQUAL PACKAGE_FIND_VERSION_MAX AND PACKAGE_FIND_VERSION_RANGE_MAX STREQUAL "EXCLUDE"))
    set(PACKAGE_VERSION_COMPATIBLE FALSE)
  endif()
elseif(PACKAGE_VERSION VERSION_EQUAL PACKAGE_FIND_VERSION)
  set(PACKAGE_VERSION_EXACT TRUE)
endif()
if(CMAKE_SIZEOF_VOID_P AND NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
  set(PACKAGE_VERSION_UNSUITABLE TRUE)
endif()
"#
    ))
}
