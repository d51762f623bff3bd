//! What the foreign formats write to Redis, and how they behave there. `tests/java` adds the real neighbours.

/// Makes a test of each scenario in each foreign format.
macro_rules! in_every_format {
    ($($scenario:ident),* $(,)?) => {
        in_every_format!(@format plain Plain $($scenario)*);
        in_every_format!(@format spring Spring $($scenario)*);
        in_every_format!(@format redisson Redisson $($scenario)*);
        in_every_format!(@format shedlock ShedLock $($scenario)*);
    };
    (@format $module:ident $format:ident $($scenario:ident)*) => {
        mod $module {$(
            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn $scenario() {
                super::$scenario(redlock_runtime::Format::$format).await;
            }
        )*}
    };
}

mod channels;
mod fences;
mod layouts;
mod leases;
mod racing;
mod refusals;
mod support;
