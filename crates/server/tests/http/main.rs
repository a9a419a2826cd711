//! The server, spoken to over a real socket.

mod access;
mod description;
mod requests;
mod served;
