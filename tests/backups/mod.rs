//! A Cluster survives disasters: backups, restores, clones and access that can be revoked.

mod access;
mod archives;
mod dashboard;
pub mod disasters;
mod restores;
pub mod site;
mod stores;
mod verbs;
