//! What must hold on one real server, whatever goes wrong around it.

mod blocked_callers;
mod child;
mod connections;
mod crowds;
mod errors;
mod exiting;
mod fencing;
mod forking;
mod grants;
mod growth;
mod keys;
mod late_releases;
mod layout;
mod leading;
mod losing;
mod managed;
mod many_locks;
mod markers;
mod out_of_memory;
mod parked_calls;
mod releasing;
mod replaying;
mod requests;
mod resending;
mod support;
mod waiting;
