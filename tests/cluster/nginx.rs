//! The nginx configuration that is shipped, for servers on loopback.

/// `names` says what stands for each `HOST:PORT` of the file. The rest lead nowhere.
pub fn configuration(listen: &str, names: &[(&str, &str)]) -> String {
    let shipped = include_str!("../../deploy/nginx.conf");
    let mut text = shipped.replace("listen 8080", &format!("listen {listen}"));
    text = text.replace("include /etc/nginx/evershard/*.conf;", "");
    for (name, address) in names {
        assert!(text.contains(name), "the file does not name {name}");
        text = text.replace(name, address.trim_start_matches("http://"));
    }
    for host in ["appmgr", "login-1", "login-2", "game-1", "game-2"] {
        for port in [7450, 7451] {
            text = text.replace(&format!("{host}:{port}"), "127.0.0.1:1");
        }
    }
    text
}
