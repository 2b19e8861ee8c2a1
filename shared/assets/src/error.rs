/// Why an asset cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AssetError {
    /// There is no such file.
    #[error("{file}: no such file")]
    Missing {
        /// The path that was tried.
        file: String,
    },
    /// The file as a whole cannot be read or makes no sense.
    #[error("{file}: {reason}")]
    File {
        /// The file's path.
        file: String,
        /// What is wrong.
        reason: String,
    },
    /// One cell of a table is wrong.
    #[error("{file}, row {row}, column {column}: {reason}")]
    Cell {
        /// The file's path.
        file: String,
        /// Counted from 1, as a spreadsheet shows it.
        row: usize,
        /// The column's name, or its number if it has none.
        column: String,
        /// What is wrong.
        reason: String,
    },
}

impl AssetError {
    /// About one cell.
    pub fn cell(file: &str, row: usize, column: &str, reason: impl ToString) -> Self {
        Self::Cell {
            file: file.into(),
            row,
            column: column.into(),
            reason: reason.to_string(),
        }
    }

    /// About a whole file.
    pub fn file(file: &str, reason: impl ToString) -> Self {
        let (file, reason) = (file.into(), reason.to_string());
        Self::File { file, reason }
    }
}
