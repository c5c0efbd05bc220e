//! What holds a container in, where its image comes from, and what a run leaves behind.

mod host_image;
mod images;
mod inspection;
mod leftovers;
mod limits;
mod links;
mod namespaces;
mod pods;
mod privileges;
mod processes;
mod pulls;
mod same_as_crun;
mod sudden_death;
mod users;
