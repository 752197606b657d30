//! A Cluster survives disasters: backups, restores, clones and access that can be revoked.

mod access;
mod archives;
mod disasters;
mod restores;

mod site;
