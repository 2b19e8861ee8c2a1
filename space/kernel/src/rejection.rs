/// Why something was not done, in words for the player or operator who asked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Rejection(pub String);

impl Rejection {
    pub fn new(why: impl ToString) -> Self {
        Self(why.to_string())
    }
}

impl From<String> for Rejection {
    fn from(why: String) -> Self {
        Self(why)
    }
}

impl From<&str> for Rejection {
    fn from(why: &str) -> Self {
        Self(why.to_owned())
    }
}

impl From<Rejection> for String {
    fn from(Rejection(why): Rejection) -> Self {
        why
    }
}
