//! Source text, indented by its braces.

#[derive(Default)]
pub struct Code {
    text: String,
    depth: usize,
}

impl Code {
    /// Adds one line or several. A line that ends in `{` indents those that follow, up to one that
    /// starts with `}`.
    pub fn add(&mut self, lines: &str) {
        for line in lines.split('\n').map(str::trim) {
            if line.starts_with('}') {
                self.depth -= 1;
                // No blank line ends a block.
                self.text.truncate(self.text.trim_end().len() + 1);
            }
            if !line.is_empty() {
                self.text += &"    ".repeat(self.depth);
            }
            self.text += line;
            self.text.push('\n');
            self.depth += usize::from(line.ends_with('{'));
        }
    }

    pub fn finish(self) -> String {
        format!("{}\n", self.text.trim_end())
    }
}

/// [`Code::add`] with `format!`'s arguments.
macro_rules! add {
    ($code:expr, $($format:tt)*) => { $code.add(&format!($($format)*)) };
}
pub(crate) use add;
