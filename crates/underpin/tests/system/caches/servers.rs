//! Starts real servers on loopback. Each is one process, which ends when its value is dropped.

use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;

use crate::harness::{Project, Running, installed, wait_until};

/// Different ports that were free a moment ago.
pub fn free_ports<const N: usize>() -> [u16; N] {
    let listeners = [(); N].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    listeners.map(|listener| listener.local_addr().unwrap().port())
}

pub fn await_port(server: &mut Running, port: u16) {
    wait_until("the server listens", || {
        let ended = server.child.try_wait().unwrap();
        assert!(ended.is_none(), "{}", server.output());
        TcpStream::connect(("127.0.0.1", port)).is_ok()
    });
}

/// nginx with WebDAV. Below `/private`, it wants the login `ci:hunter2`; below `/frozen`, it takes no PUT.
pub struct Nginx {
    _process: Running,
    home: Project,
    pub url: String,
}

impl Nginx {
    pub fn start() -> Self {
        let (home, [port]) = (Project::new(), free_ports());
        let temporary: String = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path {kind};"))
            .concat();
        // Without `user`, a root nginx gives its temporary folders away; others ignore the line.
        let configuration = format!(
            "daemon off; master_process off; user root; pid nginx.pid; events {{}}
             http {{ {temporary}
                 log_format brief '$request_method $uri $status'; access_log access.log brief;
                 server {{
                     listen 127.0.0.1:{port}; root data;
                     dav_methods PUT; create_full_put_path on; client_max_body_size 0;
                     location /private {{ auth_basic cache; auth_basic_user_file logins; }}
                     location /frozen {{ dav_methods off; }}
                 }}
             }}"
        );
        home.write("nginx.conf", configuration)
            .write("logins", "ci:{PLAIN}hunter2\n")
            .write("data/index.html", "");
        let mut command = home.program(installed("nginx").join("nginx"));
        command.arg("-p").arg(&home.root).args(["-c", "nginx.conf"]);
        let mut process = Running::start(&mut command, &home);
        await_port(&mut process, port);
        Self { _process: process, home, url: format!("http://127.0.0.1:{port}") }
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.home.path("data").join(path)
    }

    /// The requests since the last call, as `METHOD PATH STATUS` lines.
    pub fn requests(&self) -> String {
        let log = self.home.read("access.log");
        self.home.write("access.log", "");
        log
    }
}
