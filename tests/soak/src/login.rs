//! Whom the workers log in as. Two users take turns, and a file says whose turn it is.

use std::fs;
use std::path::Path;

pub const USERS: [&str; 2] = ["blue", "green"];
const FILE: &str = "user";

pub fn password(user: &str) -> String {
    format!("{user}-token")
}

pub fn current(dir: &Path) -> String {
    fs::read_to_string(dir.join(FILE)).unwrap_or_else(|_| USERS[0].to_owned())
}

/// Has providers give out the other user from now on, and names the one that they gave.
pub fn switch(dir: &Path) -> String {
    let (old, draft) = (current(dir), dir.join("next-user"));
    fs::write(&draft, USERS[usize::from(old == USERS[0])])
        .and_then(|()| fs::rename(&draft, dir.join(FILE)))
        .expect("the run's directory is writable");
    old
}

/// Gives `builder` a provider whose credentials last for two leases.
pub fn provide(
    builder: redlock_runtime::ClientBuilder,
    dir: &Path,
) -> redlock_runtime::ClientBuilder {
    let (dir, lifetime) = (
        dir.to_owned(),
        crate::history::duration(2 * crate::terms::TTL),
    );
    builder.credentials(move || {
        let user = current(&dir);
        async move { Ok(redlock_runtime::Credentials::new(&user, password(&user)).expires_in(lifetime)) }
    })
}
