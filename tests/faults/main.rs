//! What must hold on one real server, whatever goes wrong around it.

mod child;
mod connections;
mod errors;
mod fencing;
mod growth;
mod keys;
mod layout;
mod losing;
mod managed;
mod markers;
mod out_of_memory;
mod releasing;
mod requests;
mod resending;
mod support;
mod waiting;
