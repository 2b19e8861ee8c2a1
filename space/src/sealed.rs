/// Keeps games from implementing an extension trait, so that it can gain methods.
pub trait Sealed {}

impl Sealed for bevy_app::App {}
