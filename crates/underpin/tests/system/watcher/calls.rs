//! The rarer functions of the C library, each of which could be a way around the watcher.

use super::{printed, scripted};
use crate::harness::{Project, tool};

/// A dependency with the program `./calls`, which makes each call in a process of its own with its argument as `path`.
/// It prints the calls that have returned, and have not failed with `error`.
fn calling(calls: &[&str], error: &str, script: &str) -> Project {
    let headers = "arpa/nameser dirent errno fcntl netdb resolv stdio stdlib string sys/socket sys/stat \
        sys/statfs sys/statvfs sys/syscall sys/time sys/un sys/wait sys/xattr unistd";
    let mut source = String::from("#define _GNU_SOURCE\n");
    source.extend(headers.split(' ').map(|name| format!("#include <{name}.h>\n")));
    source += "int __open(), __open64();\nchar buffer[4096];\nvoid *result;\n\
        int main(int count, char **words) { char *path = words[1];\n";
    for call in calls {
        source += &format!(
            "if (!fork()) {{ errno = 0; {call}; if (errno != {error}) puts({call:?}); exit(0); }} wait(0);\n"
        );
    }
    let project = scripted(script, "");
    project.write("native/calls.c", source + "}\n");
    tool(project.program("cc").args(["-w", "native/calls.c", "-o", "native/calls"]));
    project
}

#[test]
fn no_call_finds_a_hidden_file() {
    let calls = [
        "__open(path, 0)",
        "__open64(path, 0)",
        "__readlink_chk(path, buffer, 1, 1)",
        "__readlinkat_chk(AT_FDCWD, path, buffer, 1, 1)",
        "syscall(SYS_statx, AT_FDCWD, path, 0, 0, buffer)",
        "syscall(SYS_openat, AT_FDCWD, path, 0)",
        "statfs(path, (void *)buffer)",
        "statvfs(path, (void *)buffer)",
        "pathconf(path, _PC_NAME_MAX)",
        "getxattr(path, \"user.a\", 0, 0)",
        "lgetxattr(path, \"user.a\", 0, 0)",
        "listxattr(path, 0, 0)",
        "llistxattr(path, 0, 0)",
        "DIR *all = opendir(\"/usr/include\"); struct dirent one, *next; \
         while (!readdir_r(all, &one, &next) && next && strcmp(one.d_name, basename(path))); \
         errno = next ? 0 : ENOENT",
    ];
    let script = "./calls /usr/include/zlib.h; ./calls /usr/include/stdio.h | wc -l";
    let project = calling(&calls, "ENOENT", script);
    project.run("deps").ok();
    assert_eq!(printed(&project), calls.len().to_string());
}

#[test]
fn no_call_changes_a_file_of_the_machine() {
    let calls = [
        "__open(path, O_WRONLY | O_TRUNC)",
        "syscall(SYS_renameat2, AT_FDCWD, path, AT_FDCWD, path, 0)",
        "mknodat(AT_FDCWD, strcat(strcpy(buffer, path), \"1\"), S_IFREG, 0)",
        "mkfifoat(AT_FDCWD, strcat(strcpy(buffer, path), \"2\"), 0600)",
        "mkostemps(strcat(strcpy(buffer, path), \"XXXXXX.c\"), 2, 0)",
        "struct sockaddr_un name = {AF_UNIX}; strcat(strcpy(name.sun_path, path), \"3\"); \
         bind(socket(AF_UNIX, SOCK_STREAM, 0), (void *)&name, sizeof name)",
        "lutimes(path, 0)",
        "futimes(open(path, 0), 0)",
        "futimesat(AT_FDCWD, path, 0)",
        "fchownat(open(path, 0), \"\", -1, -1, AT_EMPTY_PATH)",
        "lsetxattr(path, \"user.a\", \"\", 0, 0)",
        "removexattr(path, \"user.a\")",
        "lremovexattr(path, \"user.a\")",
        "fremovexattr(open(path, 0), \"user.a\")",
    ];
    let script = "./calls [TOP]/etc/mine; touch own; ./calls own | wc -l";
    let project = calling(&calls, "EROFS", script);
    let state = || tool(project.program("sh").args(["-c", "stat -c '%n %s %z' ../etc/*"]));
    project.write("../etc/mine", "mine");
    let before = state();
    project.run("deps").ok();
    assert_eq!((printed(&project), state()), (calls.len().to_string(), before));
}

#[test]
fn no_call_asks_a_name_server() {
    let calls = [
        "gethostbyname2(path, AF_INET)",
        "gethostbyname2_r(path, AF_INET, malloc(99), buffer, 4096, (void *)&result, &count)",
        "res_query(path, C_IN, T_A, buffer, 4096)",
        "res_search(path, C_IN, T_A, buffer, 4096)",
        "res_init(); res_nquery(&_res, path, C_IN, T_A, buffer, 4096)",
        "res_init(); res_nsearch(&_res, path, C_IN, T_A, buffer, 4096)",
    ];
    let project = calling(&calls, "-1", "./calls a.invalid; ./calls localhost | wc -l");
    let mut bwrap = project.program("bwrap");
    bwrap.args(["--dev-bind", "/", "/", "--unshare-net", env!("CARGO_BIN_EXE_underpin"), "deps"]);
    project.finish(&mut bwrap).ok().says("tried to connect to a.invalid");
    assert_eq!(printed(&project), "2", "only the first two can answer from /etc/hosts");
}

#[test]
fn each_way_to_start_a_program_keeps_the_watcher() {
    let starts = [
        "fexecve(open(\"/bin/sh\", O_CLOEXEC), (char *[]){\"sh\", \"-c\", path, 0}, (char *[]){0})",
        "execveat(open(\"/bin\", 0), \"sh\", (char *[]){\"sh\", \"-c\", path, 0}, (char *[]){0}, 0)",
        "setenv(\"LD_PRELOAD\", \"libm.so.6\", 1); system(path); _exit(0)",
    ];
    let project = calling(&starts, "-1", "./calls 'test -e /usr/include/zlib.h || echo hidden'");
    project.run("deps").ok();
    assert_eq!(printed(&project), "hidden\nhidden\nhidden");
}
