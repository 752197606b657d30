//! Every scenario, in one program, so that all areas share one lab and none waits for another's last test.

mod backups;
mod control_plane;
mod etcd;
mod fronts;
mod install;
mod keys;
mod manager;
mod node_count_scaler;
mod render;
mod united_deployment;
mod upgrade;
