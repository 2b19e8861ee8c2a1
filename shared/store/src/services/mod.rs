//! Services with tables of their own, which no other rule reads. Each has a folder, with the trait
//! of its tables, its rules and its tables in memory, and a line in the list here.

pub mod leaderboards;
mod service;

pub(crate) use service::{Service, WorldLedger};

macro_rules! services {
    ($($folder:ident::$service:ident on $tables:ident,)*) => {
        /// The tables of every service.
        pub trait ServiceTables: Send $(+ $folder::tables::$tables)* {}

        impl<T: Send $(+ $folder::tables::$tables)*> ServiceTables for T {}

        pub(crate) fn all<T: ServiceTables + ?Sized + 'static>() -> Vec<&'static dyn Service<T>> {
            vec![$(&$folder::$service),*]
        }
    };
}

services! {
    leaderboards::Leaderboards on LeaderboardTables,
}
