//! A [`LockError`](crate::LockError) as a web framework's reply.
