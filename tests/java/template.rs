//! What is particular to `RedisTemplate`.

use crate::java::Generation;
use crate::pair::{KEY, LONG_TTL, Library, Pair};

java_tests! {
    a_bare_template_locks_another_key_than_its_name: bare_template();
}

/// Keeps the migration page's warning true.
async fn bare_template() {
    let pair = Pair::start(Library::Template, LONG_TTL);
    let java = pair.java_with(Generation::Current, &["bare=true"]);
    assert!(java.try_lock(KEY));

    let keys: Vec<Vec<u8>> = pair.server().query("KEYS *");
    assert!(keys[0].starts_with(b"\xAC\xED") && keys[0].ends_with(KEY.as_bytes()));
    assert!(
        pair.rust()
            .await
            .lock(KEY)
            .try_acquire()
            .await
            .unwrap()
            .is_some()
    );
}
